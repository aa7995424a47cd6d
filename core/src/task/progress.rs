//! What work says of how far it has got.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::base::{Error, Result};
use crate::limits;
use crate::text::{self, Redactor, Text, with_phrases};

const UNIT: usize = 40;

/// A report of progress: in words, in numbers, or both.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Progress {
    /// What the work has got to.
    #[serde(serialize_with = "with_phrases")]
    pub summary: Option<Text>,
    /// How much is done.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>))]
    pub done: Option<Number>,
    /// How much there is in all, if that is known.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>))]
    pub total: Option<Number>,
    /// What is counted, like `frames`.
    pub unit: Option<String>,
}

/// How far a task has got, in numbers.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Figures {
    /// How much is done.
    #[cfg_attr(feature = "openapi", schema(value_type = f64))]
    pub done: Number,
    /// How much there is in all, if that is known.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>))]
    pub total: Option<Number>,
    /// What is counted.
    pub unit: Option<String>,
}

impl<T: Into<Text>> From<T> for Progress {
    fn from(summary: T) -> Self {
        Self {
            summary: Some(summary.into()),
            ..Self::default()
        }
    }
}

impl Progress {
    /// This report as the ledger would take it: checked against the limits, and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        let unit = redactor.admit("unit", self.unit, limits::NAME)?;
        let admitted = Self {
            summary: redactor.admit("progress", self.summary, limits::TEXT)?,
            unit: unit.map(|unit| text::excerpt(&unit, UNIT)),
            ..self
        };
        let is_negative = |number: &Number| number.as_f64().is_some_and(f64::is_sign_negative);
        Err(Error::invalid(match &admitted {
            Self { done, total, .. } if done.iter().chain(total).any(is_negative) => {
                "done and total cannot be negative"
            }
            Self {
                done: None,
                total,
                unit,
                ..
            } if total.is_some() || unit.is_some() => "a total or a unit needs done as well",
            Self {
                done: None,
                summary: None,
                ..
            } => "the progress is empty; send a heartbeat instead",
            _ => return Ok(admitted),
        }))
    }

    pub(super) fn figures(&self) -> Option<Figures> {
        Some(Figures {
            done: self.done.clone()?,
            total: self.total.clone(),
            unit: self.unit.clone(),
        })
    }
}

impl Figures {
    /// From 0 to 1, if there is a total. That may have been an estimate, and so be passed.
    pub(crate) fn fraction(&self) -> Option<f64> {
        let total = self.total.as_ref()?.as_f64().filter(|total| *total > 0.0)?;
        Some((self.done.as_f64()? / total).min(1.0))
    }
}

/// Like `31/100 frames`.
impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // To two decimals, since a number that was computed can have seventeen.
        let shown = |number: &Number| (number.as_f64().unwrap_or_default() * 100.0).round() / 100.0;
        write!(f, "{}", shown(&self.done))?;
        (self.total.iter()).try_for_each(|total| write!(f, "/{}", shown(total)))?;
        self.unit.iter().try_for_each(|unit| write!(f, " {unit}"))
    }
}
