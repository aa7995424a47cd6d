//! Records, ids, targets, messages, settings and errors, and the traits by which the world plugs in.

mod address;
mod answer_buttons;
mod answers;
mod attachment;
mod attention;
mod block;
mod board;
mod bulletin;
mod capabilities;
mod catalogue;
mod change;
mod channel;
pub(crate) mod clock;
mod cron;
mod delivery;
mod duration;
mod error;
mod event;
mod finding;
mod flow;
mod flow_request;
mod formatted;
mod from_str;
mod ids;
mod import;
mod job;
mod job_record;
pub mod json;
pub mod limits;
mod macros;
mod message;
mod origin;
mod parse;
mod phrase;
mod platform;
mod query;
mod question;
mod question_request;
mod redact;
mod request;
mod requester;
mod rich;
mod schedule;
mod session;
mod session_key;
mod settings;
mod states;
mod status;
mod summary;
mod sweep;
mod target;
mod target_syntax;
mod task;
pub mod text;
mod text_format;
mod token;
mod words;
mod work;

pub use self::{
    address::*, answers::*, attachment::*, attention::*, block::*, board::*, capabilities::*,
    change::*, channel::*, clock::*, delivery::*, duration::*, error::*, event::*, finding::*,
    flow::*, flow_request::*, ids::*, import::*, job::*, message::*, origin::*, phrase::*,
    platform::*, query::*, question::*, question_request::*, redact::*, request::*, requester::*,
    rich::*, schedule::*, session::*, session_key::*, settings::*, states::*, status::*,
    summary::*, sweep::*, target::*, task::*, text_format::*, token::*, words::*, work::*,
};
pub(crate) use self::{bulletin::*, job_record::*, parse::*};
