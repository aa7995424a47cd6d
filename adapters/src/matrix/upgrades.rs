//! A room that is upgraded is closed with a tombstone, and goes on under a new id.

use ruma::api::client::membership::join_room_by_id;
use ruma::events::StateEventType;
use ruma::{OwnedRoomId, RoomId};
use serde_json::Value;
use taskbell_core::channel::SendError;

use super::Matrix;
use crate::net::{failure, lock};

/// Rooms could name one another in a ring.
const MAX_UPGRADES: usize = 16;

fn room_at(id: &Value) -> Option<OwnedRoomId> {
    RoomId::parse(id.as_str()?).ok()
}

impl Matrix {
    /// The room that `room` now is. The bot joins any that has replaced it.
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
                joined => joined.map_err(failure::before_posting)?,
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
