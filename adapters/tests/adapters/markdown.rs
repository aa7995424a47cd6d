//! What agents write looks native, mentions nobody, and arrives even if its markup is refused.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use taskbell_core::Timestamp;
use taskbell_core::channel::SendError;
use taskbell_core::message::{Block, Button, Line, Message, Span};
use taskbell_loopback::{Fault, Platform, Seen};

use crate::rendering::MARKUP;
use crate::rig::{Rig, target};

const CASES: usize = 300;
const CONSTRUCTS: &[&str] = &[
    " **bold** ",
    " *it* ",
    " ~~gone~~ ",
    "**a***b*`c`",
    "`` ` ``",
    " @**ada_l** ",
    "\n\n",
    "\n  - ",
    "\n0. ",
    "\n> - ",
    "\n- [x] ",
    "\n```rust\n",
    "\n\n|a|b|\n|-|-|\n|",
    "[",
    "](https://example.com/a_(b)?c&d)",
    "](tg://user?id=1)",
    "](mailto:ada@example.com)",
    "&#64;everyone",
    "&lt;!here&gt;",
];

const ANSWER: &str = "## Fixed the flaky test

The cause was a **race** in `Queue::pop`, *not* the ~~timeout~~. See [the PR](https://example.com/pr/41).

1. Take the lock first
   - in queue.rs
2. Ask @everyone to <b>review</b>

```rust
let job = queue.lock().pop();
```

> Tests: 41 passed

| run | time |
|-----|------|
| old | 9 s  |
| new | 2 s  |
";

on_every_platform!(
    any_markdown_is_accepted_and_loses_no_text,
    the_heaviest_markdown_fits,
    an_answer_looks_as_reviewed,
    a_time_is_left_to_the_readers_zone,
    refused_markup_goes_as_plain_text,
);

fn squeezed(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || c == '\u{200b}', "")
}

/// Platforms differ in whether bullets and addresses are part of the text, and in nothing else.
fn assert_shown(seen: &Seen, message: &Message) {
    let ways: [fn(&Line) -> String; 3] = [
        Line::text,
        |line| line.margin() + &line.text(),
        |line| line.margin() + &line.spans.iter().map(Span::plain).collect::<String>(),
    ];
    let in_way = |way| {
        let block = |block: &Block| match block {
            Block::Rich(rich) => rich.lines().iter().map(way).collect(),
            _ => block.text().to_owned(),
        };
        message.blocks().iter().map(block).collect::<String>()
    };
    let mut accepted = ways.map(in_way).into_iter().chain([message.to_string()]);
    assert!(
        accepted.any(|text| squeezed(&text) == squeezed(&seen.text)),
        "{message}\nwas shown as\n{}\nafter being sent as {}",
        seen.text,
        seen.raw
    );
    assert!(!seen.pings && !seen.unfurls, "{seen:#?}");
}

async fn send_and_edit(rig: &Rig, number: usize, message: &Message) {
    let (group, calls) = (rig.server.group(0), rig.calls().len());
    let id = rig.send(&group, message).await.unwrap().message_id;
    assert_shown(&rig.server.wait_for_message(&group, number).await, message);
    rig.adapter
        .edit(&target(&group), &id, message)
        .await
        .unwrap();
    assert_shown(&rig.server.wait_for_message(&group, number).await, message);
    // On Matrix, an edit that changes nothing is not made.
    let (made, expected) = (
        &rig.calls()[calls..],
        2 - usize::from(rig.server.platform() == Platform::Matrix),
    );
    assert_eq!(made.len(), expected, "the markup was refused: {made:#?}");
}

async fn any_markdown_is_accepted_and_loses_no_text(platform: Platform) {
    let one_of = |pieces| prop::sample::select(pieces).prop_map(String::from);
    let piece =
        prop_oneof![3 => one_of(MARKUP), 3 => one_of(CONSTRUCTS), 1 => "[ -~]{1,4}", 1 => "\\PC"];
    let source = prop_oneof![9 => prop::collection::vec(piece.clone(), 1..30), 1 => prop::collection::vec(piece, 200..400)];
    let (rig, mut runner) = (Rig::new(platform), TestRunner::deterministic());
    for number in 0..CASES {
        let source = source.new_tree(&mut runner).unwrap().current().concat();
        let message = Message::new([Block::Markdown(source), Block::Note("end".into())]);
        send_and_edit(&rig, number, &message).await;
    }
}

