//! The use cases, one to a file. Each loads, lets the rules decide, and stores, in one transaction.

pub(crate) mod handle;

// Tasks, flows and sessions.
mod cancel;
mod create;
mod ending;
mod find;
mod managed_flow;
mod routing;
mod session;
mod signal;

// A notice is announced, taken up, claimed, sent and settled.
mod address;
mod announce;
mod claim;
mod compose;
mod drain;
mod held;
mod live_card;
mod narrate;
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

// Chats and agents.
mod chat;
mod inbox;
mod news;
mod presence;
pub(crate) mod waker;

// The whole.
mod audit;
mod cleanup;
mod prune;
mod reconcile;
mod residency;
mod sweeper;
mod whole_file;
