//! Time, injected so that every rule can be tested without waiting.

use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// A moment, in milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Timestamp(i64);

impl Timestamp {
    /// The moment this many milliseconds after the epoch.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the epoch.
    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// Whole seconds since the epoch.
    pub const fn as_seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }

    /// The time since `earlier`; zero if the clock has stepped back past it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    /// The date and time in this machine's zone, like `2026-12-25 19:16 UTC+01:00`.
    pub fn local(self) -> String {
        self.written("%Y-%m-%d %H:%M UTC%:z", TimeZone::system())
            .replace("+00:00", "")
    }

    pub(crate) fn written(self, format: &str, zone: TimeZone) -> String {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(moment) => moment.to_zoned_datetime(zone).strftime(format).to_string(),
            Err(_) => format!("{} ms", self.0),
        }
    }
}

pub(crate) fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

/// A source of time.
pub trait Clock: Send + Sync {
    /// The wall clock, which can jump.
    fn now(&self) -> Timestamp;

    /// How long the machine has been awake, the same in every process. It disagrees with [`Clock::now`] about
    /// elapsed time exactly when the wall clock jumped or the machine slept.
    fn awake(&self) -> Duration;
}

/// The machine's own clocks.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    #[cfg(not(target_os = "macos"))]
    fn awake(&self) -> Duration {
        use rustix::time::{ClockId, clock_gettime};
        Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default()
    }

    /// The monotonic clock of a Mac goes on while it sleeps.
    #[cfg(target_os = "macos")]
    fn awake(&self) -> Duration {
        let clock = nix::time::ClockId::from_raw(nix::libc::CLOCK_UPTIME_RAW);
        clock.now().map(Duration::from).unwrap_or_default()
    }
}

/// A clock that moves only when told to, for tests.
#[derive(Debug)]
pub struct ManualClock {
    now: AtomicI64,
    awake: AtomicI64,
}

impl ManualClock {
    /// A clock stopped at `now`.
    pub fn new(now: Timestamp) -> Self {
        Self {
            now: now.0.into(),
            awake: 0.into(),
        }
    }

    /// Lets time pass with the machine awake.
    pub fn advance(&self, by: Duration) {
        self.now.fetch_add(millis(by), Ordering::SeqCst);
        self.awake.fetch_add(millis(by), Ordering::SeqCst);
    }

    /// Moves the wall clock alone, as a suspend or a clock step does.
    pub fn jump_to(&self, now: Timestamp) {
        self.now.store(now.0, Ordering::SeqCst);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        Timestamp(self.now.load(Ordering::SeqCst))
    }

    fn awake(&self) -> Duration {
        Duration::from_millis(self.awake.load(Ordering::SeqCst).unsigned_abs())
    }
}
