//! Where a result goes: conversations, sessions, and the rules that join them.

pub(crate) mod aliases;
pub(crate) mod audience;
mod origin;
mod session_key;
pub(crate) mod sessions;
mod target;

pub use origin::{Origin, ThreadId};
pub(crate) use session_key::empty_when_none;
pub use session_key::{ChatKind, DmScope, SessionKey};
pub use sessions::{LastRoute, Session};
pub use target::{Account, Platform, Target};
