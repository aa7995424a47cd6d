//! Questions in the ledger and the outbox. What a chat may do with one is tested end to end.

use std::time::Duration;

use taskbell_core::base::QuestionId;
use taskbell_core::channel::{Reply, Request, SendError};
use taskbell_core::db::ResidentLock;
use taskbell_core::question::QuestionStatus::{Answered, Expired, Open, Withdrawn};
use taskbell_core::question::*;
use taskbell_core::*;

use crate::world::*;

/// A world with a daemon, and a silent task that reports to [`DM`].
struct Scene {
    world: World,
    task: TaskId,
    _daemon: ResidentLock,
}

impl Scene {
    async fn new() -> Self {
        Self::with(|_| {}).await
    }

    async fn with(configure: impl FnOnce(&mut Settings)) -> Self {
        let world = World::with(configure);
        let task = world
            .add(job("deploy", DM).notifying(NotifyPolicy::Silent))
            .await;
        let (_daemon, _) = world.residency().become_resident().await.unwrap();
        Self {
            world,
            task,
            _daemon,
        }
    }

    async fn ask(&self, new: NewQuestion) -> QuestionId {
        let asked = self.world.questions().relay(&self.task, new).await;
        asked.unwrap().question_id
    }

    async fn refusal(&self, new: NewQuestion) -> String {
        let asked = self.world.questions().relay(&self.task, new).await;
        asked.unwrap_err().to_string()
    }

    async fn question(&self, id: &QuestionId) -> Question {
        self.world.questions().get(id.as_str()).await.unwrap()
    }

    async fn answer(&self, id: &QuestionId, text: &str) -> Result<Question> {
        self.world
            .questions()
            .answer(id.as_str(), NewAnswer::new(text))
            .await
    }

    /// Presses an option's button in the question's chat, and returns what is said to that.
    async fn press(&self, id: &QuestionId, index: u8) -> String {
        let mut inbound = message_from(DM);
        inbound.request = Request::Button(String::new());
        inbound.pressed = Some(MessageId::new(7));
        let (questions, question) = (self.world.questions(), self.question(id).await);
        match questions
            .answer_in_chat(&inbound, question, Choice::Option(index))
            .await
            .unwrap()
        {
            Reply::Private(line) => line,
            Reply::Replace(message) => message.to_string(),
            other => panic!("{other:?}"),
        }
    }
}

fn go_on() -> NewQuestion {
    NewQuestion::confirm("Go on?")
}

fn permission(detail: &str) -> NewQuestion {
    NewQuestion::permission("Run this?", detail, ["Allow"], ["Deny"])
}

fn labels(call: &Call) -> Vec<&str> {
    call.buttons.iter().map(|(label, _)| &**label).collect()
}

fn long_command() -> String {
    (0..400)
        .map(|line| format!("echo step{line:03}\n"))
        .collect()
}

#[tokio::test]
async fn a_silent_task_asks_and_the_message_is_edited_once_it_is_answered() {
    let mut scene = Scene::new().await;
    let id = scene.ask(go_on()).await;
    let posted = only(scene.world.send().await);
    assert_eq!((&*posted.to, labels(&posted)), (DM, vec!["Yes", "No"]));
    let task = scene.world.task(&scene.task).await;
    assert_eq!(
        (task.status(), &task.waiting_on().unwrap().question_id),
        (Status::Running, &id)
    );

    assert_has(
        &scene.answer(&id, "maybe").await.unwrap_err().to_string(),
        "Yes, No",
    );
    assert_has(&scene.press(&id, 1).await, "Someone answered: No");
    assert_has(&scene.press(&id, 0).await, "Too late");
    let question = scene.question(&id).await;
    assert_eq!(
        (question.answer.as_deref(), question.option_index),
        (Some("no"), Some(1))
    );
    let edit = only(scene.world.send_for(5).await);
    assert!(edit.nonce.is_none() && edit.buttons.is_empty());
    assert_has(&edit.text, "Someone answered: No");
    assert_eq!(scene.world.task(&scene.task).await.waiting_on(), None);
}

