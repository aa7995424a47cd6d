//! The outbox: a row for each notice owed, written with the change that owes it, and kept until it is confirmed.
//!
//! A row is `announce`d, routed by `plan`, frozen and handed out by `claim`, sent by the [`Sender`], and `settle`d.

pub(crate) mod announce;
pub(crate) mod card;
mod claim;
mod delivery;
pub(crate) mod drain;
mod held;
mod pacing;
mod plan;
mod sender;
mod settle;
pub(crate) mod unreadable;

pub use delivery::{Delivery, Kind, State};
pub(crate) use delivery::{Hold, refresh_status, status_while_active};
pub use held::{Redirect, Selection};
pub use sender::Sender;
