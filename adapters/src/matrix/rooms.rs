//! Which room a conversation is in, and whether the bot may write there.
//!
//! Matrix has no DMs, only rooms that a user lists as such. Anyone can be added to one later, so a room counts as a DM
//! only while it is on the bot's list and holds nobody else.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use ruma::api::client::config::{get_global_account_data, set_global_account_data};
use ruma::api::client::membership::{get_member_events, join_room_by_id};
use ruma::api::client::profile::get_profile;
use ruma::api::client::room::create_room;
use ruma::events::{GlobalAccountDataEventType, StateEventType};
use ruma::{OwnedRoomId, RoomId, UserId};
use serde::Deserialize;
use serde_json::{Value, json};
use taskbell_core::channel::SendError;
use taskbell_core::route::Target;
use tokio::time::Instant;

use super::{Matrix, NAME, field, not_matrix, raw};
use crate::shared::call;
use crate::shared::lock;

/// How long the list is trusted for, since someone may edit it in a client.
const LIST_LIFE: Duration = Duration::from_mins(1);

/// Marks, in what a room was created with, the DMs that the bot opened.
const OPENED_BY_US: &str = "org.taskbell.direct";

/// The conversation in `room`, or if that is a DM, with its user.
pub(super) fn conversation(
    room: &RoomId,
    direct_with: Option<&UserId>,
    thread: Option<&str>,
) -> Option<Target> {
    let chat = direct_with.map_or_else(|| format!("room:{room}"), |user| format!("user:{user}"));
    let thread = thread
        .map(|root| format!(":thread:{root}"))
        .unwrap_or_default();
    format!("matrix:{chat}{thread}").parse().ok()
}

/// The bot's `m.direct`.
#[derive(Default)]
pub(super) struct Directs {
    /// Each user's rooms, oldest first.
    rooms: BTreeMap<String, Vec<String>>,
    read_at: Option<Instant>,
    /// The rooms that have been looked for in it. A new one may have been listed since it was read.
    asked_about: HashSet<OwnedRoomId>,
}

/// A room that is known not to be encrypted, and a thread in it.
pub(super) struct Place {
    pub room: OwnedRoomId,
    pub thread: Option<String>,
}

/// What someone's DMs with the bot come to.
enum Dms {
    Usable(OwnedRoomId),
    /// They left one, or encryption came to one that the bot opened. Another would likely fare no better.
    Refused(SendError),
    None,
}

fn encrypted() -> SendError {
    SendError::Permanent(
        "the room is encrypted, and taskbell has no encryption; send to a room without it".into(),
    )
}

/// Who is in a room, or invited to it, besides the bot.
#[derive(PartialEq)]
enum Company {
    TheUser,
    Nobody,
    Others,
}

impl Matrix {
    pub(super) async fn place_of(&self, target: &Target) -> Result<Place, SendError> {
        let wrong = || call::wrong_platform(NAME, target);
        let address = call::address(NAME, &self.account, target)?;
        let room = if target.is_direct() {
            let user = UserId::parse(address.id()).map_err(|_| wrong())?;
            self.room_with(&user, address.thread())
                .await
                .map_err(call::before_posting)?
        } else {
            let room = RoomId::parse(address.id()).map_err(|_| wrong())?;
            let now = self.follow_upgrades(&room).await?;
            if now != room {
                return Err(SendError::Moved(
                    conversation(&now, None, None).ok_or_else(wrong)?,
                ));
            }
            self.require_plain(&room).await?;
            room
        };
        let mut thread: Option<String> = address.thread().map(Into::into);
        // An upgrade leaves threads behind.
        if let Some(root) = &thread
            && self.claimed_predecessor(&room).await?.is_some()
            && self.event(&room, root).await?.is_none()
        {
            thread = None;
        }
        Ok(Place { room, thread })
    }

    /// A server would take plain text there, and keep what its members believe that only they can read.
    pub(super) async fn require_plain(&self, room: &RoomId) -> Result<(), SendError> {
        match self.is_encrypted(room).await? {
            false => Ok(()),
            true => Err(encrypted()),
        }
    }

    pub(super) async fn is_encrypted(&self, room: &RoomId) -> Result<bool, SendError> {
        Ok(self
            .state(room, StateEventType::RoomEncryption)
            .await?
            .is_some())
    }

    /// Whether `room` is the bot's DM with `user`, who has just written there. Of several, it becomes the one in use.
    pub(super) async fn is_direct(&self, room: &RoomId, user: &UserId) -> Result<bool, SendError> {
        let mut directs = self.directs.lock().await;
        if !directs.asked_about.contains(room)
            || directs.read_at.is_none_or(|at| at.elapsed() > LIST_LIFE)
        {
            self.read_directs(&mut directs).await?;
            directs.asked_about.insert(room.into());
        }
        let listed = directs.rooms.get(user.as_str());
        let is_listed = listed.is_some_and(|rooms| rooms.iter().any(|id| id == room.as_str()));
        let is_in_use = listed
            .and_then(|rooms| rooms.last())
            .is_some_and(|id| id == room.as_str());
        let is_direct = is_listed && self.company(room, user).await? == Company::TheUser;
        if is_direct && !is_in_use {
            self.list(&mut directs, user, room).await?;
        }
        Ok(is_direct)
    }

