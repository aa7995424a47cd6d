//! What should happen, as pure functions of data and a time. Nothing here reads or writes.

pub(crate) mod addressing;
pub(crate) mod admission;
pub(crate) mod answering;
pub(crate) mod asking;
pub(crate) mod audience;
pub(crate) mod backoff;
pub(crate) mod card;
pub(crate) mod cause;
pub(crate) mod cover;
pub(crate) mod creation;
pub(crate) mod flow_audit;
pub(crate) mod flow_steps;
pub(crate) mod layout;
pub(crate) mod owing;
pub(crate) mod pacing;
pub(crate) mod plan;
pub(crate) mod report;
pub(crate) mod settlement;
pub(crate) mod streak;
pub(crate) mod sweeps;
pub(crate) mod task_audit;
pub(crate) mod transition;
pub(crate) mod verdict;
pub(crate) mod wording;
