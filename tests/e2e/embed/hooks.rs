//! What a host plugs in: access, an agent, a launcher and a runtime.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use taskbell::{
    Access, Action, AgentId, Answer, BoxError, Error, Event, Handle, Inbound, InboxHandler, Launch,
    Launcher, Liveness, NewTask, Permission, Runtime, RuntimeKind, Stop, TaskId, Tasks, Work,
    async_trait,
};

use taskbell_loopback::User;
use teloxide::types::UpdateKind;

use super::{Rig, owner, task};

#[tokio::test]
async fn nobody_is_let_in_by_default() {
    let rig = Rig::new();
    let (bell, group) = (rig.builder().start().await.unwrap(), rig.server.group(0));
    let _running = (
        task(&bell, &rig.dm).start().await.unwrap(),
        task(&bell, &group).start().await.unwrap(),
    );
    rig.ask(&bell, group.command_named("jobs", "")).await;
    rig.ask(&bell, rig.dm.command_named("jobs", "")).await;
    let [refusal] = &rig.server.all_messages()[..] else {
        panic!("{:#?}", rig.server.all_messages())
    };
    assert!(
        refusal.chat == rig.dm
            && refusal.text.contains("not allowed")
            && !refusal.text.contains("Index")
    );
}

#[tokio::test]
async fn the_hosts_own_check_decides_who_looks_and_who_acts() {
    struct ActOnlyInPrivate;

    #[async_trait]
    impl Access for ActOnlyInPrivate {
        async fn permission(&self, inbound: &Inbound) -> Permission {
            if inbound.conversation.is_direct() {
                Permission::Act
            } else {
                Permission::Look
            }
        }
    }

    let rig = Rig::new();
    let bell = rig
        .builder()
        .access(ActOnlyInPrivate)
        .start()
        .await
        .unwrap();
    for (chat, status) in [
        (rig.server.group(0), "running"),
        (rig.server.dm(3), "cancelled"),
    ] {
        let id = task(&bell, &chat).spawn(|_| pending()).await.unwrap();
        rig.server.promote_bot();
        rig.ask(&bell, chat.command_named("jobs", "")).await;
        assert!(
            rig.server.messages(&chat)[0]
                .text
                .contains("Index the docs")
        );
        rig.ask(
            &bell,
            chat.command_named("jobs", &format!("cancel {}", id.short())),
        )
        .await;
        assert_eq!(rig.home.show(id.as_str())["status"], status);
    }
}

#[tokio::test]
async fn a_host_decides_from_the_action_and_the_task_and_is_not_said_to_have_a_list() {
    struct PaidForIsFinal;

    #[async_trait]
    impl Access for PaidForIsFinal {
        async fn permission(&self, inbound: &Inbound) -> Permission {
            if inbound.conversation.is_direct() {
                Permission::Denied
            } else {
                Permission::Look
            }
        }

        async fn allows(
            &self,
            inbound: &Inbound,
            permission: Permission,
            action: Action<'_>,
        ) -> bool {
            let is_paid = |task: &taskbell::Task| {
                task.metadata
                    .as_ref()
                    .is_some_and(|json| json.0["paid"] == true)
            };
            !matches!(action, Action::Cancel(task) if is_paid(task))
                && action.is_open_to(&inbound.user, permission)
        }
    }

    let rig = Rig::new();
    let (bell, group) = (
        rig.builder().access(PaidForIsFinal).start().await.unwrap(),
        rig.server.group(0),
    );
    for (paid, user, status) in [
        (true, 0, "running"),
        (false, 1, "running"),
        (false, 0, "cancelled"),
    ] {
        let own = task(&bell, &group).requested_by(taskbell::UserId::new(rig.server.user(0).id));
        let id = own
            .metadata(json!({ "paid": paid }))
            .spawn(|_| pending())
            .await
            .unwrap();
        let cancel = group.command_named("jobs", &format!("cancel {id}"));
        rig.ask(&bell, cancel.by(&rig.server.user(user))).await;
        assert_eq!(rig.home.show(id.as_str())["status"], status);
    }
    rig.ask(&bell, rig.dm.command_named("jobs", "")).await;
    let said: Vec<_> = rig
        .server
        .all_messages()
        .into_iter()
        .map(|seen| seen.text)
        .collect();
    assert_eq!(
        said.iter()
            .filter(|text| text.contains("not allowed") || text.contains("someone else's"))
            .count(),
        3,
        "{said:?}"
    );
    assert!(
        !said.concat().replace("allowed", "").contains("allow"),
        "{said:?}"
    );
}

