//! Tasks: the record, and everything that creates, changes or finds one.

mod cancel;
mod create;
mod list;
pub(crate) mod lookup;
mod record;
mod request;
pub(crate) mod signals;
mod states;
pub(crate) mod summary;
pub(crate) mod tree;

pub use cancel::{Cancellation, StoppedTask};
pub use create::Created;
pub use list::{Cursor, Filter, Page, StatusFilter};
pub use lookup::{Lookup, Scope, TaskDetail};
pub(crate) use record::{Backing, GoneSince};
pub use record::{LateResult, Task};
pub use request::{Finish, NewTask};
pub use states::{
    DeliveryStatus, Ending, NotifyPolicy, Outcome, RuntimeKind, ScopeKind, Status, Via,
};
pub use summary::Summary;
