//! Time, injected so that every rule can be tested without waiting.

use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Error, Result};
use crate::{phrase, text};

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
        self.written("%Y-%m-%d %H:%M UTC%:z", local_rules())
            .replace("+00:00", "")
    }

    /// Like `2026-12-25T18:16:00.000Z`.
    pub fn iso_8601(self) -> String {
        self.written("%Y-%m-%dT%H:%M:%S%.3fZ", TimeZone::UTC)
    }

    /// `None` if it is past the years that a calendar has.
    pub(crate) fn on_calendar(self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_millisecond(self.0).ok()
    }

    pub(crate) fn written(self, format: &str, zone: TimeZone) -> String {
        match self.on_calendar() {
            Some(moment) => moment.to_zoned_datetime(zone).strftime(format).to_string(),
            None => format!("{} ms", self.0),
        }
    }
}

/// This machine's zone, without its name. To find that, jiff lists every zone, which is a third of a short command's work.
fn local_rules() -> TimeZone {
    let file = std::fs::read("/etc/localtime")
        .ok()
        .filter(|_| std::env::var_os("TZ").is_none());
    (file.and_then(|rules| TimeZone::tzif("local", &rules).ok())).unwrap_or_else(TimeZone::system)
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

/// A duration of at least a millisecond, like `90s`, `5m` or `1h 30m`. A unit may be in either case, except that a
/// lone `M` is refused: it is minutes to most people and months to some programs.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let bare = text::bare(text);
    let duration = humantime::parse_duration(&bare.to_lowercase())
        .ok()
        .filter(|duration| duration.as_millis() > 0)
        .ok_or_else(|| Error::invalid(phrase!("stored-no-duration", text = text::quoted(text))))?;
    if bare
        .split(|c: char| !c.is_alphabetic())
        .any(|unit| unit == "M")
    {
        return Err(Error::invalid(phrase!(
            "stored-ambiguous-duration",
            text = text::quoted(text)
        )));
    }
    Ok(duration)
}

/// The pause after `failures` in a row: `first`, doubling up to `longest`, less up to a quarter so that those who
/// failed together do not try again in step.
pub fn back_off(first: Duration, longest: Duration, failures: u32) -> Duration {
    let full = first
        .saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)))
        .min(longest);
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
        .max(first.min(longest))
}

/// When a backing was first seen gone, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct GoneSince {
    pub wall: Timestamp,
    pub awake_millis: i64,
}

/// If the wall clock and the time awake disagree by more than this, the machine slept or its clock was set.
const MAX_DRIFT: Duration = Duration::from_secs(5);

/// The present, on both clocks.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub wall: Timestamp,
    pub awake: Duration,
}

impl Moment {
    pub fn mark(self) -> GoneSince {
        GoneSince {
            wall: self.wall,
            awake_millis: millis(self.awake),
        }
    }

    /// The time since `mark`, unless the clock has jumped meanwhile.
    pub fn steadily_since(self, mark: GoneSince) -> Option<Duration> {
        let on_the_wall = self.wall.as_millis().saturating_sub(mark.wall.as_millis());
        let awake = millis(self.awake).saturating_sub(mark.awake_millis);
        (Duration::from_millis(on_the_wall.abs_diff(awake)) <= MAX_DRIFT)
            .then(|| self.wall.since(mark.wall))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_means_the_same_however_it_is_typed() {
        for text in [
            "90m",
            "90 min",
            "90 Minutes",
            "90MIN",
            "1.5h",
            "1H 30m",
            "5400S",
            "90\u{a0}m",
            "\u{200b}90m\r",
            "\"90m\"",
            "“90m”",
        ] {
            assert_eq!(parse_duration(text).unwrap().as_secs(), 5400, "{text}");
        }
    }

    #[test]
    fn what_has_two_meanings_or_none_is_refused() {
        for (texts, cause) in [
            (&["30M", "30 M", "1H30M", "1M 2d", "'30M'"][..], "ambiguous"),
            (
                &["30", "1h30", "1,5h", "1:30", "-5m", "0s", "M", ""],
                "not a",
            ),
        ] {
            for text in texts {
                let refusal = parse_duration(text).unwrap_err().to_string();
                assert!(refusal.contains(cause), "{refusal}");
            }
        }
    }

    #[test]
    fn back_off_grows_from_a_second_to_a_minute() {
        let after = |failures| back_off(Duration::from_secs(1), Duration::from_mins(1), failures);
        assert_eq!(after(1), Duration::from_secs(1));
        assert!((6..=8).contains(&after(4).as_secs()));
        assert!((45..=60).contains(&after(u32::MAX).as_secs()));
    }
}
