//! What is expected of a job, and when its runs are due.

mod cron;
mod quiet;
mod zone;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Deserializer, Serialize};

use self::cron::Cron;
use crate::base::{AccountId, Error, Result, Timestamp, TokenName, check_size, parse_duration};
use crate::limits;
use crate::route::{Origin, Target};
use crate::text::{self, quoted};

pub use self::quiet::QuietHours;
pub use self::zone::Zone;

/// What is expected of a job. Every part is optional.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Expectation {
    /// When it runs: a cron line, or a period such as `1h`. Several are given as a list, or joined by `;`.
    #[serde(default, deserialize_with = "Schedules::read")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Schedules>))]
    pub expect: Option<String>,
    /// The zone of the cron line, like `Europe/Warsaw`; by default that of the ledger's machine.
    pub timezone: Option<String>,
    /// How long after its time a run may begin; 5 minutes unless given.
    pub grace_ms: Option<u64>,
    /// Where it reports; by default where its last run did, and else `default_to`.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub to: Option<Target>,
    /// The bot account for `to`.
    pub account_id: Option<AccountId>,
    /// How many runs in a row must fail before anyone is told.
    pub alert_after: Option<u32>,
    /// How often it is said again that it is late or failing.
    pub remind_ms: Option<u64>,
    /// How long after a start ping its end must come.
    pub timeout_ms: Option<u64>,
    /// The uuid that its pings name it by.
    pub uuid: Option<String>,
    /// The workers' and agents' tokens whose runs count for it, besides the one that made it.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<String>>))]
    pub workers: Option<Vec<TokenName>>,
}

const DEFAULT_GRACE: Duration = Duration::from_mins(5);

impl Expectation {
    /// This, with `other`'s parts for those that it lacks. A zone goes with its schedule, and an account with its chat.
    pub(crate) fn or(self, other: Self) -> Self {
        let (expect, timezone) = match self.expect {
            Some(expect) => (Some(expect), self.timezone),
            None => (other.expect, self.timezone.or(other.timezone)),
        };
        let (to, account_id) = match self.to {
            Some(to) => (Some(to), self.account_id),
            None => (other.to, other.account_id),
        };
        Self {
            expect,
            timezone,
            to,
            account_id,
            grace_ms: self.grace_ms.or(other.grace_ms),
            alert_after: self.alert_after.or(other.alert_after),
            remind_ms: self.remind_ms.or(other.remind_ms),
            timeout_ms: self.timeout_ms.or(other.timeout_ms),
            uuid: self.uuid.or(other.uuid),
            workers: self.workers.or(other.workers),
        }
    }

    pub(crate) fn schedule(&self) -> Option<Schedule> {
        Schedule::new(self.expect.as_deref()?, self.timezone.as_deref()).ok()
    }

    pub(crate) fn grace(&self) -> Duration {
        self.grace_ms.map_or(DEFAULT_GRACE, Duration::from_millis)
    }

    pub(crate) fn route(&self) -> Option<Origin> {
        Some(Origin::new(self.to.as_ref()?, self.account_id.clone()))
    }
}

impl Expectation {
    /// Says why it makes no sense, if it does not.
    pub fn check(&self) -> Result<()> {
        let invalid = |message: &str| Err(Error::Invalid(message.into()));
        Schedule::new(
            self.expect.as_deref().unwrap_or("1d"),
            self.timezone.as_deref(),
        )?;
        if self.remind_ms.is_some_and(|every| every < 1000) || self.timeout_ms == Some(0) {
            return invalid("a reminder needs a second or more, and a timeout more than zero");
        }
        if self.account_id.is_some() && self.to.is_none() {
            return invalid("an account goes with a chat; give `to` as well");
        }
        if self.alert_after == Some(0) {
            return invalid("alert_after counts failures in a row; give 1 or more");
        }
        match self
            .uuid
            .as_deref()
            .map(str::parse::<uuid::fmt::Hyphenated>)
        {
            Some(Err(_)) => {
                invalid("that is not a uuid; copy the last part of the job's ping address")
            }
            _ => Ok(()),
        }
    }
}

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
        if expect.contains(['*', '@']) || expect.split_whitespace().count() >= 5 {
            return Cron::parse(&expect)
                .map(Self::Cron)
                .map_err(|why| refused(&why));
        }
        match parse_duration(&expect) {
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
                let after = after.on_calendar()?;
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
        check_size("schedule", expect, limits::NAME)?;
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
