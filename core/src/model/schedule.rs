//! When a job's runs are due.

use std::time::Duration;

use jiff::tz::{Offset, TimeZone};

use super::clock::Timestamp;
use super::cron::Cron;
use super::duration::parse_duration;
use super::error::{Error, Result};
use super::limits;
use super::text::{self, quoted};

const LONGEST_PERIOD: Duration = Duration::from_hours(3660 * 24);

/// A cron line in a time zone, or a period.
#[derive(Clone, Debug)]
pub struct Schedule {
    rhythm: Rhythm,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Rhythm {
    Cron(Cron),
    Period(Duration),
}

impl Schedule {
    /// `expect` is like `0 3 * * *`, `@daily` or `1h`. `timezone` is like `Europe/Warsaw` or `+02:00`, and by default
    /// this machine's.
    pub fn new(expect: &str, timezone: Option<&str>) -> Result<Self> {
        limits::check("schedule", expect, limits::NAME)?;
        let expect = text::bare(expect);
        let refused =
            |why: &str| Error::invalid(format!("{} is not a schedule: {why}", quoted(&expect)));
        let is_cron = expect.contains(['*', '@']) || expect.split_whitespace().count() >= 5;
        let rhythm = match parse_duration(&expect) {
            _ if is_cron => Rhythm::Cron(Cron::parse(&expect).map_err(|why| refused(&why))?),
            Ok(period) if period > LONGEST_PERIOD => {
                return Err(refused("a period may be ten years at most"));
            }
            Ok(period) if period.as_secs() > 0 => Rhythm::Period(period),
            _ => {
                return Err(refused(
                    "write a cron line like \"0 3 * * *\", or a period like 30m or 1d",
                ));
            }
        };
        let zone = timezone.map_or_else(|| Ok(TimeZone::system()), zone_named)?;
        Ok(Self { rhythm, zone })
    }

    /// This machine's zone, as another machine could be told it: by name, or failing that by its present offset.
    pub fn local_zone() -> String {
        name_of(&TimeZone::system())
    }

    /// The first time that a run is due after one at `after`.
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        match &self.rhythm {
            Rhythm::Period(period) => Some(after + *period),
            Rhythm::Cron(cron) => {
                let next = cron.next_after(
                    jiff::Timestamp::from_millisecond(after.as_millis()).ok()?,
                    &self.zone,
                );
                Some(Timestamp::from_millis(next?.as_millisecond()))
            }
        }
    }

    pub(crate) fn period(&self) -> Option<Duration> {
        match self.rhythm {
            Rhythm::Period(period) => Some(period),
            Rhythm::Cron(_) => None,
        }
    }

    pub(crate) fn zone_name(&self) -> String {
        name_of(&self.zone)
    }

    /// `at` on the wall clock of its zone.
    pub(crate) fn wall_clock(&self, at: Timestamp) -> String {
        at.written("%Y-%m-%d %H:%M", self.zone.clone())
    }
}

fn zone_named(name: &str) -> Result<TimeZone> {
    let offset = || {
        jiff::fmt::strtime::parse("%:z", name)
            .ok()?
            .offset()
            .map(Offset::to_time_zone)
    };
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    zone.or_else(offset).ok_or_else(|| {
        Error::invalid(format!(
            "{} is not a time zone; write one like Europe/Warsaw or UTC",
            quoted(name)
        ))
    })
}

fn name_of(zone: &TimeZone) -> String {
    let now = jiff::Timestamp::now().to_zoned_datetime(zone.clone());
    match zone.iana_name() {
        Some(name) => name.into(),
        None if now.offset().is_zero() => "UTC".into(),
        None => now.strftime("%:z").to_string(),
    }
}
