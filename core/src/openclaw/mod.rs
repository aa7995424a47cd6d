//! Bringing in what OpenClaw recorded. Imported tasks have no backing, and are never announced.

mod item;
pub(crate) mod merge;
mod routes;
mod rows;
pub(crate) mod source;