async fn the_heaviest_markdown_fits(platform: Platform) {
    let rig = Rig::new(platform);
    let units = [
        "*a* @ada_l ",
        "~~***a***~~`b`",
        "`` ` `` ",
        "> # a\n>\n",
        "> - - - - - 1. a\n",
        "```abcdefghijklmnopqrstuvwxyz\na\n```\n",
        "[a](http://a) ",
        "**http://a** ",
        "&\n\n",
    ];
    for (number, unit) in units.into_iter().enumerate() {
        let message = Message::new([Block::Markdown(unit.repeat(1000))]);
        send_and_edit(&rig, number, &message).await;
    }
}

fn answer() -> Message {
    Message::new([
        Block::Title("✅ coder".into()),
        Block::Markdown(ANSWER.into()),
        Block::command("More output:", "/tasks logs 9f00e1d2"),
    ])
}

async fn an_answer_looks_as_reviewed(platform: Platform) {
    let rig = Rig::new(platform);
    let group = rig.server.group(0);
    let to = target(&group);
    rig.adapter.send(&to, &answer(), "answer").await.unwrap();
    let mut sent = rig.server.messages(&group).remove(0).raw;
    sent.sort_all_objects();
    insta::assert_snapshot!(format!("{}_answer", platform.name()), format!("{sent:#}"));
}

async fn a_time_is_left_to_the_readers_zone(platform: Platform) {
    let (rig, at) = (
        Rig::new(platform),
        Timestamp::from_millis(1_798_000_000_999),
    );
    let (group, block) = (rig.server.group(0), Block::time("ended", at));
    assert_eq!(block.text(), format!("ended {}", at.local()));
    rig.send(&group, &Message::new([block])).await.unwrap();
    let seen = rig.server.messages(&group).remove(0);
    let markup = match platform {
        Platform::Telegram => r#"<tg-time unix=\"1798000000\""#,
        Platform::Discord => "<t:1798000000:f>",
        Platform::Slack => "<!date^1798000000^",
        // It has no markup for that.
        Platform::Matrix => &at.local().to_string(),
    };
    assert!(seen.raw.to_string().contains(markup), "{seen:#?}");
    assert!(seen.text.starts_with("ended ") && !seen.pings, "{seen:#?}");
}

async fn refused_markup_goes_as_plain_text(platform: Platform) {
    let refusal = Fault::Refused(match platform {
        Platform::Telegram => "can't parse entities: Unsupported start tag \"tg-time\"",
        Platform::Discord => "Invalid Form Body",
        Platform::Slack => "invalid_blocks",
        // A server does not read it, and every message has its plain text too.
        Platform::Matrix => return,
    });
    let rig = Rig::new(platform);
    let (group, message) = (
        rig.server.group(0),
        answer().with_buttons([Button::new("Logs", "logs")]),
    );
    let assert_plain = || {
        let [seen] = &rig.server.messages(&group)[..] else {
            panic!("{:#?}", rig.server.all_messages())
        };
        assert_eq!(squeezed(&seen.text), squeezed(&message.to_string()));
        assert!(
            !seen.pings && !seen.unfurls && seen.buttons.len() == 1,
            "{seen:#?}"
        );
        let raw = seen.raw.to_string();
        assert!(
            ["parse_mode", "\"style\":{", "**"]
                .iter()
                .all(|markup| !raw.contains(markup)),
            "{raw}"
        );
    };

    rig.server.inject(refusal.once());
    let id = rig.send(&group, &message).await.unwrap().message_id;
    assert_plain();

    let at = target(&group);
    rig.adapter
        .edit(&at, &id, &Message::plain("between"))
        .await
        .unwrap();
    rig.server.inject(refusal.once());
    rig.adapter.edit(&at, &id, &message).await.unwrap();
    assert_plain();

    rig.server.inject(refusal.times(2));
    let refused = rig.send(&group, &message).await;
    assert!(
        matches!(refused, Err(SendError::Permanent(_))),
        "{refused:?}"
    );
}
