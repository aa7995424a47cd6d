mod api;
mod contract;
mod daemon;
mod description;
mod events;
mod home;
mod model;
mod process;
mod schema;

use std::time::{Duration, Instant};

pub use api::{Answer, Api};
pub(crate) use contract::on_every_platform;
pub use daemon::Daemon;
pub use description::{Description, Exchange, send_checked};
pub use events::Events;
pub use home::{Home, Ran, account, fed};
pub use model::{Model, Script, ToolCall};
pub use process::{is_running, state_of};

/// Generous, because it is only ever reached by a test that fails.
const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `probe` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(40));
    }
}
