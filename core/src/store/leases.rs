//! When each leased question was last waited for. It is kept in memory and in time awake, so neither a restart of the
//! daemon nor a suspend counts against an asker.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use super::threads::locked;
use crate::model::QuestionId;

#[derive(Default)]
pub(crate) struct Leases(Mutex<HashMap<QuestionId, Duration>>);

impl Leases {
    pub fn renew(&self, question: &QuestionId, awake: Duration) {
        locked(&self.0).insert(question.clone(), awake);
    }

    /// How long nobody has waited for it, counted at most from when this process first looked.
    pub fn unattended_for(&self, question: &QuestionId, awake: Duration) -> Duration {
        awake.saturating_sub(*locked(&self.0).entry(question.clone()).or_insert(awake))
    }

    pub fn keep_only(&self, is_open: impl Fn(&QuestionId) -> bool) {
        locked(&self.0).retain(|question, _| is_open(question));
    }
}