    /// Takes up an invitation. A DM is listed first, so that a crash cannot leave it looking like a group.
    pub(super) async fn join(
        &self,
        room: &RoomId,
        direct_with: Option<&UserId>,
    ) -> Result<(), SendError> {
        let mut directs = self.directs.lock().await;
        if let Some(user) = direct_with {
            self.list(&mut directs, user, room).await?;
        }
        self.call(join_room_by_id::v3::Request::new(room.into()))
            .await
            .map(drop)
    }

    /// The DM with `user` to send in. Someone who has left is not invited again.
    async fn room_with(
        &self,
        user: &UserId,
        thread: Option<&str>,
    ) -> Result<OwnedRoomId, SendError> {
        // Held throughout, or two notices would each make a room.
        let mut directs = self.directs.lock().await;
        match self.dms_with(&mut directs, user, thread).await? {
            Dms::Usable(room) => Ok(room),
            Dms::Refused(why) => Err(why),
            Dms::None => self.open_room_with(&mut directs, user).await,
        }
    }

    /// A DM without encryption, for a `user` who has just asked for one, and so is invited whatever became of others.
    pub(super) async fn plain_room_with(&self, user: &UserId) -> Result<OwnedRoomId, SendError> {
        let mut directs = self.directs.lock().await;
        match self.dms_with(&mut directs, user, None).await? {
            Dms::Usable(room) => Ok(room),
            Dms::Refused(_) | Dms::None => self.open_room_with(&mut directs, user).await,
        }
    }

    /// Of those without encryption, the one that was used last, and by choice one that has the `thread`.
    async fn dms_with(
        &self,
        directs: &mut Directs,
        user: &UserId,
        thread: Option<&str>,
    ) -> Result<Dms, SendError> {
        self.read_directs(directs).await?;
        let listed = directs
            .rooms
            .get(user.as_str())
            .cloned()
            .unwrap_or_default();
        let (mut threadless, mut refusal) = (None, None);
        for room in listed.iter().rev().flat_map(RoomId::parse) {
            let (room, is_dead) = match self.follow_upgrades(&room).await {
                Err(SendError::Permanent(_)) => (room, true),
                now => (now?, false),
            };
            match self.company(&room, user).await? {
                Company::TheUser if !is_dead => {}
                Company::TheUser | Company::Others => continue,
                Company::Nobody => {
                    refusal = Some(SendError::Permanent(format!(
                        "the DM with {user} was closed; they have to start a new one with the bot"
                    )));
                    continue;
                }
            }
            if self.is_encrypted(&room).await? {
                if self.creation(&room).await?[OPENED_BY_US] == true {
                    refusal = Some(encrypted());
                }
                continue;
            }
            if !listed.iter().any(|id| id == room.as_str()) {
                self.list(directs, user, &room).await?;
            }
            match thread.filter(|_| listed.len() > 1) {
                Some(root) if self.event(&room, root).await?.is_none() => {
                    threadless = threadless.or(Some(room))
                }
                _ => return Ok(Dms::Usable(room)),
            }
        }
        Ok(threadless
            .map(Dms::Usable)
            .or(refusal.map(Dms::Refused))
            .unwrap_or(Dms::None))
    }

    async fn open_room_with(
        &self,
        directs: &mut Directs,
        user: &UserId,
    ) -> Result<OwnedRoomId, SendError> {
        // A server invites a user that it does not have, and keeps a room whose invitation it could not send.
        let unknown = || {
            SendError::Permanent(format!(
                "the server shows no user {user}; check the id, or have them start a DM with the bot"
            ))
        };
        match self
            .look_up(get_profile::v3::Request::new(user.into()))
            .await
        {
            Ok(None) => return Err(unknown()),
            // Synapse's way to say the same.
            Err(SendError::Permanent(why)) if why.contains("No row found") => return Err(unknown()),
            // It keeps profiles from strangers.
            Err(SendError::Permanent(why)) if !why.contains("Federation") => {}
            found => drop(found?),
        }
        let mut request = create_room::v3::Request::new();
        (request.invite, request.is_direct) = (vec![user.into()], true);
        request.preset = Some(create_room::v3::RoomPreset::TrustedPrivateChat);
        request.creation_content = Some(raw(&json!({ OPENED_BY_US: true }))?);
        let created = self.call(request).await?;
        let room = RoomId::parse(field(&created, "room_id")?).map_err(|_| not_matrix())?;
        self.list(directs, user, &room).await?;
        // A server can be set to encrypt every new room.
        self.require_plain(&room).await.map(|()| room)
    }

