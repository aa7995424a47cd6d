//! Every kind of message, as a ledger words it and as each platform is sent it.

use std::sync::Arc;
use std::time::Duration;

use taskbell_core::base::{ManualClock, QuestionId};
use taskbell_core::channel::{Inbound, Request};
use taskbell_core::message::{Message, Words};
use taskbell_core::outbox::Sender;
use taskbell_core::question::{NewAnswer, NewQuestion, Withdrawal};
use taskbell_core::registry::Mode;
use taskbell_core::route::{Origin, Target};
use taskbell_core::task::Scope;
use taskbell_core::view::Style;
use taskbell_core::*;
use taskbell_loopback::{Chat, Platform};

use crate::rig::{Rig, target};

on_every_platform!(every_kind_of_message_looks_as_reviewed);

#[tokio::test]
async fn every_kind_of_message_reads_as_reviewed_in_polish() {
    let shown = Gallery::of(Platform::Telegram, "pl").await;
    insta::assert_snapshot!("polish", shown);
}

async fn every_kind_of_message_looks_as_reviewed(platform: Platform) {
    insta::assert_snapshot!(platform.name(), Gallery::of(platform, "en").await);
}

const TRACEBACK: &str = "epoch 3: loss 0.41\nTraceback (most recent call last):\n  File \"train.py\", line 41, in <module>\n    step(batch)\nMemoryError: cannot allocate 20 GiB";

struct Gallery {
    rig: Rig,
    chat: Chat,
    registry: Registry,
    sender: Sender,
    clock: Arc<ManualClock>,
    /// What differs from run to run, and what stands for it.
    masks: Vec<(String, String)>,
    shown: Vec<String>,
    /// How many messages the chat should have.
    posted: usize,
}

impl Gallery {
    async fn of(platform: Platform, language: &str) -> String {
        let (rig, dir) = (Rig::new(platform), tempfile::tempdir().unwrap());
        let mut account = AccountSettings::new(rig.adapter.account().clone());
        account.command = Some("/tasks".into());
        account.words = Words::of(language).unwrap();
        let mut settings = Settings::default();
        settings.accounts.push(account);
        settings.platforms.extend(rig.adapter.syntax());
        settings.set_site(Some("home".into()), ["backup".into()]);
        let clock = Arc::new(ManualClock::new(Timestamp::from_millis(1_800_000_000_000)));
        let registry = Registry::builder(dir.path())
            .settings(settings)
            .clock(clock.clone())
            .build();
        let (_daemon, lock) = registry.residency().become_resident().await.unwrap();
        let mut gallery = Self {
            sender: Sender::resident(&registry, lock, vec![rig.adapter.clone() as _]),
            chat: rig.server.dm(0),
            rig,
            registry,
            clock,
            masks: Vec::new(),
            shown: Vec::new(),
            posted: 0,
        };
        gallery.results().await;
        gallery.second_thoughts().await;
        gallery.fan_outs().await;
        gallery.questions().await;
        let masked = |text: String, (from, to): &(String, String)| text.replace(from, to);
        gallery
            .masks
            .iter()
            .fold(gallery.shown.join("\n\n"), masked)
    }

    async fn results(&mut self) {
        let train = self
            .run("train.py", |new| new.host = Some("gpu-3".into()))
            .await;
        let failed = self.end(&train, 192, exited(TRACEBACK)).await;
        self.show("a failure with a cause").await;
        self.post("a task asked for", view::details(&failed, &self.style()))
            .await;

        let make = self.run("deploy.sh", |_| {}).await;
        self.end(&make, 4, exited("step 1 of 3\nstep 2 of 3")).await;
        self.show("a failure without one").await;

        let title = phrase!("stored-message-from", host = "home");
        let message = self.run("", |new| new.label = Some(title.into())).await;
        self.end(&message, 0, Finish::succeeded("The tests are green."))
            .await;
        self.show("a plain message").await;

        let review = self
            .run("Review the patch", |new| new.runtime = RuntimeKind::Acp)
            .await;
        let mut answer = Finish::succeeded(
            "**Two** faults:\n- `len()` overflows\n- see [the docs](https://example.com/a)",
        );
        answer.format = Some(TextFormat::Markdown);
        self.end(&review, 75, answer).await;
        self.clock.advance(Duration::from_hours(3));
        self.show("an agent's answer, three hours late").await;

        for report in [
            exited("rsync: write failed: No space left on device (28)"),
            Finish::succeeded("12 GB"),
        ] {
            let backup = self.run("backup", |new| {
                new.source_id = Some("backup".into());
                new.notify_policy = Some(NotifyPolicy::FailuresOnly);
            });
            let backup = backup.await;
            self.end(&backup, 30, report).await;
            self.show("a configured job").await;
        }
    }