#[tokio::test]
async fn a_message_that_was_never_confirmed_is_edited_once_it_is_pressed() {
    let mut scene = Scene::new().await;
    let id = scene.ask(go_on()).await;
    (scene.world).fail_next(SendError::Uncertain("the connection broke".into()));
    assert!(!only(scene.world.send().await).succeeded);

    assert_has(&scene.press(&id, 1).await, "Someone answered: No");

    let edit = only(scene.world.send_for(10).await);
    assert!(edit.nonce.is_none() && edit.buttons.is_empty());
    assert_has(&edit.text, "Someone answered: No");
}

#[tokio::test]
async fn two_questions_of_one_task_are_answered_each_on_its_own() {
    let scene = Scene::new().await;
    let (first, second) = (
        scene.ask(go_on()).await,
        scene.ask(NewQuestion::new("Which tag?")).await,
    );
    let by_task = scene
        .world
        .questions()
        .answer(&scene.task, NewAnswer::new("yes"))
        .await;
    assert_has(&by_task.unwrap_err().to_string(), second.short());
    scene.answer(&second, "$(reboot) v2").await.unwrap();
    assert_eq!(
        scene
            .world
            .task(&scene.task)
            .await
            .waiting_on()
            .unwrap()
            .question_id,
        first
    );
    scene
        .world
        .questions()
        .answer(&scene.task, NewAnswer::new(" YES "))
        .await
        .unwrap();
    assert_eq!(scene.question(&first).await.answer.unwrap(), "yes");
    assert_eq!(
        scene.question(&second).await.answer.unwrap(),
        "$(reboot) v2"
    );
}

#[tokio::test]
async fn a_press_after_the_time_is_up_counts_for_nothing() {
    let mut scene = Scene::new().await;
    let id = scene.ask(go_on().within(mins(5))).await;
    scene.world.send().await;
    scene.world.clock.advance(mins(5));
    assert_has(&scene.press(&id, 0).await, "Expired");
    assert_eq!(scene.question(&id).await.status, Expired);
    assert_has(&only(scene.world.send().await).text, "Expired");
}

#[tokio::test]
async fn a_press_after_the_terminal_answered_is_told_so() {
    let mut scene = Scene::new().await;
    let id = scene.ask(permission("rm -r build")).await;
    scene.world.send().await;
    let withdrawn = scene
        .world
        .questions()
        .withdraw(&id, Withdrawal::AnsweredAtTerminal);
    assert_eq!(withdrawn.await.unwrap().status, Withdrawn);
    assert_has(&scene.press(&id, 0).await, "answered at the terminal");
    assert_eq!(scene.question(&id).await.answer, None);
    assert_lacks(&only(scene.world.send().await).text, "Allow");
}

#[tokio::test]
async fn the_end_of_its_task_withdraws_a_question_and_one_not_yet_posted_never_is() {
    let mut scene = Scene::new().await;
    let posted = scene.ask(go_on()).await;
    scene.world.send().await;
    let unposted = scene.ask(NewQuestion::new("Which tag?")).await;
    let cancelled = scene.world.tasks().cancel(&scene.task).await.unwrap();
    assert_eq!(cancelled.task.waiting_on(), None);
    for id in [posted, unposted] {
        assert_eq!(
            scene.question(&id).await.reason,
            Some(Withdrawal::TaskEnded)
        );
    }
    assert_has(&only(scene.world.send_for(5).await).text, "its task ended");
    assert_has(&scene.refusal(go_on()).await, "already ended");
    assert_eq!(
        scene.world.delivery(&scene.task).await,
        DeliveryStatus::NotApplicable
    );
}

#[tokio::test]
async fn an_asker_that_lets_go_or_stops_waiting_loses_its_question() {
    let scene = Scene::new().await;
    let asked = scene
        .world
        .questions()
        .ask(&scene.task, go_on())
        .await
        .unwrap();
    let local = asked.question.question_id.clone();
    let mut new = go_on();
    new.lease_ms = Some(60_000);
    let leased = scene.ask(new).await;
    for _ in 0..3 {
        let waited = scene
            .world
            .questions()
            .wait(&leased, Duration::from_millis(1));
        assert_eq!(waited.await.unwrap().status, Open);
        scene.world.sweep_after(secs(50)).await;
    }
    assert_eq!(scene.question(&local).await.status, Open);
    drop(asked);
    scene.world.clock.advance(secs(11));
    for id in [local, leased] {
        assert_has(&scene.press(&id, 0).await, "the asker is gone");
    }
}

