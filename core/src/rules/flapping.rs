//! A job that keeps failing and recovering is reported for that once, and then not until it has settled.

use super::streak::Streak;
use crate::model::{Flap, JobRecord, Kind};

/// The failure after this many recoveries is where flapping begins.
const RECOVERIES: u32 = 2;
/// This many runs that end alike end it.
const STEADY: u32 = 3;

/// Another host's or chat's streak has its own ups and downs, and they do not add up.
fn of<'a>(job: &'a mut JobRecord, streak: &Streak<'_>) -> Option<&'a mut Flap> {
    job.flap.as_mut().filter(|flap| flap.streak == streak.key())
}

/// The notice for a failure, given the `usual` one.
pub(crate) fn after_failure(
    job: &mut JobRecord,
    streak: &Streak<'_>,
    usual: Option<Kind>,
) -> Option<Kind> {
    let is_steady = job.failures >= STEADY;
    match of(job, streak) {
        Some(_) if is_steady => job.flap = None,
        Some(flap) if flap.is_told => return None,
        Some(flap) if flap.recoveries >= RECOVERIES => {
            flap.is_told = true;
            return Some(Kind::Flapping);
        }
        _ => {}
    }
    usual
}

/// Whether a success is to be told as a recovery, given whether it ended a streak.
pub(crate) fn after_success(job: &mut JobRecord, streak: &Streak<'_>, has_recovered: bool) -> bool {
    let is_steady = job.successes >= STEADY;
    match of(job, streak) {
        Some(_) if is_steady => {
            return job.flap.take().is_some_and(|flap| flap.is_told) || has_recovered;
        }
        Some(flap) if flap.is_told => return false,
        Some(flap) => flap.recoveries += u32::from(has_recovered),
        None if has_recovered => {
            job.flap = Some(Flap {
                streak: streak.key(),
                recoveries: 1,
                is_told: false,
            })
        }
        None => {}
    }
    has_recovered
}
