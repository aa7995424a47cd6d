//! When a job's runs are due.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Deserializer};

use super::clock::Timestamp;
use super::cron::Cron;
use super::duration::parse_duration;
use super::error::{Error, Result};
use super::limits;
use super::text::{self, quoted};

const LONGEST_PERIOD: Duration = Duration::from_hours(3660 * 24);

/// Cron lines in a time zone, or periods. A run is due whenever one of them says so.
#[derive(Clone, Debug)]
pub struct Schedule {
    rhythms: Vec<Rhythm>,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Rhythm {
    Cron(Cron),
    Period(Duration),
}

/// One schedule, or a list of them.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(untagged, expecting = "expect takes a schedule, or a list of them")]
pub enum Schedules {
    /// One, or several that are joined already.
    One(String),
    /// Several.
    Many(Vec<String>),
}

impl Schedules {
    /// Reads either form as one text.
    pub fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
        Ok(Option::deserialize(from)?.map(|given| match given {
            Self::One(line) => line,
            Self::Many(lines) => Schedule::joined(lines),
        }))
    }
}

impl Rhythm {
    fn parse(expect: &str) -> Result<Self> {
        let expect = text::bare(expect);
        let refused =
            |why: &str| Error::invalid(format!("{} is not a schedule: {why}", quoted(&expect)));
        let is_cron = expect.contains(['*', '@']) || expect.split_whitespace().count() >= 5;
        match parse_duration(&expect) {
            _ if is_cron => Cron::parse(&expect)
                .map(Self::Cron)
                .map_err(|why| refused(&why)),
            Ok(period) if period > LONGEST_PERIOD => {
                Err(refused("a period may be ten years at most"))
            }
            Ok(period) if period.as_secs() > 0 => Ok(Self::Period(period)),
            Err(ambiguous) if parse_duration(&expect.to_lowercase()).is_ok() => Err(ambiguous),
            _ => Err(refused(
                "write a cron line like \"0 3 * * *\", or a period like 30m or 1d",
            )),
        }
    }

    fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Period(period) => Some(after + *period),
            Self::Cron(cron) => {
                let after = jiff::Timestamp::from_millisecond(after.as_millis()).ok()?;
                Some(Timestamp::from_millis(
                    cron.next_after(after, zone)?.as_millisecond(),
                ))
            }
        }
    }
}

impl Schedule {
    /// `expect` is like `0 3 * * *`, `@daily` or `1h`, or several of those [joined](Self::joined). `timezone` is like
    /// `Europe/Warsaw` or `+02:00`, and by default this machine's.
    pub fn new(expect: &str, timezone: Option<&str>) -> Result<Self> {
        limits::check("schedule", expect, limits::NAME)?;
        let rhythms = Result::from_iter(Self::lines(&text::bare(expect)).map(Rhythm::parse))?;
        let zone = timezone.map_or_else(|| Ok(TimeZone::system()), zone_named)?;
        Ok(Self { rhythms, zone })
    }

    /// Several schedules as one, which is the same in whatever order they are given.
    pub fn joined(lines: impl IntoIterator<Item = String>) -> String {
        let bare = lines.into_iter().map(|line| text::bare(&line));
        Vec::from_iter(BTreeSet::from_iter(bare)).join("; ")
    }

    pub(crate) fn lines(expect: &str) -> impl Iterator<Item = &str> {
        expect.split(';').map(str::trim)
    }

    /// This machine's zone, as another machine could be told it: by name, or failing that by its present offset.
    pub fn local_zone() -> String {
        name_of(&TimeZone::system())
    }

    /// The first time that a run is due after one at `after`.
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let rhythms = self.rhythms.iter();
        rhythms
            .filter_map(|it| it.next_after(after, &self.zone))
            .min()
    }

    pub(crate) fn period(&self) -> Option<Duration> {
        match self.rhythms[..] {
            [Rhythm::Period(period)] => Some(period),
            _ => None,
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
