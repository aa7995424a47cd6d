//! A crontab line's five fields, read as Debian's cron reads them.

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

/// Within this many days, every date has fallen on every day of the week.
const HORIZON: usize = 50 * 366;
/// No clock is changed by more.
const CLOCK_CHANGE: SignedDuration = SignedDuration::from_hours(3);

struct Field {
    name: &'static str,
    first: u8,
    last: u8,
    /// The names of its values, from the first.
    words: &'static str,
}

#[rustfmt::skip]
const FIELDS: [Field; 5] = [
    Field { name: "minute", first: 0, last: 59, words: "" },
    Field { name: "hour", first: 0, last: 23, words: "" },
    Field { name: "day of the month", first: 1, last: 31, words: "" },
    Field { name: "month", first: 1, last: 12, words: "jan feb mar apr may jun jul aug sep oct nov dec" },
    Field { name: "day of the week", first: 0, last: 7, words: "sun mon tue wed thu fri sat" },
];

/// A set of small numbers.
#[derive(Clone, Copy, Debug)]
struct Set(u64);

impl Set {
    fn has(self, number: i8) -> bool {
        self.0 >> number & 1 == 1
    }

    fn numbers(self) -> impl Iterator<Item = i8> {
        (0..60).filter(move |&number| self.has(number))
    }
}

impl Field {
    fn parse(&self, text: &str) -> Result<Set, String> {
        let Self {
            name, first, last, ..
        } = self;
        let set = text
            .split(',')
            .try_fold(0, |set, item| Some(set | self.item(item)?));
        set.map(Set).ok_or_else(|| {
            format!(
                "its {name} takes {first} to {last}, as numbers, ranges, lists or steps like */5"
            )
        })
    }

    fn item(&self, item: &str) -> Option<u64> {
        let (range, step) = item.split_once('/').unzip();
        let (from, to) = match range.unwrap_or(item) {
            "*" => (self.first, self.last),
            range if let Some((from, to)) = range.split_once('-') => {
                (self.value(from)?, self.value(to)?)
            }
            from if step.is_some() => (self.value(from)?, self.last),
            only => (self.value(only)?, self.value(only)?),
        };
        let step = step
            .map_or(Ok(1), str::parse)
            .ok()
            .filter(|&step| step > 0 && from <= to)?;
        Some(
            (from..=to)
                .step_by(step)
                .fold(0, |set, number| set | 1 << number),
        )
    }

    fn value(&self, text: &str) -> Option<u8> {
        let mut named = self.words.split_whitespace().zip(self.first..);
        let named =
            named.find_map(|(word, number)| word.eq_ignore_ascii_case(text).then_some(number));
        named
            .or(text.parse().ok())
            .filter(|number| (self.first..=self.last).contains(number))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Cron {
    minutes: Set,
    hours: Set,
    days: Set,
    months: Set,
    weekdays: Set,
    /// Either kind of day will do, unless one of the two fields starts with a star.
    takes_either_day: bool,
    /// With no star before its minute or hour, it runs once however the clock is changed.
    has_fixed_times: bool,
}

impl Cron {
    /// The error says why, of "it".
    pub fn parse(line: &str) -> Result<Self, String> {
        let line = match line {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@reboot" => return Err("it has no times".into()),
            line => line,
        };
        let fields: Vec<_> = line.split_whitespace().collect();
        let &[minute, hour, day, month, weekday] = &fields[..] else {
            return Err(format!(
                "a cron line has 5 fields, and it has {}",
                fields.len()
            ));
        };
        let Set(weekdays) = FIELDS[4].parse(weekday)?;
        let cron = Self {
            minutes: FIELDS[0].parse(minute)?,
            hours: FIELDS[1].parse(hour)?,
            days: FIELDS[2].parse(day)?,
            months: FIELDS[3].parse(month)?,
            // Sunday is both 0 and 7.
            weekdays: Set(weekdays | weekdays >> 7),
            takes_either_day: !day.starts_with('*') && !weekday.starts_with('*'),
            has_fixed_times: !minute.starts_with('*') && !hour.starts_with('*'),
        };
        let fires = cron.days_from(Date::constant(2000, 1, 1)).next().is_some();
        fires
            .then_some(cron)
            .ok_or_else(|| "it never fires, since none of its months has that day".into())
    }

    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        // The wall clock may go back, and show a time that it has shown before.
        let from = zone.to_datetime(after).checked_sub(CLOCK_CHANGE).ok()?;
        let times = self
            .days_from(from.date())
            .flat_map(|day| self.times_on(day));
        let mut next = None;
        for time in times.filter(|time| *time >= from) {
            let moments = self.moments_of(time, zone);
            if next.is_some() && moments[0] > next {
                break;
            }
            next = moments
                .into_iter()
                .flatten()
                .filter(|at| *at > after)
                .chain(next)
                .min();
        }
        next
    }

    fn days_from(&self, first: Date) -> impl Iterator<Item = Date> {
        let days = std::iter::successors(Some(first), |day| day.tomorrow().ok());
        let in_its_months = days
            .take(HORIZON)
            .filter(|day| self.months.has(day.month()));
        in_its_months.filter(|day| {
            let (by_number, by_name) = (
                self.days.has(day.day()),
                self.weekdays.has(day.weekday().to_sunday_zero_offset()),
            );
            by_number && by_name || self.takes_either_day && (by_number || by_name)
        })
    }

    fn times_on(&self, day: Date) -> impl Iterator<Item = DateTime> {
        let minutes = self.minutes;
        (self.hours.numbers()).flat_map(move |hour| {
            minutes
                .numbers()
                .map(move |minute| day.at(hour, minute, 0, 0))
        })
    }

    /// When it runs for this time on the wall clock, which a change of the clock may skip or show twice.
    fn moments_of(&self, time: DateTime, zone: &TimeZone) -> [Option<Timestamp>; 2] {
        let moment = zone.to_ambiguous_timestamp(time);
        let (earlier, later) = (moment.earlier().ok(), moment.later().ok());
        match (moment.offset(), self.has_fixed_times) {
            (AmbiguousOffset::Gap { .. }, true) => {
                let change = earlier.and_then(|before| zone.following(before).next());
                [change.map(|change| change.timestamp()), None]
            }
            (AmbiguousOffset::Gap { .. }, false) => [None, None],
            (AmbiguousOffset::Fold { .. }, false) => [earlier, later],
            _ => [earlier, None],
        }
    }
}
