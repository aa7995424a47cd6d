//! The use cases, one to a file. Each loads, lets the rules decide, and stores, in one transaction.

pub(crate) mod handle;

// Tasks, flows and sessions.
mod attach;
mod cancel;
mod create;
mod ending;
mod find;
pub(crate) mod follow;
mod managed_flow;
mod routing;
mod search;
mod session;
mod signal;

// A notice is announced, taken up, claimed, sent and settled.
mod address;
mod announce;
mod claim;
mod compose;
mod dispatch;
mod drain;
mod held;
mod live_card;
mod narrate;
mod outage;
mod publish;
pub(crate) mod sender;
mod settle;
mod take_up;
mod unrecorded;

// A question is asked, shown, and then answered or otherwise closed.
mod answer;
mod ask;
mod asker;
mod close_question;
mod conclude_question;
mod show_question;

// A job is declared, runs or is pinged, and is watched.
mod job;
mod job_run;
pub(crate) mod job_watch;
mod ping;
// Chats and agents.
mod chat;
mod inbox;
mod news;
mod presence;
mod siblings;
pub(crate) mod waker;

// The whole.
mod attention;
mod audit;
mod cleanup;
mod prune;
mod reconcile;
mod residency;
mod sweeper;
mod token;
mod whole_file;
