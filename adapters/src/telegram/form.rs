//! Text in reply to a post in a channel. Whatever is written there is the channel's and no person's, so a button has the
//! bot ask whoever pressed it in a DM.

use serde_json::{Value, json};
use taskbell_core::MessageId;
use taskbell_core::message::Message;
use taskbell_core::route::Target;
use url::Url;

use super::render::{self, Field};
use crate::net::markup::Markup;

/// Links number channels from zero, and the Bot API downwards from this.
const FIRST_CHANNEL: i64 = -1_000_000_000_000;

/// The fields of the message that asks `user` for a reply to `post`. It starts with a link to that post, so
/// nothing need be kept meanwhile. No task's text can make such a link, since it is not to the web.
pub(super) fn prompt(user: i64, post: &Value, lead: &str) -> Option<Value> {
    let channel = FIRST_CHANNEL.checked_sub(post["chat"]["id"].as_i64()?)?;
    let link = format!(
        "tg://privatepost?channel={channel}&post={}",
        post["message_id"].as_i64()?
    );
    let asked = post["text"].as_str().or(post["caption"].as_str())?;
    let message = Message::plain(format!("✍️ {lead}\n\n{asked}"));
    let mut fields = render::new_message(
        &json!({ "chat_id": user }),
        &message,
        Markup::Plain,
        Field::Text,
    );
    let link =
        json!({ "type": "text_link", "offset": 0, "length": render::units("✍️"), "url": link });
    fields["entities"].as_array_mut()?.insert(0, link);
    fields["reply_markup"] = json!({ "force_reply": true });
    Some(fields)
}

/// The channel and the post that `prompt`, a message of the bot's own, stands for.
pub(super) fn post_behind(prompt: &Value) -> Option<(Target, MessageId)> {
    let link = Url::parse(prompt["entities"][0]["url"].as_str()?).ok();
    let link =
        link.filter(|link| link.scheme() == "tg" && link.host_str() == Some("privatepost"))?;
    let number = |name| {
        link.query_pairs()
            .find(|(key, _)| key == name)?
            .1
            .parse::<i64>()
            .ok()
    };
    let channel = FIRST_CHANNEL.checked_sub(number("channel")?)?;
    Some((
        Target::telegram(channel, None),
        MessageId::new(number("post")?),
    ))
}