#[tokio::test]
async fn a_waiting_task_leads_the_board_and_is_not_stale() {
    let scene = Scene::new().await;
    let id = scene.ask(go_on().within(mins(600))).await;
    scene.world.sweep_after(mins(120)).await;
    assert_none(scene.world.findings().await);
    scene.world.add(job("newer", DM)).await;
    let board = scene.world.board_in(DM).await;
    assert!(
        board.find("Go on?").unwrap() < board.find("newer").unwrap(),
        "{board}"
    );

    scene.answer(&id, "yes").await.unwrap();
    assert_none(scene.world.findings().await);
    scene.world.clock.advance(mins(31));
    assert_eq!(scene.world.findings().await.len(), 2);
}

#[tokio::test]
async fn a_long_command_is_shown_whole_and_cannot_be_allowed_until_it_has_been() {
    let mut scene = Scene::new().await;
    let id = scene.ask(permission(&long_command())).await;
    let mut calls = scene.world.send().await;
    assert_has(&scene.press(&id, 0).await, "not been shown");
    scene.world.fail_next(SendError::Transient("busy".into()));
    calls.extend(scene.world.send_after(secs(1)).await);
    scene.world.restart();
    calls.extend(scene.world.send_for(10).await);
    calls.retain(|call| call.succeeded);

    let lines = calls.iter().flat_map(|call| call.text.lines());
    let shown: Vec<_> = lines.filter(|line| line.starts_with("echo")).collect();
    assert_eq!(shown, Vec::from_iter(long_command().lines()));
    let (last, earlier) = calls.split_last().unwrap();
    assert!(earlier.len() > 2 && earlier.iter().all(|call| call.buttons.is_empty()));
    assert_eq!(labels(last), ["Allow", "Deny"]);
    assert_has(&scene.press(&id, 0).await, "answered: Allow");
}

#[tokio::test]
async fn a_part_that_is_refused_withdraws_the_question_at_once() {
    let mut scene = Scene::new().await;
    let id = scene.ask(permission(&long_command())).await;
    scene.world.send().await;
    scene
        .world
        .fail_next(SendError::Permanent("blocked by AutoMod".into()));
    assert!(only(scene.world.send_for(10).await).buttons.is_empty());
    let question = scene.question(&id).await;
    assert_eq!(question.reason, Some(Withdrawal::Undeliverable));
    assert_eq!(question.error.unwrap(), "blocked by AutoMod");
}

#[tokio::test]
async fn a_refused_token_is_not_waited_out() {
    let mut scene = Scene::new().await;
    let id = scene.ask(go_on()).await;
    scene
        .world
        .fail_next(SendError::BadCredentials("bad token".into()));
    scene.world.send().await;
    assert_eq!(
        scene.question(&id).await.reason,
        Some(Withdrawal::Undeliverable)
    );
    assert_none(scene.world.send_after(mins(2)).await);
}

#[tokio::test]
async fn what_cannot_be_seen_whole_can_only_be_denied() {
    let status_only = |settings: &mut Settings| settings.accounts[0].detail = Detail::Status;
    for (mut scene, command, why) in [
        (
            Scene::new().await,
            long_command().repeat(5),
            Withheld::TooLarge,
        ),
        (
            Scene::new().await,
            "DB_PASSWORD=\"x1$(rm -r hush)\" make".into(),
            Withheld::Redacted,
        ),
        (
            Scene::with(status_only).await,
            "rm -r hush".into(),
            Withheld::StatusOnly,
        ),
    ] {
        let id = scene.ask(permission(&command)).await;
        let posted = only(scene.world.send_for(3).await);
        assert_eq!(labels(&posted), ["Deny"]);
        assert_has(&posted.text, "cannot be allowed");
        assert_lacks(&posted.text, "hush");
        assert_has(&scene.press(&id, 0).await, "not one of the options");
        assert!(scene.answer(&id, "Allow").await.is_err());
        assert_eq!(
            scene
                .world
                .task(&scene.task)
                .await
                .waiting_on()
                .unwrap()
                .options,
            ["Deny"]
        );
        let denied = scene.answer(&id, "Deny").await.unwrap();
        assert_eq!((denied.status, denied.withheld), (Answered, Some(why)));
    }
}

