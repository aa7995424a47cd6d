//! The hours in which a chat is not to be disturbed.

use jiff::civil::Time;
use jiff::tz::TimeZone;

use super::zone_named;
use crate::base::{Error, Result, Timestamp};
use crate::text::quoted;

/// A part of each day, by the clock on the wall. It may span midnight.
#[derive(Clone, Debug)]
pub struct QuietHours {
    from: Time,
    until: Time,
    /// Without one, this machine's, which is slow to look up.
    zone: Option<TimeZone>,
}

impl QuietHours {
    /// From an account's `quiet`, like `22:00-07:00`, and its `timezone`. There are none without `quiet`.
    pub fn of(quiet: Option<&str>, timezone: Option<&str>) -> Result<Option<Self>> {
        let zone = timezone.map(zone_named).transpose()?;
        let Some(quiet) = quiet else {
            return Ok(None);
        };
        let time = |text: &str| Time::strptime("%H:%M", text.trim()).ok();
        let ends =
            (quiet.split_once(['-', '–'])).and_then(|(from, until)| time(from).zip(time(until)));
        match ends {
            Some((from, until)) if from != until => Ok(Some(Self { from, until, zone })),
            _ => Err(Error::invalid(format!(
                "{} is not a part of the day; write quiet like \"22:00-07:00\"",
                quoted(quiet)
            ))),
        }
    }

    pub(crate) fn cover(&self, moment: Timestamp) -> bool {
        let zone = self.zone.clone().unwrap_or_else(TimeZone::system);
        moment.on_calendar().is_some_and(|moment| {
            let time = zone.to_datetime(moment).time();
            match self.from < self.until {
                true => self.from <= time && time < self.until,
                false => self.from <= time || time < self.until,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_follow_the_wall_clock_across_midnight_and_summer_time() {
        let covers = |quiet, moment: &str| {
            let hours = QuietHours::of(Some(quiet), Some("Europe/Warsaw"));
            let moment = moment.parse::<jiff::Timestamp>().unwrap().as_millisecond();
            (hours.unwrap().unwrap()).cover(Timestamp::from_millis(moment))
        };
        assert!(covers("22:00-07:00", "2027-01-10T21:00Z"));
        assert!(covers("22:00-07:00", "2027-01-10T05:59Z"));
        assert!(!covers("22:00-07:00", "2027-01-10T06:00Z"));
        assert!(!covers("22:00-07:00", "2027-07-10T05:00Z"));
        assert!(covers("12:00 - 14:00", "2027-01-10T12:00Z"));
        assert!(!covers("12:00-14:00", "2027-01-10T22:00Z"));
        for wrong in ["22-7", "22:00", "25:00-07:00", "07:00-07:00"] {
            assert!(QuietHours::of(Some(wrong), None).is_err(), "{wrong}");
        }
    }
}
