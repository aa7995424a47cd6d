//! The SQLite file, and all of the SQL: a module for each table, over the machinery that runs a transaction.

pub(crate) mod aliases;
pub(crate) mod buckets;
pub(crate) mod changes;
pub(crate) mod chat_events;
pub(crate) mod deliveries;
pub(crate) mod events;
pub(crate) mod expiry;
pub(crate) mod flows;
pub(crate) mod health;
pub(crate) mod imports;
pub(crate) mod job_history;
pub(crate) mod job_runs;
pub(crate) mod jobs;
pub(crate) mod lanes;
pub(crate) mod outages;
pub(crate) mod positions;
pub(crate) mod questions;
pub(crate) mod resources;
pub(crate) mod sessions;
pub(crate) mod streaks;
pub(crate) mod task_search;
pub(crate) mod task_words;
pub(crate) mod tasks;
pub(crate) mod tokens;

pub(crate) mod askers;
mod columns;
mod db;
mod faults;
mod file;
pub(crate) mod foreign;
pub(crate) mod gathering;
mod identity;
mod leases;
mod ledger;
pub(crate) mod locks;
mod shared;
pub(crate) mod shelf;
pub(crate) mod signals;
mod stand_in;
pub(crate) mod threads;
mod upkeep;
mod write_lock;
mod writer;

pub(crate) use db::Db;
pub(crate) use ledger::Store;
