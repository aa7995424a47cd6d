//! The terminal chat.

use std::sync::Arc;

use taskbell_adapters::Adapter;
use taskbell_adapters::console::Console;
use taskbell_core::channel::{AccountState, Request, SendError};
use taskbell_core::message::{Block, Button, Message};
use taskbell_core::route::Target;
use tokio::io::{AsyncReadExt, DuplexStream};

use crate::rig::{Script, Supervised};

fn console(typed: &'static [u8]) -> (Arc<dyn Adapter>, DuplexStream) {
    let (output, screen) = tokio::io::duplex(64 * 1024);
    (Arc::new(Console::new(typed, output)), screen)
}

async fn shown(mut screen: DuplexStream) -> String {
    let mut text = String::new();
    screen.read_to_string(&mut text).await.unwrap();
    text
}

#[tokio::test]
async fn typed_lines_become_requests_and_their_end_is_no_fault() {
    let (console, screen) =
        console(b"/tasks  cancel ab12\r\n\n/status\nhello \xff\n/tasks private");
    let script = Script::new();
    let mut link = Supervised::start(&console, &script);
    link.wait_for(AccountState::Connected).await;
    let last = script.wait_for(3).await;
    assert_eq!(
        (last.account.to_string().as_str(), last.user.as_str()),
        ("console.default", "console")
    );
    assert_eq!(last.conversation, Target::Console);
    let tasks = |args: &str| Request::Tasks(args.into());
    let heard: Vec<_> = script
        .heard()
        .into_iter()
        .map(|inbound| inbound.request)
        .collect();
    assert_eq!(
        heard,
        [
            tasks("cancel ab12"),
            tasks("status"),
            Request::Text("hello \u{fffd}".into()),
            tasks("private")
        ]
    );

    console
        .send(&Target::Console, &Message::plain("still here"), "1")
        .await
        .unwrap();
    assert!(!link.health.has_changed().unwrap());
    drop((link, console));
    let shown = shown(screen).await;
    for expected in [
        "answer to (cancel ab12)",
        "Type /tasks",
        "Not for you.",
        "still here",
    ] {
        assert!(shown.contains(expected), "{shown}");
    }
}

#[tokio::test]
async fn buttons_print_as_commands_and_an_edit_as_one_line() {
    let (console, screen) = console(b"");
    let card = |progress: &str| {
        Message::new([
            Block::Title("▶ backup".into()),
            Block::Output(progress.into()),
        ])
    };
    let first = card("\x1b[2Jone\ntwo").with_buttons([
        Button::new("Stop", "cancel ab12"),
        Button::new("Stop", "cancel cd34"),
        Button::new("More", "list 5"),
    ]);
    let id = console
        .send(&Target::Console, &first, "1")
        .await
        .unwrap()
        .message_id;
    console
        .edit(&Target::Console, &id, &card("two\nthree"))
        .await
        .unwrap();
    drop(console);
    assert_eq!(
        shown(screen).await,
        "▶ backup\n   │ one\n   │ two\n   /tasks cancel ID · /tasks list 5\n\n↻ ▶ backup · two three\n"
    );
}

#[tokio::test]
async fn a_closed_output_is_not_a_delivery() {
    let (console, screen) = console(b"");
    drop(screen);
    let sent = console
        .send(&Target::Console, &Message::plain("done"), "1")
        .await;
    assert!(matches!(sent, Err(SendError::Transient(_))), "{sent:?}");
}
#[tokio::test]
async fn a_button_that_stands_alone_prints_as_a_whole_command() {
    let (console, screen) = console(b"");
    let id = "3f2a9c1b-7be0-4d52-8d04-c39f34096340";
    let notice = Message::new([Block::Title("❌ backup".into())]).with_buttons([
        Button::new("Logs", format!("logs {id}")),
        Button::new("Run again", "run nightly-backup"),
        Button::new("Read all", format!("read {id} 2")),
    ]);
    console.send(&Target::Console, &notice, "1").await.unwrap();
    drop(console);
    assert_eq!(
        shown(screen).await,
        "❌ backup\n   /tasks logs 3f2a9c1b · /tasks run nightly-backup · /tasks read 3f2a9c1b 2\n\n"
    );
}
