//! Slack's views: the Home tab, and modals with the `view_submission` that follows.

use std::time::Duration;

use serde_json::{Value, json};

use super::{TEAM, content};
use crate::world::{World, items, length, text_in};
use crate::{Act, Chat, Form, Platform, User};

/// How long after its delivery a press can open a modal.
const TRIGGER_LIFE: Duration = Duration::from_secs(3);

pub(super) struct Trigger {
    press: Act,
    delivery: u64,
    message: String,
}

pub(super) fn note_trigger(world: &mut World, press: &Act, delivery: u64, message: &str) {
    let trigger = Trigger {
        press: press.clone(),
        delivery,
        message: message.into(),
    };
    world
        .slack
        .triggers
        .insert(format!("trigger.{delivery}"), trigger);
}

pub(super) fn open(world: &mut World, bot: usize, request: &Value) -> Result<Value, &'static str> {
    let trigger = world.slack.triggers.remove(text_in(&request["trigger_id"]));
    let Trigger {
        press,
        delivery,
        message,
    } = trigger.ok_or("invalid_trigger_id")?;
    let sent = world.deliveries.get(&delivery).and_then(|it| it.sent);
    if sent.is_some_and(|sent| sent.elapsed() > TRIGGER_LIFE) {
        return Err("expired_trigger_id");
    }
    let (view, input) = (&request["view"], &request["view"]["blocks"][0]);
    let fits = |text: &Value, most| {
        text["type"] == "plain_text" && (1..=most).contains(&length(text_in(&text["text"])))
    };
    let is_sound = view["type"] == "modal"
        && fits(&view["title"], 24)
        && fits(&view["submit"], 24)
        && fits(&input["label"], 2000)
        && input["element"]["type"] == "plain_text_input"
        && length(text_in(&view["private_metadata"])) <= 3000;
    if !is_sound {
        return Err("invalid_arguments");
    }
    world.forms.push(Form {
        title: text_in(&view["title"]["text"]).into(),
        chat: press.chat,
        user: press.user,
        bot,
        message,
        raw: view.clone(),
    });
    Ok(json!({ "view": view }))
}

const HOME: &str = "home";

impl User {
    /// Their Home tab in a Slack app, as a conversation of one message. To say anything in it is to open it.
    pub fn home(&self) -> Chat {
        Chat::dm(Platform::Slack, self).in_thread(Some(HOME.into()))
    }
}

pub(super) fn is_home(chat: &Chat) -> bool {
    chat.thread.as_deref() == Some(HOME)
}

pub(super) fn publish(
    world: &mut World,
    bot: usize,
    request: &Value,
) -> Result<Value, &'static str> {
    let (view, id) = (&request["view"], text_in(&request["user_id"]).into());
    let has_plan = items(&view["blocks"]).iter().any(|it| it["type"] == "plan");
    let content = content::parse(view, false).ok();
    let content =
        (content.filter(|_| view["type"] == HOME && !has_plan)).ok_or("invalid_arguments")?;
    let home = User { id }.home();
    match world.messages.get_mut(&home.target()) {
        Some(seen) => seen.edit(content, view),
        None => world.post(home.target(), &home, bot, content, view).private = true,
    }
    Ok(json!({ "view": view }))
}

/// It names no channel: a bot that wants one must have put it in the view.
pub(super) fn submission(act: &Act, id: u64, view: &Value, text: &str) -> Value {
    let (mut view, input) = (view.clone(), &view["blocks"][0]);
    let (block, action) = (
        text_in(&input["block_id"]),
        text_in(&input["element"]["action_id"]),
    );
    view["id"] = format!("V{id}").into();
    view["team_id"] = TEAM.into();
    view["hash"] = "1.loopback".into();
    view["state"] =
        json!({ "values": { block: { action: { "type": "plain_text_input", "value": text } } } });
    json!({
        "type": "view_submission", "team": { "id": TEAM }, "user": { "id": act.user.id }, "view": view,
        "trigger_id": format!("trigger.{id}"),
    })
}
