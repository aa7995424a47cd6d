//! Putting events in a room: messages, their edits, and files.

use reqwest::header::CONTENT_LENGTH;
use ruma::api::client::media::create_content;
use ruma::api::client::message::send_message_event;
use ruma::api::client::redact::redact_event;
use ruma::api::client::room::get_room_event;
use ruma::events::MessageLikeEventType::{self, Reaction, RoomMessage};
use ruma::{EventId, RoomId};
use serde_json::{Value, json};
use taskbell_core::channel::{SendError, Sent};
use taskbell_core::message::{Button, LocalFile, Message};
use taskbell_core::{EventId as RandomId, MessageId};

use super::rooms::Place;
use super::{Matrix, field, raw, render};
use crate::shared::call::{self, Upload};
use crate::shared::lock;

/// Each reaction counts against the server's limit, so a long list of options is left without.
const MAX_OFFERED: usize = 4;

/// A DM can move to another room, so a message's id names its own.
pub(super) fn message_id(room: &RoomId, event: &str) -> MessageId {
    MessageId::new(format!("{room}|{event}"))
}

/// The event in a [`message_id`], or in an event id as people copy it.
fn event_in(id: &MessageId) -> &str {
    id.as_str().rsplit('|').next().unwrap_or_default()
}

pub(super) fn fresh_nonce() -> String {
    RandomId::random().to_string()
}

/// The event that last replaced `event`, which a server sends along with it.
fn last_edit(event: &Value) -> &Value {
    &event["unsigned"]["m.relations"]["m.replace"]
}

/// What `event` now says.
pub(super) fn current_content(event: &Value) -> &Value {
    let edited = &last_edit(event)["content"]["m.new_content"];
    if edited.is_object() {
        edited
    } else {
        &event["content"]
    }
}

impl Matrix {
    pub(super) async fn post(
        &self,
        place: &Place,
        message: &Message,
        nonce: &str,
    ) -> Result<Sent, SendError> {
        self.post_as(
            render::content(message, &Value::Null),
            place,
            message,
            nonce,
        )
        .await
    }

    /// Posts the `content` that shows `message`.
    async fn post_as(
        &self,
        content: Value,
        place: &Place,
        message: &Message,
        nonce: &str,
    ) -> Result<Sent, SendError> {
        let asked = message.addressee().reply_to.as_ref().map(event_in);
        let content = related(content, place, asked);
        let event = self.put(&place.room, RoomMessage, &content, nonce).await?;
        self.offer_reactions(&place.room, &event, message, nonce)
            .await;
        Ok(Sent::new(message_id(&place.room, &event)))
    }

    /// Makes a question's answers one tap. The legend serves without them.
    async fn offer_reactions(&self, room: &RoomId, event: &str, message: &Message, nonce: &str) {
        let buttons = render::keyed_buttons(message, &Value::Null);
        if buttons.len() > MAX_OFFERED
            || !buttons
                .iter()
                .any(|(_, button)| Button::is_answer(&button.action))
        {
            return;
        }
        for (number, (key, _)) in buttons.into_iter().enumerate() {
            let content = json!({ "m.relates_to": { "rel_type": "m.annotation", "event_id": event, "key": key } });
            if self
                .put(room, Reaction, &content, &format!("{nonce}.{number}"))
                .await
                .is_err()
            {
                return;
            }
        }
    }

    pub(super) async fn replace(&self, id: &MessageId, message: &Message) -> Result<(), SendError> {
        let (room, event) = (id.as_str().rsplit_once('|'))
            .and_then(|(room, event)| RoomId::parse(room).ok().zip(Some(event)))
            .ok_or_else(|| SendError::Permanent(format!("{id} is not a Matrix message")))?;
        // A server takes an edit of a deleted message, and some clients would show it.
        let original = self.event(&room, event).await?;
        let original = (original.filter(|event| event["content"]["body"].is_string()))
            .ok_or_else(|| SendError::Permanent("the message was deleted".into()))?;
        let now = current_content(&original);
        let mut new = render::content(message, &now[render::BUTTONS]);
        // An edit replaces the whole content, so a file has to be named again.
        for key in ["msgtype", "filename", "url", "info"] {
            if let Some(kept) = original["content"].get(key) {
                new[key] = kept.clone();
            }
        }
        if ["formatted_body", render::BUTTONS]
            .iter()
            .all(|&key| now[key] == new[key])
        {
            return Ok(());
        }
        self.require_plain(&room).await?;
        let content = json!({
            "msgtype": render::QUIET,
            "body": format!("* {message}"),
            "m.mentions": {},
            "m.new_content": new,
            "m.relates_to": { "rel_type": "m.replace", "event_id": event },
        });
        self.put(&room, RoomMessage, &content, &fresh_nonce())
            .await
            .map(drop)
    }

