//! The SQLite file: opening it, reading it from a pool, and writing to it from one thread.

mod db;
mod file;
mod writer;

pub(crate) use db::{Db, Record, Wakes, record};
pub(crate) use file::{connect_reader, lock_file};
pub(crate) use writer::Writer;