#[tokio::test]
async fn a_plain_token_is_hidden_and_what_a_screen_would_hide_is_shown() {
    let mut scene = Scene::new().await;
    let command = "API_TOKEN=abc123def456 make \x1b]0;; rm -r src\x07 \u{202e}\rok";
    scene.ask(permission(command)).await;
    let posted = only(scene.world.send().await);
    assert_has(
        &posted.text,
        r"API_TOKEN=[redacted] make \u{1b}]0;; rm -r src\u{7} \u{202e}\rok",
    );
    assert_eq!(labels(&posted), ["Allow", "Deny"]);
}

#[tokio::test]
async fn ten_long_options_are_listed_in_full_and_each_has_a_button() {
    let mut scene = Scene::new().await;
    let options = Vec::from_iter(
        (0..10).map(|n| format!("{} {n}", "a rather long option ".repeat(3).trim())),
    );
    scene.ask(NewQuestion::choice("Which?", &options)).await;
    let posted = only(scene.world.send().await);
    assert_eq!(posted.buttons.len(), 10);
    assert_has(&posted.text, &format!("10. {}", options[9]));
    assert!(posted.buttons.iter().all(|(_, action)| action.len() <= 64));
}

#[tokio::test]
async fn a_question_that_nobody_could_answer_is_refused() {
    let world = World::new();
    let id = world.add(job("deploy", DM)).await;
    let refused = world.questions().relay(&id, go_on()).await;
    assert_has(&refused.unwrap_err().to_string(), "no daemon");

    let mut scene = Scene::with(|settings| settings.accounts[0].command = None).await;
    assert_has(&scene.refusal(go_on()).await, "only sends");
    scene.task = scene.world.add(task(RuntimeKind::Cli, "adrift")).await;
    assert_has(&scene.refusal(go_on()).await, "has no chat");
}

#[tokio::test]
async fn input_past_a_limit_or_without_sense_is_refused() {
    let scene = Scene::new().await;
    let numbers = (0..11).map(|n| n.to_string());
    for (new, why) in [
        (NewQuestion::choice("?", numbers), "at most 10"),
        (NewQuestion::choice("?", ["a", "A"]), "the same"),
        (NewQuestion::choice("?", [" "]), "empty"),
        (NewQuestion::new(" \n"), "empty"),
        (NewQuestion::new("x".repeat(9000)), "8 KiB"),
        (
            NewQuestion::permission("?", "ls", ["Allow"], [""; 0]),
            "denials",
        ),
    ] {
        assert_has(&scene.refusal(new).await, why);
    }
    let id = scene.ask(NewQuestion::new("Which tag?")).await;
    for (answer, why) in [(" ", "empty"), ("password=hunter22", "secret")] {
        assert_has(
            &scene.answer(&id, answer).await.unwrap_err().to_string(),
            why,
        );
    }
    for _ in 1..20 {
        scene.ask(go_on()).await;
    }
    assert_has(&scene.refusal(go_on()).await, "20 open questions");
}

#[tokio::test]
async fn asking_again_with_the_same_id_asks_once() {
    let mut scene = Scene::new().await;
    let mut new = go_on();
    new.question_id = Some(QuestionId::random());
    assert_eq!(scene.ask(new.clone()).await, scene.ask(new).await);
    only(scene.world.send_for(3).await);
}

#[tokio::test]
async fn no_task_of_its_tree_answers_a_question() {
    let scene = Scene::new().await;
    let id = scene.ask(go_on()).await;
    let child = scene.world.add(job("child", DM).under(&scene.task)).await;
    let other = scene.world.add(job("other", DM)).await;
    for (caller, counts) in [(scene.task.clone(), false), (child, false), (other, true)] {
        let mut answer = NewAnswer::new("yes");
        answer.from_task_id = Some(caller);
        assert_eq!(
            scene
                .world
                .questions()
                .answer(id.as_str(), answer)
                .await
                .is_ok(),
            counts
        );
    }
}
