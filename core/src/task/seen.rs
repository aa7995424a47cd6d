//! That somebody has a failure in hand.

use serde::{Deserialize, Serialize};

use super::{Alert, Task};
use crate::base::Timestamp;

/// Who has a failure in hand.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Seen {
    /// Their name, if it was given.
    pub by: Option<String>,
    /// Since when.
    pub at: Timestamp,
}

impl Task {
    /// Whether it is a failure, or an alert that a job is late or failing, and nobody has said that they have seen it.
    pub fn awaits_seeing(&self) -> bool {
        let is_trouble = match &self.alert {
            Some(alert) => matches!(alert, Alert::Late { .. } | Alert::Failing { .. }),
            None => self.needs_attention(),
        };
        is_trouble && self.seen.is_none()
    }
}