    pub(super) async fn redact(&self, id: &MessageId) -> Result<(), SendError> {
        let (room, event) = (id.as_str().rsplit_once('|'))
            .and_then(|(room, event)| RoomId::parse(room).ok().zip(EventId::parse(event).ok()))
            .ok_or_else(|| SendError::Permanent(format!("{id} is not a Matrix message")))?;
        let request = redact_event::v3::Request::new(room, event, fresh_nonce().into());
        self.call(request).await.map(drop)
    }

    pub(super) async fn post_file(
        &self,
        place: &Place,
        file: &LocalFile,
        caption: &Message,
        nonce: &str,
    ) -> Result<Sent, SendError> {
        let upload = Upload::open(file).await?;
        let media_type = call::media_type(file);
        let kind = match media_type.split('/').next() {
            _ if file.image.is_some() => "m.image",
            Some("video") => "m.video",
            Some("audio") => "m.audio",
            _ => "m.file",
        };
        let mut info = json!({ "mimetype": media_type, "size": upload.size });
        if let Some(image) = &file.image {
            (info["w"], info["h"]) = (image.width.into(), image.height.into());
        }
        let earlier = lock(&self.uploads).remove(nonce);
        let url = match earlier {
            Some(url) => url,
            None => self
                .upload(file, upload)
                .await
                .map_err(call::before_posting)?,
        };
        let mut content = render::content(caption, &Value::Null);
        (content["msgtype"], content["info"]) = (kind.into(), info);
        (content["filename"], content["url"]) = (json!(file.name), json!(url));
        let posted = self.post_as(content, place, caption, nonce).await;
        if let Err(SendError::WaitEverywhere(_)) = posted {
            lock(&self.uploads).insert(nonce.into(), url);
        }
        posted
    }

    /// Returns the `mxc:` address of the bytes.
    async fn upload(
        &self,
        file: &LocalFile,
        Upload { body, size }: Upload,
    ) -> Result<String, SendError> {
        let mut request = create_content::v3::Request::new(Vec::new());
        request.filename = Some(file.name.clone());
        request.content_type = Some(call::media_type(file).into());
        let streamed =
            |built: reqwest::RequestBuilder| built.header(CONTENT_LENGTH, size).body(body);
        let stored = self
            .call_within(call::UPLOAD_TIME, request, streamed)
            .await?;
        field(&stored, "content_uri").map(Into::into)
    }

    pub(super) async fn event(&self, room: &RoomId, id: &str) -> Result<Option<Value>, SendError> {
        match EventId::parse(id) {
            Ok(id) => {
                self.look_up(get_room_event::v3::Request::new(room.into(), id))
                    .await
            }
            Err(_) => Ok(None),
        }
    }

    /// Returns the event's id. With a nonce that it has seen, the server names the same event again.
    async fn put(
        &self,
        room: &RoomId,
        kind: MessageLikeEventType,
        content: &Value,
        nonce: &str,
    ) -> Result<String, SendError> {
        let request = send_message_event::v3::Request::new_raw(
            room.into(),
            nonce.into(),
            kind,
            raw(content)?,
        );
        field(&self.call(request).await?, "event_id").map(Into::into)
    }
}

/// `content` in its thread, and as a reply. A client without threads shows a threaded message as a reply to its root.
fn related(mut content: Value, place: &Place, asked: Option<&str>) -> Value {
    let asked = asked.filter(|id| EventId::parse(id).is_ok());
    content["m.relates_to"] = match (&place.thread, asked) {
        (Some(root), _) => json!({
            "rel_type": "m.thread",
            "event_id": root,
            "is_falling_back": asked.is_none(),
            "m.in_reply_to": { "event_id": asked.unwrap_or(root) },
        }),
        (None, Some(asked)) => json!({ "m.in_reply_to": { "event_id": asked } }),
        (None, None) => return content,
    };
    content
}