    async fn company(&self, room: &RoomId, user: &UserId) -> Result<Company, SendError> {
        let me = self.me().await?;
        let members = match self
            .call(get_member_events::v3::Request::new(room.into()))
            .await
        {
            // The bot is not in it.
            Err(SendError::Permanent(_)) => return Ok(Company::Nobody),
            members => members?,
        };
        let present: Vec<_> = (members["chunk"].as_array().ok_or_else(not_matrix)?.iter())
            .filter(|member| {
                matches!(
                    member["content"]["membership"].as_str(),
                    Some("join" | "invite")
                )
            })
            .map(|member| member["state_key"].as_str().unwrap_or_default())
            .collect();
        let pair = [me.as_str(), user.as_str()];
        Ok(if present.iter().any(|id| !pair.contains(id)) {
            Company::Others
        } else if pair.iter().all(|id| present.contains(id)) {
            Company::TheUser
        } else {
            Company::Nobody
        })
    }

    async fn read_directs(&self, directs: &mut Directs) -> Result<(), SendError> {
        let request = get_global_account_data::v3::Request::new(
            self.me().await?.clone(),
            GlobalAccountDataEventType::Direct,
        );
        let stored = self.look_up(request).await?.unwrap_or_default();
        let entries = stored.as_object().into_iter().flatten();
        directs.rooms = entries
            .filter_map(|(user, rooms)| Some((user.clone(), Vec::deserialize(rooms).ok()?)))
            .collect();
        directs.read_at = Some(Instant::now());
        Ok(())
    }

    async fn list(
        &self,
        directs: &mut Directs,
        user: &UserId,
        room: &RoomId,
    ) -> Result<(), SendError> {
        self.read_directs(directs).await?;
        let rooms = directs.rooms.entry(user.to_string()).or_default();
        rooms.retain(|id| id != room.as_str());
        rooms.push(room.to_string());
        let (me, list) = (self.me().await?.clone(), raw(&json!(directs.rooms))?);
        let request = set_global_account_data::v3::Request::new_raw(
            me,
            GlobalAccountDataEventType::Direct,
            list,
        );
        self.call(request).await.map(drop)
    }
}

/// Rooms could name one another in a ring.
const MAX_UPGRADES: usize = 16;

fn room_at(id: &Value) -> Option<OwnedRoomId> {
    RoomId::parse(id.as_str()?).ok()
}

impl Matrix {
    /// The room that `room` now is: an upgrade closes a room with a tombstone, and goes on under a new id.
    /// The bot joins any that has replaced it.
    pub(super) async fn follow_upgrades(&self, room: &RoomId) -> Result<OwnedRoomId, SendError> {
        let mut room = room.to_owned();
        for _ in 0..MAX_UPGRADES {
            let Some(next) = self.successor(&room).await? else {
                break;
            };
            let refused =
                |remedy| SendError::Permanent(format!("the room was replaced by {next}; {remedy}"));
            match self
                .call(join_room_by_id::v3::Request::new(next.clone()))
                .await
            {
                Err(SendError::Permanent(_)) => return Err(refused("invite the bot there")),
                joined => joined.map_err(call::before_posting)?,
            };
            // A tombstone can name any room, and would then join two rooms' tasks.
            if self.claimed_predecessor(&next).await?.as_ref() != Some(&room) {
                return Err(refused(
                    "that is no upgrade of it, so send there by its own id",
                ));
            }
            room = next;
        }
        Ok(room)
    }

    /// The room that was upgraded to `room`, if the bot can see that both say so.
    pub(super) async fn predecessor(
        &self,
        room: &RoomId,
    ) -> Result<Option<OwnedRoomId>, SendError> {
        let Some(former) = self.claimed_predecessor(room).await? else {
            return Ok(None);
        };
        match self.successor(&former).await {
            Err(SendError::Permanent(_)) => Ok(None),
            next => Ok((next?.as_deref() == Some(room)).then_some(former)),
        }
    }

    pub(super) async fn claimed_predecessor(
        &self,
        room: &RoomId,
    ) -> Result<Option<OwnedRoomId>, SendError> {
        Ok(room_at(
            &self.creation(room).await?["predecessor"]["room_id"],
        ))
    }

    /// What the room was created with, which never changes.
    pub(super) async fn creation(&self, room: &RoomId) -> Result<Value, SendError> {
        if let Some(known) = lock(&self.creations).get(room) {
            return Ok(known.clone());
        }
        let content = self
            .state(room, StateEventType::RoomCreate)
            .await?
            .unwrap_or_default();
        lock(&self.creations).insert(room.into(), content.clone());
        Ok(content)
    }

    async fn successor(&self, room: &RoomId) -> Result<Option<OwnedRoomId>, SendError> {
        let tombstone = self.state(room, StateEventType::RoomTombstone).await?;
        Ok(tombstone.and_then(|it| room_at(&it["replacement_room"])))
    }
}
