//! How often a job may ping.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use taskbell_core::Timestamp;

/// A job may ping this many times at once, and then once each interval.
const BURST: u32 = 30;
const INTERVAL: Duration = Duration::from_secs(1);
/// Beyond this many, the jobs that have been quiet are forgotten.
const REMEMBERED: usize = 1000;

/// A job's name, and whether its pings are only output.
type Sender = (String, bool);

/// For each job, the time at which it will have its whole burst again.
#[derive(Default)]
pub struct RateLimit(Mutex<HashMap<Sender, Timestamp>>);

impl RateLimit {
    pub fn allows(&self, job: Sender, now: Timestamp) -> bool {
        let mut jobs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Just before the map would grow, so that clearing it costs no more than that.
        if jobs.len() >= REMEMBERED.max(jobs.capacity()) {
            jobs.retain(|_, rested| *rested > now);
        }
        let rested = jobs.entry(job).or_insert(now);
        // Any further ahead, and the clock has stepped back.
        let owed = rested.since(now).min(INTERVAL * BURST);
        let is_allowed = owed + INTERVAL <= INTERVAL * BURST;
        *rested = now + owed + INTERVAL * u32::from(is_allowed);
        is_allowed
    }
}
