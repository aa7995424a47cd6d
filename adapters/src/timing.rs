use std::time::Duration;

use taskbell_core::base::back_off;

/// How patient an adapter is. The defaults suit the real platforms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// How long the platform may take to answer a call or a heartbeat: 15 s.
    pub call: Duration,
    /// How often an idle link is checked, by a new poll or a heartbeat: 25 s.
    pub heartbeat: Duration,
    /// The pause after a first failure, which doubles with each further one: 0.5 s.
    pub first_retry: Duration,
    /// The longest such pause: 60 s. A refused token is tried five times less often.
    pub longest_retry: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            call: Duration::from_secs(15),
            heartbeat: Duration::from_secs(25),
            first_retry: Duration::from_millis(500),
            longest_retry: Duration::from_secs(60),
        }
    }
}

impl Timing {
    /// The pause after a failure that followed `earlier` others.
    pub(crate) fn back_off(&self, earlier: u32) -> Duration {
        back_off(
            self.first_retry,
            self.longest_retry,
            earlier.saturating_add(1),
        )
    }
}
