//! Task text stays text, and messages look native.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use taskbell_core::message::{Block, Button, Message};
use taskbell_loopback::{Platform, Seen};

use crate::rig::{Rig, target};

const CASES: usize = 300;
const KINDS: [fn(String) -> Block; 5] = [
    Block::Title,
    Block::Note,
    Block::Text,
    Block::Output,
    |text| Block::command(&text, &text),
];
pub const MARKUP: &[&str] = &[
    "*",
    "**",
    "_",
    "__",
    "~~",
    "||",
    "`",
    "```",
    "\\",
    "\n",
    "\n- ",
    "\n1. ",
    "\n# ",
    "\n> ",
    "\n-# ",
    " ",
    "<",
    ">",
    "&",
    "&amp;",
    "<b>",
    "</code>",
    "[a](https://example.com)",
    ":smile:",
    "@everyone",
    "@ada_l",
    " /start",
    "<@&1>",
    "<@U1>",
    "<!channel>",
    "<t:1:R>",
    "https://example.com/a_b?c=d&e",
    "http://",
    "👨‍👩‍👧",
    "żółć",
];

on_every_platform!(
    any_text_is_accepted_and_shown_literally,
    nobody_is_pinged_by_a_send_or_an_edit,
    the_heaviest_messages_fit,
    a_board_and_a_notice_look_as_reviewed,
);

and_through_a_host!(
    any_text_is_accepted_and_shown_literally,
    nobody_is_pinged_by_a_send_or_an_edit,
    the_heaviest_messages_fit,
);

/// Platforms differ in the blank line before a title, and Discord needs invisible breaks in a code block.
fn visible(text: &str) -> Vec<String> {
    text.replace('\u{200b}', "")
        .lines()
        .filter(|line| !line.is_empty())
        .map(String::from)
        .collect()
}

fn assert_literal(seen: &Seen, message: &Message) {
    assert_eq!(
        visible(&seen.text),
        visible(&message.to_string()),
        "sent as {}",
        seen.raw
    );
    assert!(!seen.pings && !seen.unfurls, "{seen:#?}");
}

pub async fn send_and_edit(rig: &Rig, number: usize, message: &Message) {
    let group = rig.server.group(0);
    let id = rig
        .send(&group, message)
        .await
        .unwrap_or_else(|why| panic!("{why}: {message:#?}"))
        .message_id;
    assert_literal(&rig.server.wait_for_message(&group, number).await, message);
    rig.adapter
        .edit(&target(&group), &id, &Message::plain("between"))
        .await
        .unwrap();
    rig.adapter
        .edit(&target(&group), &id, message)
        .await
        .unwrap();
    assert_literal(&rig.server.wait_for_message(&group, number).await, message);
}

fn messages() -> impl Strategy<Value = Message> {
    let piece = prop_oneof![3 => prop::sample::select(MARKUP).prop_map(String::from), 1 => "[ -~]{1,4}", 1 => "\\PC"];
    let text = prop_oneof![9 => prop::collection::vec(piece.clone(), 1..12), 1 => prop::collection::vec(piece, 200..400)];
    let kind = prop::sample::select(&KINDS[..]);
    let blocks = prop::collection::vec(
        (kind, text).prop_map(|(kind, text)| kind(text.concat())),
        1..6,
    );
    blocks.prop_map(|blocks| Message::new(blocks.into_iter().chain([Block::Note("end".into())])))
}

async fn any_text_is_accepted_and_shown_literally(platform: Platform) {
    let (rig, mut runner, messages) = (Rig::new(platform), TestRunner::deterministic(), messages());
    for number in 0..CASES {
        send_and_edit(
            &rig,
            number,
            &messages.new_tree(&mut runner).unwrap().current(),
        )
        .await;
    }
}

async fn nobody_is_pinged_by_a_send_or_an_edit(platform: Platform) {
    let text = "db_backup #3 <a&b> v1.2 [x @everyone @here <@&1> <!channel> @ada_l /start https://example.com";
    let message = Message::new(KINDS.map(|kind| kind(text.into())));
    send_and_edit(&Rig::new(platform), 0, &message).await;
}

async fn the_heaviest_messages_fit(platform: Platform) {
    let rig = Rig::new(platform);
    let row = |row: usize| {
        (0..5).map(move |column| Button::new(&"&".repeat(50), format!("{row}{column:x<63}")))
    };
    let mut number = 0;
    for unit in ["*", "&", "`", "😀", "x", "@a ", "http://a "] {
        for (kind, count) in [
            (Block::Text as fn(_) -> _, 1),
            (Block::Title, 50),
            (Block::Output, 50),
        ] {
            let blocks = Message::new((0..count).map(|_| kind(unit.repeat(2500 / count))));
            send_and_edit(
                &rig,
                number,
                &(0..5).map(row).fold(blocks, Message::with_buttons),
            )
            .await;
            number += 1;
        }
    }
}

async fn a_board_and_a_notice_look_as_reviewed(platform: Platform) {
    let board = Message::new([
        Block::Title("Tasks: 1 running, 1 failed".into()),
        Block::Title("▶️ db_backup".into()),
        Block::Note("cron · running 3m 12s · ab12cd34".into()),
        Block::Text("41% of /srv/data".into()),
        Block::Title("❌ make test".into()),
        Block::Note("cli · failed 5m ago · 9f00e1d2".into()),
    ])
    .with_buttons([
        Button::new("Stop db_backup", "cancel ab12cd34"),
        Button::new("Refresh", "refresh"),
    ]);
    let notice = Message::new([
        Block::Title("❌ make test failed".into()),
        Block::Text("Exit code 2. See https://ci.example.com/runs/41.".into()),
        Block::Output("assert_eq!(a < b, true)\nmake: *** [test] Error 2".into()),
        Block::Note("1m 4s · /tasks logs 9f00e1d2".into()),
    ]);
    let rig = Rig::new(platform);
    let thread = rig.server.thread(&rig.server.group(0), 0);
    for (index, (name, message)) in [("board", board), ("notice", notice)]
        .into_iter()
        .enumerate()
    {
        rig.adapter
            .send(&target(&thread), &message, name)
            .await
            .unwrap();
        let mut sent = rig.server.messages(&thread).remove(index).raw;
        sent.sort_all_objects();
        insta::assert_snapshot!(format!("{}_{name}", platform.name()), format!("{sent:#}"));
    }
}
