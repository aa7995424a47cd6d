//! How long a sign of life counts, for the tasks that one of our own processes keeps alive.

use std::time::Duration;

use super::app::App;

/// A busy machine can hold a renewal up for seconds.
const SHORTEST: Duration = Duration::from_secs(10);
const LONGEST: Duration = Duration::from_secs(60);
const RENEWALS_PER_LEASE: u32 = 3;

#[derive(Clone, Copy)]
pub struct Lease(Duration);

impl Lease {
    /// The grace only starts when a lease has run out, so a short grace gets a short lease. A remote ledger's grace
    /// is not known here.
    pub fn of(app: &App) -> Self {
        if app.is_remote() {
            Self(LONGEST)
        } else {
            Self(app.config.settings.lost_grace.clamp(SHORTEST, LONGEST))
        }
    }

    pub fn millis(self) -> u64 {
        self.0.as_millis().try_into().unwrap_or(u64::MAX)
    }

    pub fn renewal_interval(self) -> Duration {
        self.0 / RENEWALS_PER_LEASE
    }
}
