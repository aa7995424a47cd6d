//! From a room's events to requests, and from replies back to the room.
//!
//! Events are read as JSON, a field at a time, so that one which is not needed cannot cost a command.

use ruma::{RoomId, UserId};
use serde_json::Value;
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request, SendError};
use taskbell_core::message::{Addressee, Button, Message};
use taskbell_core::route::{Origin, Target};
use taskbell_core::text::Phrase;
use taskbell_core::{MessageId, Timestamp, phrase};

use super::Matrix;
use super::post::{current_content, fresh_nonce, message_id};
use super::render::{BUTTONS, KEYS};
use super::rooms::{Place, conversation};
use crate::shared::answering::{log_unanswered, retrying};

/// What an event asks, and where.
struct Heard {
    request: Request,
    thread: Option<String>,
    /// The message whose reaction it is.
    pressed: Option<MessageId>,
}

impl Matrix {
    /// Where a task that `event`, of the room with this id, asked for reports.
    pub async fn origin_of(&self, room: &str, event: &Value) -> Result<Origin, SendError> {
        let malformed = || SendError::Permanent("that is not an event of a Matrix room".into());
        let (room, sender) = RoomId::parse(room)
            .ok()
            .zip(sender_of(event))
            .ok_or_else(malformed)?;
        let is_direct = self.is_direct(&room, &sender).await?;
        let here = conversation(
            &room,
            is_direct.then_some(&sender),
            thread_of(event).as_deref(),
        );
        Ok(Origin::new(
            &here.ok_or_else(malformed)?,
            Some(self.account.id.clone()),
        ))
    }

    /// For a host with a sync loop of its own: answers an event of the room with this id, if it is `!tasks`, a reaction
    /// that stands for a button, or a reply to a question. Pass on every `m.room.message`, `m.reaction` and
    /// `m.room.tombstone`.
    pub async fn answer_event(&self, handler: &dyn CommandHandler, room: &str, event: &Value) {
        if let Some((room, sender)) = RoomId::parse(room).ok().zip(sender_of(event)) {
            log_unanswered(
                &self.account,
                self.answer(handler, &room, &sender, event).await,
            );
        }
    }

    async fn answer(
        &self,
        handler: &dyn CommandHandler,
        room: &RoomId,
        sender: &UserId,
        event: &Value,
    ) -> Result<(), SendError> {
        let heard = match event["type"].as_str() {
            _ if sender == self.me().await? => None,
            Some("m.room.message") => said(room, event),
            Some("m.reaction") => retrying(self.timing, || self.pressed(room, event)).await?,
            Some("m.room.tombstone") => return self.move_on_from(room).await,
            _ => None,
        };
        let Some((heard, id)) = heard.zip(event["event_id"].as_str()) else {
            return Ok(());
        };
        let is_direct = retrying(self.timing, || self.is_direct(room, sender)).await?;
        let Some(here) = conversation(room, is_direct.then_some(sender), heard.thread.as_deref())
        else {
            return Ok(());
        };
        let asked = heard.pressed.is_none().then(|| MessageId::new(id));
        let mut inbound = self.inbound(here, sender, id, heard.request);
        if !is_direct {
            let former = retrying(self.timing, || self.predecessor(room)).await?;
            inbound.alias = former.and_then(|room| conversation(&room, None, None));
        }
        inbound.message_id.clone_from(&asked);
        inbound.pressed.clone_from(&heard.pressed);
        inbound.sent_at = event["origin_server_ts"]
            .as_i64()
            .map(Timestamp::from_millis);

        let reply = match (handler.handle(inbound).await, &heard.pressed) {
            (Reply::Replace(reply), Some(pressed)) => {
                return retrying(self.timing, || self.replace(pressed, &reply)).await;
            }
            (Reply::Post(reply) | Reply::Replace(reply), _) => reply,
            // Matrix has no way to answer one member of a room.
            (Reply::Private(line), _) => Message::plain(line),
            _ => return Ok(()),
        };
        let addressee = Addressee {
            reply_to: asked.filter(|_| !is_direct),
            ..Addressee::default()
        };
        let (reply, nonce) = (reply.addressed(addressee).quietly(), fresh_nonce());
        let place = Place {
            room: room.into(),
            thread: heard.thread,
        };
        retrying(self.timing, || self.require_plain(room)).await?;
        retrying(self.timing, || self.post(&place, &reply, &nonce))
            .await
            .map(drop)
    }

    /// Joins the room that replaces `room`, so as to hear commands there. A private one first has to invite the bot.
    async fn move_on_from(&self, room: &RoomId) -> Result<(), SendError> {
        match retrying(self.timing, || self.follow_upgrades(room)).await {
            Ok(_) | Err(SendError::Permanent(_)) => Ok(()),
            Err(why) => Err(why),
        }
    }

