//! The session queue: durable events that wake an agent until it acknowledges them.

mod events;
mod presence;
mod read;
mod wake;

pub use events::{Event, EventKind};
pub(crate) use events::{queue, report_failure, withdraw, withdraw_all};
pub(crate) use presence::Presence;
pub(crate) use wake::end_wakes;
pub use wake::{Answer, InboxHandler, Waker};