#[tokio::test]
async fn the_hosts_agent_writes_the_reply_in_a_group() {
    struct Agent;

    #[async_trait]
    impl InboxHandler for Agent {
        async fn wake(&self, event: &Event) -> Result<Answer, BoxError> {
            Ok(Answer::Reply(format!(
                "Good news: {}",
                event
                    .task
                    .terminal_summary()
                    .map(|it| it.as_str())
                    .ok_or("no summary")?
            )))
        }
    }

    let rig = Rig::new();
    let bell = rig
        .builder()
        .inbox_handler(AgentId::default(), |_| Agent)
        .start()
        .await
        .unwrap();
    let topic = rig.server.thread(&rig.server.group(0), 0);
    let id = task(&bell, &topic)
        .spawn(async |_| Ok("412 pages".into()))
        .await
        .unwrap();
    assert_eq!(
        rig.server.wait_for_message(&topic, 0).await.text,
        "Good news: 412 pages"
    );
    bell.shutdown().await.unwrap();
    assert_eq!(rig.home.show(id.as_str())["deliveryStatus"], "delivered");
    assert_eq!(rig.server.message_count(), 1);
}

#[tokio::test]
async fn the_hosts_launcher_starts_work_with_a_live_card() {
    struct Jobs(Tasks);

    #[async_trait]
    impl Launcher for Jobs {
        async fn launch(&self, launch: Launch) -> taskbell::Result<TaskId> {
            match &launch.work {
                Work::Job(name) if name == "index" => {
                    self.0
                        .create(name)
                        .launched_by(&launch)
                        .spawn(|_| pending())
                        .await
                }
                _ => Err(Error::Refused("the only job is index".into())),
            }
        }
    }

    let rig = Rig::new();
    let bell = rig
        .builder()
        .access(owner(&rig.server))
        .launcher(Jobs)
        .start()
        .await
        .unwrap();
    rig.ask(&bell, rig.dm.command_named("jobs", "run other"))
        .await;
    assert_eq!(
        rig.server.messages(&rig.dm)[0].text,
        "the only job is index"
    );
    rig.ask(&bell, rig.dm.command_named("jobs", "run index"))
        .await;
    let card = rig.server.wait_for_message(&rig.dm, 1).await;
    assert!(
        card.text.contains("index") && card.buttons.iter().any(|button| button.label == "Stop"),
        "{card:?}"
    );
}

#[tokio::test]
async fn the_hosts_runtime_stops_its_own_work() {
    struct Cluster(Arc<AtomicBool>);

    #[async_trait]
    impl Runtime for Cluster {
        fn name(&self) -> &str {
            "cluster"
        }

        async fn probe(&self, _: &Value) -> Liveness {
            if self.0.load(Ordering::SeqCst) {
                Liveness::Alive
            } else {
                Liveness::Gone
            }
        }

        async fn stop(&self, work: &Value) -> Stop {
            self.0.store(false, Ordering::SeqCst);
            Stop::done(format!("deleted pod {work}"))
        }
    }

    let (rig, is_up) = (Rig::new(), Arc::new(AtomicBool::new(true)));
    let bell = rig
        .builder()
        .runtime(Cluster(is_up.clone()))
        .start()
        .await
        .unwrap();
    let mut new = NewTask::new(RuntimeKind::Cli, "train");
    new.handle = Some(Handle::new("cluster", json!(7)));
    let id = bell
        .tasks()
        .registry()
        .tasks()
        .create(new)
        .await
        .unwrap()
        .task
        .task_id;
    assert_eq!(
        bell.tasks()
            .registry()
            .tasks()
            .cancel(&id)
            .await
            .unwrap()
            .stops[0]
            .stop,
        Stop::done("deleted pod 7")
    );
    assert!(!is_up.load(Ordering::SeqCst));
}