    async fn second_thoughts(&mut self) {
        let upload = self.run("upload", |_| {}).await;
        self.end(&upload, 9, Finish::succeeded("3 files")).await;
        self.show("a success").await;
        self.end(
            &upload,
            1,
            Finish::with_error(Ending::Failed, "The checksum differs."),
        )
        .await;
        self.show("its correction").await;

        let render = self
            .run("render", |new| {
                new.notify_policy = Some(NotifyPolicy::StateChanges)
            })
            .await;
        self.registry
            .tasks()
            .progress(&render, "frame 40/100")
            .await
            .unwrap();
        self.show("a live card").await;
        self.clock.advance(Duration::from_mins(31));
        self.registry.sweeper().sweep(Mode::Apply).await.unwrap();
        self.show("a stall").await;
        self.end(&render, 60, Finish::new(Ending::Lost)).await;
        self.show("a lost task").await;
        self.end(&render, 60, Finish::succeeded("100 frames")).await;
        self.show("its late result").await;
    }

    async fn fan_outs(&mut self) {
        self.clock.advance(Duration::from_hours(2));
        let mut runs = Vec::new();
        for rate in 1..=4 {
            runs.push(
                self.run(&format!("lr{rate}"), |new| {
                    new.source_id = Some("sweep".into())
                })
                .await,
            );
        }
        for (run, score) in runs.iter().zip(["acc=0.81", "acc=0.93", "", "acc=0.77"]) {
            let report = if score.is_empty() {
                exited(TRACEBACK)
            } else {
                Finish::succeeded(score)
            };
            self.end(run, 20, report).await;
        }
        self.show("a sweep's digest").await;

        let parent = self.run("survey", |_| {}).await;
        let mut children = Vec::new();
        for part in ["north", "south", "east"] {
            children.push(
                self.run(part, |new| new.parent_task_id = Some(parent.to_string()))
                    .await,
            );
        }
        self.end(&children[0], 45, Finish::new(Ending::TimedOut))
            .await;
        self.show("a timeout").await;
        let asked = Request::Tasks(String::new());
        let inbound = Inbound::new(
            self.rig.adapter.account().clone(),
            self.target(),
            UserId::new(1),
            "1".into(),
            asked,
        );
        let scope = Scope::of(&inbound, self.registry.settings());
        let board = self.registry.chats().board(scope.clone(), 0).await.unwrap();
        self.post("the board", board.message(&self.style())).await;
        let snapshot = self.registry.chats().snapshot(scope).await.unwrap();
        self.post("the status", snapshot.message(&self.style()))
            .await;
        self.registry
            .tasks()
            .cancel_by(&parent, Some("Ada"))
            .await
            .unwrap();
        self.show("a cancelled tree").await;
    }

