//! The SQLite file: opening it, reading it from a pool, and writing to it from one thread.

mod db;
mod file;
mod identity;
mod shared;
mod writer;

pub(crate) use db::{Db, Record, Wakes, record};
pub(crate) use file::{Open, Reader, lock_file};
pub(crate) use identity::FileId;
pub(crate) use shared::Shared;
pub(crate) use writer::Writer;
