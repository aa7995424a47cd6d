//! Rows, plans, colours and folds keep the contract of plain messages.

use serde_json::Value;
use taskbell_core::message::{Block, Button, Message, Row, Tone};
use taskbell_loopback::{Fault, Platform, Seen};

use crate::rendering::{MARKUP, send_and_edit};
use crate::rig::{Rig, target};

on_every_platform!(
    any_text_in_a_row_a_plan_or_a_fold_is_literal_and_pings_nobody,
    the_heaviest_boards_fit_with_every_button,
    a_rows_button_stands_beside_it_or_names_it,
    only_a_failures_long_output_is_folded,
);

and_through_a_host!(
    the_heaviest_boards_fit_with_every_button,
    a_rows_button_stands_beside_it_or_names_it,
);

/// Quiet, so that every platform gives it its own form when it is posted too.
pub fn board(text: &str, rows: usize, buttons: usize) -> Message {
    let row = |nth: usize| Row {
        name: text.into(),
        key: nth.to_string(),
        tone: Tone::ALL[nth % Tone::ALL.len()],
        blocks: [Block::Title, Block::Note, Block::Text]
            .map(|kind| kind(text.into()))
            .into(),
        buttons: Vec::from_iter(
            [("Stop", "stop-all"), ("Logs", "logs")][..buttons]
                .iter()
                .map(|(label, verb)| Button::new(label, format!("{verb} {nth:x<50}"))),
        ),
    };
    Message::new([Block::Title("Tasks".into())])
        .with_rows((0..rows).map(row).collect())
        .with_buttons([Button::new("Refresh", "list 0")])
        .quietly()
}

fn with_output(line: &str, lines: usize, tone: Tone) -> Message {
    let output = Block::Output(format!("{line}\n").repeat(lines));
    Message::new([
        Block::Title("make".into()),
        output,
        Block::Note("end".into()),
    ])
    .in_tone(tone)
}

async fn any_text_in_a_row_a_plan_or_a_fold_is_literal_and_pings_nobody(platform: Platform) {
    let rig = Rig::new(platform);
    for (number, markup) in MARKUP.iter().enumerate() {
        let text = format!("a{markup}b {markup}c");
        let forms = [
            board(&text, 2, 2),
            board(&text, 2, 1).planned("1/2 done"),
            with_output(&text, 6, Tone::Bad),
        ];
        for (nth, form) in forms.iter().enumerate() {
            send_and_edit(&rig, 3 * number + nth, form).await;
        }
    }
}

async fn the_heaviest_boards_fit_with_every_button(platform: Platform) {
    let (rig, mut number) = (Rig::new(platform), 0);
    for unit in ["*", "&", "😀", "@a ", "http://a "] {
        for (rows, buttons) in [(5, 2), (7, 2), (10, 2), (Message::MAX_ROWS, 1)] {
            let message = board(&unit.repeat(400), rows, buttons);
            send_and_edit(&rig, number, &message).await;
            let seen = rig.server.all_messages().remove(number);
            assert_eq!(seen.buttons.len(), rows * buttons + 1);
            number += 1;
        }
    }
}

async fn posted(platform: Platform, message: &Message) -> Seen {
    let rig = Rig::new(platform);
    rig.send(&rig.server.dm(0), message).await.unwrap();
    rig.server.wait_for_message(&rig.server.dm(0), 0).await
}

async fn a_rows_button_stands_beside_it_or_names_it(platform: Platform) {
    let Seen { raw, buttons, .. } = posted(platform, &board("render", 2, 1)).await;
    let labels = Vec::from_iter(buttons.iter().map(|it| it.label.as_str()));
    let beside = match platform {
        Platform::Discord => &raw["components"][2]["components"][0]["accessory"]["label"],
        Platform::Slack => &raw["blocks"][4]["accessory"]["text"]["text"],
        _ => return assert_eq!(labels, ["Stop render 0", "Stop render 1", "Refresh"]),
    };
    assert_eq!(beside, "Stop", "{raw:#}");
}

async fn only_a_failures_long_output_is_folded(platform: Platform) {
    let folds = matches!(platform, Platform::Telegram | Platform::Matrix);
    for (lines, tone, is_folded) in [
        (6, Tone::Bad, folds),
        (4, Tone::Bad, false),
        (6, Tone::Good, false),
    ] {
        let raw = posted(platform, &with_output("line", lines, tone))
            .await
            .raw
            .to_string();
        assert_eq!(
            raw.contains("expandable") || raw.contains("<details>"),
            is_folded,
            "{raw}"
        );
    }
}

#[tokio::test]
async fn a_refused_form_goes_plain_with_all_of_its_text_and_buttons() {
    for (platform, refusal) in [
        (Platform::Telegram, "can't parse entities"),
        (Platform::Discord, "Invalid Form Body"),
        (Platform::Slack, "invalid_blocks"),
    ] {
        let (rig, message) = (
            Rig::new(platform),
            board("render", 2, 1).planned("1/2 done"),
        );
        let dm = rig.server.dm(0);
        let refuse_once = || rig.server.inject(Fault::Refused(refusal).once());
        refuse_once();
        let id = rig.send(&dm, &message).await.unwrap().message_id;
        let first = rig.server.wait_for_message(&dm, 0).await;
        rig.adapter.edit(&target(&dm), &id, &message).await.unwrap();
        refuse_once();
        rig.adapter.edit(&target(&dm), &id, &message).await.unwrap();
        for seen in [first, rig.server.wait_for_message(&dm, 0).await] {
            assert_eq!(seen.text, message.to_string());
            assert_eq!(seen.buttons[1].label, "Stop render 1");
        }
    }
}

#[tokio::test]
async fn on_slack_the_steps_of_a_task_are_a_plan() {
    let raw = posted(Platform::Slack, &board("render", 5, 0).planned("1/5 done"))
        .await
        .raw;
    let cards = raw["blocks"][1]["tasks"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(cards.iter().map(|card| &card["status"])),
        ["pending", "in_progress", "in_progress", "complete", "error"]
    );
}

#[tokio::test]
async fn on_discord_an_outcome_has_a_colour_unless_it_rings() {
    let failure = with_output("line", 1, Tone::Bad);
    let ringing = posted(Platform::Discord, &failure).await.raw;
    assert!(ringing["content"].is_string());
    let quiet = posted(Platform::Discord, &failure.quietly()).await.raw;
    assert_eq!(quiet["content"], Value::Null);
    assert_eq!(quiet["components"][0]["accent_color"], 0xDA_37_3C);
}