    async fn questions(&mut self) {
        let deploy = self.run("deploy", |_| {}).await;
        let registry = self.registry.clone();

        let id = self
            .ask(
                &deploy,
                NewQuestion::choice("Which region?", ["eu-west", "us-east"]),
            )
            .await;
        self.show("a question").await;
        registry
            .questions()
            .answer(id.as_str(), NewAnswer::new("eu-west"))
            .await
            .unwrap();
        self.show_edit("once it is answered").await;

        let id = self.ask(&deploy, NewQuestion::new("Which tag?")).await;
        self.show("a question for free text").await;
        registry
            .questions()
            .withdraw(&id, Withdrawal::GaveUp)
            .await
            .unwrap();
        self.show_edit("once it is withdrawn").await;

        let request = NewQuestion::permission(
            phrase!("stored-agent-asks-for", tool = "Bash"),
            "rm -rf build/",
            [phrase!("stored-option-allow")],
            [phrase!("stored-option-deny")],
        );
        self.ask(&deploy, request).await;
        self.show("a request for permission").await;
        self.clock.advance(NewQuestion::DEFAULT_TIMEOUT);
        registry.tasks().progress(&deploy, "waiting").await.unwrap();
        registry.sweeper().sweep(Mode::Apply).await.unwrap();
        self.show_edit("once it has expired").await;
    }

    async fn ask(&mut self, task: &TaskId, new: NewQuestion) -> QuestionId {
        let question = self.registry.questions().relay(task, new).await.unwrap();
        self.masks
            .push((question.expires_at.local().to_string(), "LOCAL TIME".into()));
        self.masks
            .push((question.question_id.short().into(), "7be04d52".into()));
        question.question_id
    }

    fn target(&self) -> Target {
        target(&self.chat)
    }

    fn style(&self) -> Style {
        Style::new(
            self.registry.settings().account(self.rig.adapter.account()),
            self.registry.now(),
        )
    }

    async fn run(&mut self, label: &str, change: impl FnOnce(&mut NewTask)) -> TaskId {
        let mut new = NewTask::new(RuntimeKind::Cli, "a command");
        (new.label, new.host) = (Some(label.into()), Some("home".into()));
        new.requester_origin = Some(Origin::new(&self.target(), None));
        change(&mut new);
        let id = self
            .registry
            .tasks()
            .create(new)
            .await
            .unwrap()
            .task
            .task_id;
        self.masks.push((id.to_string(), "TASK-ID".into()));
        self.masks.push((id.short().into(), "3f2a9c1b".into()));
        id
    }

    async fn end(&mut self, id: &TaskId, after_seconds: u64, report: Finish) -> Task {
        self.clock.advance(Duration::from_secs(after_seconds));
        self.masks
            .push((self.registry.now().local().to_string(), "LOCAL TIME".into()));
        self.registry.tasks().finish(id, report).await.unwrap()
    }

    /// Lets the outbox send what is due, which must be one new message.
    async fn show(&mut self, what: &str) {
        self.posted += 1;
        self.show_edit(what).await;
    }

    /// The same, where the newest message is to change.
    async fn show_edit(&mut self, what: &str) {
        self.clock.advance(Duration::from_secs(5));
        self.sender.flush(Duration::ZERO).await.unwrap();
        self.keep(what);
    }

    async fn post(&mut self, what: &str, message: Message) {
        self.posted += 1;
        let nonce = self.posted.to_string();
        self.rig
            .adapter
            .send(&self.target(), &message, &nonce)
            .await
            .unwrap();
        self.keep(what);
    }

    fn keep(&mut self, what: &str) {
        let messages = self.rig.server.messages(&self.chat);
        assert_eq!(messages.len(), self.posted, "{what}: {messages:#?}");
        let seen = &messages[self.posted - 1];
        let mut lines = vec![format!("== {what}")];
        let body = ["blocks", "content", "text", "formatted_body"]
            .iter()
            .find_map(|key| seen.raw.get(key))
            .unwrap();
        match body.as_array() {
            Some(blocks) => lines.extend(
                blocks
                    .iter()
                    .filter(|block| block["type"] != "actions")
                    .map(|block| {
                        let mut block = block.clone();
                        block.sort_all_objects();
                        block.to_string()
                    }),
            ),
            None => lines.push(body.as_str().unwrap().into()),
        }
        lines.extend(
            seen.buttons
                .iter()
                .map(|button| format!("[{}]", button.label)),
        );
        self.shown.push(lines.join("\n"));
    }
}

fn exited(output: &str) -> Finish {
    let mut report = Finish::with_error(Ending::Failed, "It exited with code 1.");
    (report.exit_code, report.log_tail) = (Some(1), Some(output.into()));
    report
}
