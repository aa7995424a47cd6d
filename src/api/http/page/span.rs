//! A span of time as a reader gives it, and the axis that shows one.

use std::time::Duration;

use taskbell_core::base::parse_duration;
use taskbell_core::schedule::Zone;
use taskbell_core::{Result, Timestamp};

use super::look::Look;

/// As many marks as a phone has room for.
const MARKS: u8 = 5;
const SHORTEST_AXIS: Duration = Duration::from_secs(4);
/// In percent, so that the shortest task still shows.
const THINNEST: f64 = 0.5;

/// One of the form's fields of time.
#[derive(Default)]
pub struct Field {
    pub time: Option<Timestamp>,
    /// What is wrong with it.
    pub fault: Option<String>,
}

impl Field {
    /// A form sends every field, so an empty one is none.
    fn read(text: &str, read: impl Fn(&str) -> Result<Timestamp>) -> Self {
        let read = (!text.trim().is_empty()).then(|| read(text)).transpose();
        Self {
            fault: read.as_ref().err().map(|why| format!("{why}.")),
            time: read.unwrap_or_default(),
        }
    }

    /// What a field of the type `datetime-local` takes.
    pub fn value(&self, at: &Look) -> String {
        let written = self.time.map(|time| at.zone.write(time, "%FT%T"));
        let written = written.unwrap_or_default();
        written.strip_suffix(":00").unwrap_or(&written).into()
    }
}

pub struct Span {
    /// The start of the last so many hours. It is empty if one of the others is not.
    pub last: Field,
    pub from: Field,
    pub to: Field,
}

impl Span {
    /// `from` and `to` are on the clock of `zone`.
    pub fn read(last: &str, [from, to]: [&str; 2], zone: &Zone, now: Timestamp) -> Self {
        let last = match from.is_empty() && to.is_empty() {
            true => Field::read(last, |length| Ok(now - parse_duration(length)?)),
            false => Field::default(),
        };
        let [mut from, mut to] = [from, to].map(|text| Field::read(text, |text| zone.read(text)));
        if to.time.is_some() && to.time <= from.time {
            to.fault = Some("The end must be after the start.".into());
        } else if from.time > Some(now) {
            from.fault = Some("That time has yet to come.".into());
        }
        Self { last, from, to }
    }

    pub fn start(&self) -> Option<Timestamp> {
        self.from.time.or(self.last.time)
    }

    pub fn is_sound(&self) -> bool {
        [&self.last, &self.from, &self.to]
            .iter()
            .all(|field| field.fault.is_none())
    }
}

/// Places on it are in percent.
pub struct Axis {
    start: Timestamp,
    end: Timestamp,
}

impl Axis {
    pub fn new(start: Timestamp, end: Timestamp) -> Self {
        let start = start.min(end - SHORTEST_AXIS);
        Self { start, end }
    }

    fn place(&self, at: Timestamp) -> f64 {
        let length = self.end.since(self.start);
        (at.since(self.start).div_duration_f64(length) * 100.0).min(100.0)
    }

    /// Where a bar begins, and how wide it is.
    pub fn bar(&self, from: &Timestamp, to: &Option<Timestamp>) -> (f64, f64) {
        let left = self.place(*from).min(100.0 - THINNEST);
        (
            left,
            (self.place(to.unwrap_or(self.end)) - left).max(THINNEST),
        )
    }

    /// Round times on the reader's clock, each with its place. Midnight is named by its date.
    pub fn marks(&self, at: &Look) -> Vec<(f64, String)> {
        let (times, step) = at.zone.round_times(self.start, self.end, MARKS);
        let mark = |time| {
            let format = match at.zone.write(time, "%T").as_str() {
                _ if step > Duration::from_hours(24 * 60) => "%b %Y",
                "00:00:00" => "%-d %b",
                _ if step < Duration::from_mins(1) => "%T",
                _ => "%H:%M",
            };
            (self.place(time), at.zone.write(time, format))
        };
        times.into_iter().map(mark).collect()
    }
}