#[tokio::test]
async fn the_host_stops_and_reports_what_the_command_line_runs() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let id = rig.home.ok(&[
        "run",
        "--detach",
        "--to",
        &rig.dm.target(),
        "--",
        "sh",
        "-c",
        "echo up; exec sleep 300",
    ]);
    rig.home.wait_until(&id, "progressSummary", "up");
    rig.ask(&bell, rig.dm.command_named("jobs", &format!("logs {id}")))
        .await;
    assert!(
        rig.server.messages(&rig.dm)[0]
            .text
            .lines()
            .any(|line| line == "up")
    );
    assert!(
        bell.tasks()
            .registry()
            .tasks()
            .cancel(id.as_str())
            .await
            .unwrap()
            .stops[0]
            .stop
            .stopped
    );
    rig.server.wait_for_text(&rig.dm, "cancelled").await;
}

#[tokio::test]
async fn two_accounts_of_one_name_are_refused_before_anything_is_created() {
    let rig = Rig::new();
    let started = rig
        .builder()
        .send_only_account(rig.telegram.clone())
        .start()
        .await;
    assert!(matches!(started, Err(Error::Invalid(why)) if why.contains("telegram.default")));
    assert!(!rig.home.path("state").exists());
}

/// Lets everyone in, and refuses each thing that it is asked about.
struct NothingAtAll;

#[async_trait]
impl Access for NothingAtAll {
    async fn permission(&self, _: &Inbound) -> Permission {
        Permission::Act
    }

    async fn allows(&self, _: &Inbound, _: Permission, _: Action<'_>) -> bool {
        false
    }
}

#[tokio::test]
async fn the_host_is_asked_about_every_command_that_shows_a_task_and_never_about_nobody() {
    let rig = Rig::new();
    let bell = rig.builder().access(NothingAtAll).start().await.unwrap();
    let id = task(&bell, &rig.dm).spawn(|_| pending()).await.unwrap();
    let last_said = || rig.server.messages(&rig.dm).pop().unwrap().text;
    for command in [
        "",
        "status",
        "jobs",
        "all",
        "show ID",
        "children ID",
        "read ID",
        "logs ID",
    ] {
        let command = rig
            .dm
            .command_named("jobs", &command.replace("ID", id.as_str()));
        rig.ask(&bell, command).await;
        assert_eq!(last_said(), "you are not allowed to do that");
    }
    let anonymous = User {
        id: "1087968824".into(),
    };
    rig.ask(&bell, rig.dm.command_named("jobs", "id").by(&anonymous))
        .await;
    assert!(last_said().contains("as yourself"));
}

#[tokio::test]
async fn the_hosts_own_buttons_are_left_to_it() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let id = task(&bell, &rig.dm).spawn(|_| pending()).await.unwrap();
    rig.ask(&bell, rig.dm.command_named("jobs", "")).await;
    let board = rig.server.messages(&rig.dm).remove(0);
    let is_taken = async |act| {
        let UpdateKind::CallbackQuery(press) = rig.poll_for(act).await.kind else {
            panic!("not a press")
        };
        rig.telegram.answer_button(&bell, &press).await
    };
    let like_ours = format!("cancel {}", &id.as_str()[..2]);
    for action in [
        "buy:42",
        "help",
        "status",
        "list",
        "reply",
        "run now",
        "choose red 1",
        &like_ours,
    ] {
        assert!(!is_taken(board.press_action(action)).await, "{action}");
    }
    assert!(
        rig.server
            .calls()
            .iter()
            .all(|call| call.method != "answercallbackquery")
    );
    assert_eq!(rig.server.message_count(), 1);
    for button in &board.buttons {
        assert!(
            is_taken(board.press_action(&button.action)).await,
            "{button:?}"
        );
    }
    assert_eq!(rig.home.show(id.as_str())["status"], "cancelled");
}
