//! The clock on a reader's wall.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{name_of, zone_named};
use crate::base::{Error, Result, Timestamp};
use crate::text::{self, quoted};

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The seconds that may lie between two round times.
const STEPS: [i64; 18] = [
    1,
    5,
    15,
    30,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    15 * MINUTE,
    30 * MINUTE,
    HOUR,
    2 * HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
    2 * DAY,
    7 * DAY,
];

/// A time zone, named like `Europe/Warsaw` or `+01:00`.
#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl Zone {
    /// This machine's.
    pub fn local() -> Self {
        Self(TimeZone::system())
    }

    /// `at` on its clock, in a `format` of `strftime`.
    pub fn write(&self, at: Timestamp, format: &str) -> String {
        at.written(format, self.0.clone())
    }

    /// Like `14:02`, with as much of the date as differs from that of `beside`.
    pub fn write_beside(&self, at: Timestamp, beside: Timestamp) -> String {
        let dates = [at, beside].map(|at| Some(self.0.to_datetime(at.on_calendar()?).date()));
        let format = match dates {
            [one, other] if one == other => "%H:%M",
            [Some(one), Some(other)] if one.year() == other.year() => "%a %-d %b %H:%M",
            _ => "%-d %b %Y %H:%M",
        };
        self.write(at, format)
    }

    /// The moment that is written like `2026-12-25 19:16`. It is on this zone's clock unless it has an offset.
    pub fn read(&self, written: &str) -> Result<Timestamp> {
        let bare = text::bare(written);
        let moment = (bare.parse::<jiff::Timestamp>())
            .or_else(|_| self.0.to_timestamp(bare.parse::<DateTime>()?))
            .map_err(|_| {
                Error::invalid(format!(
                    "{} is not a date and time; write one like 2026-12-25 19:16",
                    quoted(written)
                ))
            })?;
        Ok(Timestamp::from_millis(moment.as_millisecond()))
    }

    /// Up to `most` evenly spaced moments from `start` to `end` at which its clock shows a round time, and the time
    /// between two of them.
    pub fn round_times(
        &self,
        start: Timestamp,
        end: Timestamp,
        most: u8,
    ) -> (Vec<Timestamp>, Duration) {
        let least = (end.as_seconds() - start.as_seconds()) / i64::from(most) + 1;
        let step =
            (STEPS.into_iter().find(|step| *step >= least)).unwrap_or((least / DAY + 1) * DAY);
        // Seconds on the wall clock, which are counted as if it were that of UTC.
        let on_the_wall = |at: Timestamp| {
            let moment = jiff::Timestamp::from_second(at.as_seconds()).ok()?;
            Some(at.as_seconds() + i64::from(self.0.to_offset(moment).seconds()))
        };
        let moment_of = |wall: i64| {
            let shown = TimeZone::UTC.to_datetime(jiff::Timestamp::from_second(wall).ok()?);
            let moment = self.0.to_timestamp(shown).ok()?;
            Some(Timestamp::from_millis(moment.as_millisecond()))
        };
        let first = on_the_wall(start).unwrap_or_default().div_euclid(step);
        let mut times = Vec::from_iter(
            (first..=first + i64::from(most))
                .filter_map(|nth| moment_of(nth * step))
                .filter(|at| (start..=end).contains(at)),
        );
        // An hour that the clocks skip is the one after it.
        times.sort();
        times.dedup();
        (times, Duration::from_secs(step.unsigned_abs()))
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        zone_named(name).map(Self)
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name_of(&self.0))
    }
}
