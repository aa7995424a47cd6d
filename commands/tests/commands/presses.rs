//! A press changes its board in place, and tells the truth however old that board is.

use taskbell_commands::chat::{AllowList, ChatCommands};
use taskbell_core::channel::{Reply, Request};
use taskbell_core::message::Message;
use taskbell_core::*;

use crate::roles::Group;

fn moderators() -> AllowList {
    AllowList::from_iter([1, 2])
}

async fn press(group: &Group, user: u64, message: &Message, label: &str) -> Message {
    let button = (message.buttons().concat().into_iter()).find(|it| it.label == label);
    let action = button
        .unwrap_or_else(|| panic!("no {label} in {message:#?}"))
        .action;
    match group.ask(user, None, Request::Button(action)).await {
        Reply::Replace(message) => message,
        other => panic!("{other:?}"),
    }
}

async fn status(group: &Group, id: &TaskId) -> Status {
    group.registry.tasks().get(id).await.unwrap().task.status()
}

#[tokio::test]
async fn of_two_who_press_at_once_one_stops_it_and_the_other_is_told_so() {
    let group = Group::new(moderators());
    group.add("film", None, None).await;
    let board = group.shown(1, "").await;
    let (one, other) = tokio::join!(
        press(&group, 1, &board, "Stop film"),
        press(&group, 2, &board, "Stop film")
    );
    let texts = [one, other].map(|it| it.to_string());
    let saying = |words| texts.iter().filter(|it| it.contains(words)).count();
    assert_eq!(
        [
            saying("🛑 film"),
            saying("Cancelled film"),
            saying("has already ended")
        ],
        [2, 1, 1],
        "{texts:?}"
    );
}

#[tokio::test]
async fn a_board_from_before_a_restart_still_acts_or_says_why_not() {
    let mut group = Group::new(moderators());
    let (ended, running) = (
        group.add("old", None, None).await,
        group.add("film", None, None).await,
    );
    let board = group.shown(1, "").await;
    group.fail(&ended, "boom").await;
    group.commands = ChatCommands::new(group.registry.clone(), std::sync::Arc::new(moderators()));
    let text = press(&group, 1, &board, "Stop old").await.to_string();
    assert!(
        text.contains("❌ old") && text.contains("already ended (failed)"),
        "{text}"
    );
    press(&group, 1, &board, "Stop film").await;
    assert_eq!(status(&group, &running).await, Status::Cancelled);
}

#[tokio::test]
async fn stopping_a_tree_asks_first() {
    let group = Group::new(moderators());
    let root = group.add("film", None, None).await;
    let scene = group.add("scene", None, Some(&root)).await;
    let board = group.shown(1, "").await;
    let steps = press(&group, 1, &board, "Subtasks film").await;
    assert_eq!(steps.layout().plan, Some("0/1 done"));

    let question = press(&group, 1, &board, "Stop film").await;
    assert!(question.to_string().starts_with("Stop film, and the tasks"));
    let kept = press(&group, 1, &question, "Keep running").await;
    assert!(kept.to_string().contains("⏳ film"));
    assert_eq!(status(&group, &scene).await, Status::Running);

    let stopped = press(&group, 1, &question, "Stop them all").await;
    assert!(stopped.to_string().contains("🛑 film"), "{stopped}");
    assert_eq!(status(&group, &scene).await, Status::Cancelled);
}

#[tokio::test]
async fn a_running_row_has_a_bar() {
    let group = Group::new(moderators());
    let id = group.add("film", None, None).await;
    group
        .registry
        .tasks()
        .progress(&id, "frame 40/100")
        .await
        .unwrap();
    let text = group.shown(1, "").await.to_string();
    assert!(text.contains("████░░░░░░ 40%\nframe 40/100"), "{text}");
}