    /// The press that a reaction stands for, if it is to one of our messages.
    async fn pressed(&self, room: &RoomId, reaction: &Value) -> Result<Option<Heard>, SendError> {
        let relation = &reaction["content"]["m.relates_to"];
        // Clients differ on whether they send the mark that asks for an emoji.
        let bare = |key: &str| key.replace('\u{fe0f}', "");
        let key = (relation["key"].as_str())
            .and_then(|key| KEYS.into_iter().find(|ours| bare(ours) == bare(key)));
        let Some((key, id)) = key.zip(relation["event_id"].as_str()) else {
            return Ok(None);
        };
        let me = self.me().await?.as_str();
        let Some(message) = self
            .event(room, id)
            .await?
            .filter(|message| message["sender"] == me)
        else {
            return Ok(None);
        };
        // Whoever answers a closed question is told so.
        let answer = message["content"][BUTTONS][key]
            .as_str()
            .filter(|action| Button::is_answer(action));
        let action = current_content(&message)[BUTTONS][key].as_str().or(answer);
        Ok(action.map(|action| Heard {
            request: Request::Button(action.into()),
            thread: thread_of(&message),
            pressed: Some(message_id(room, id)),
        }))
    }

    /// Joins if the handler welcomes whoever sent `invitation`. Otherwise it stays open, and is asked about at each start.
    pub(super) async fn answer_invitation(
        &self,
        handler: &dyn CommandHandler,
        room: &str,
        invitation: &Value,
    ) {
        let Some((room, sender)) = RoomId::parse(room).ok().zip(sender_of(invitation)) else {
            return;
        };
        let direct_with = (invitation["content"]["is_direct"] == true).then_some(&*sender);
        let Some(here) = conversation(&room, direct_with, None) else {
            return;
        };
        let inbound = self.inbound(here, &sender, room.as_str(), Request::Text(String::new()));
        if !handler.welcomes(&inbound).await {
            let (account, sender) = (&self.account, sender.as_str());
            return tracing::warn!(%account, sender, "not joining a room, since whoever invited the bot is not allowed");
        }
        let joining = async {
            retrying(self.timing, || self.join(&room, direct_with)).await?;
            if !self.is_encrypted(&room).await? {
                return Ok(());
            }
            // Some clients encrypt every DM that they start, so the bot starts one itself.
            let plain = match direct_with {
                Some(user) => Some(retrying(self.timing, || self.plain_room_with(user)).await),
                None => None,
            };
            // Nothing else would tell them why it stays silent.
            if let Some(Ok(plain)) = &plain {
                self.tell(handler, plain, phrase!("matrix-write-here"))
                    .await?;
                return self
                    .tell(handler, &room, phrase!("matrix-encrypted-dm"))
                    .await;
            }
            self.tell(handler, &room, phrase!("matrix-encrypted"))
                .await?;
            plain.transpose().map(drop)
        };
        log_unanswered(&self.account, joining.await);
    }

    async fn tell(
        &self,
        handler: &dyn CommandHandler,
        room: &RoomId,
        phrase: Phrase,
    ) -> Result<(), SendError> {
        let message = Message::plain(handler.words(&self.account).say(phrase)).quietly();
        let (room, thread, nonce) = (room.into(), None, fresh_nonce());
        let place = Place { room, thread };
        retrying(self.timing, || self.post(&place, &message, &nonce))
            .await
            .map(drop)
    }

    fn inbound(&self, here: Target, sender: &UserId, event_id: &str, request: Request) -> Inbound {
        let user = taskbell_core::UserId::new(sender);
        let mut inbound = Inbound::new(self.account.clone(), here, user, event_id.into(), request);
        inbound.user_name = Some(sender.localpart().into());
        inbound.needs_answer = false;
        inbound
    }
}

fn sender_of(event: &Value) -> Option<ruma::OwnedUserId> {
    UserId::parse(event["sender"].as_str()?).ok()
}

fn thread_of(event: &Value) -> Option<String> {
    let relation = &event["content"]["m.relates_to"];
    let root = relation["event_id"]
        .as_str()
        .filter(|_| relation["rel_type"] == "m.thread");
    root.map(Into::into)
}

/// Neither a bot's notice nor an edit asks for anything.
fn said(room: &RoomId, event: &Value) -> Option<Heard> {
    let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
    let is_new_text = content["msgtype"] == "m.text" && relation["rel_type"] != "m.replace";
    let mut text = content["body"].as_str().filter(|_| is_new_text)?;
    let replied_to = relation["m.in_reply_to"]["event_id"].as_str();
    // Older clients quote the message that they reply to.
    if replied_to.is_some() && text.starts_with("> <") {
        text = text.split_once("\n\n").map_or(text, |(_, own)| own);
    }
    // Every message in a thread names the one before it. Only the first is sure to be meant as a reply to that.
    let is_meant = |id: &&str| relation["is_falling_back"] != true || relation["event_id"] == *id;
    let request = match (command_args(text), replied_to.filter(is_meant)) {
        (Some(args), _) => Request::Tasks(args.into()),
        (None, Some(id)) => Request::Reply {
            to: message_id(room, id),
            text: text.into(),
        },
        (None, None) => Request::Text(text.into()),
    };
    Some(Heard {
        request,
        thread: thread_of(event),
        pressed: None,
    })
}

fn command_args(text: &str) -> Option<&str> {
    let text = text.trim().strip_prefix(['!', '/'])?;
    let (name, args) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    match name.to_ascii_lowercase().as_str() {
        "tasks" => Some(args.trim()),
        "status" => Some("status"),
        _ => None,
    }
}
