//! Records, ids, targets, messages, settings and errors, and the traits by which the world plugs in.

mod address;
mod answer_buttons;
mod answers;
mod block;
mod board;
mod capabilities;
mod channel;
pub(crate) mod clock;
mod delivery;
mod error;
mod event;
mod finding;
mod flow;
mod flow_request;
mod formatted;
mod from_str;
mod ids;
mod import;
pub mod limits;
mod macros;
mod message;
mod origin;
mod parse;
mod platform;
mod query;
mod question;
mod question_request;
mod redact;
mod request;
mod requester;
mod rich;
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
mod words;
mod work;

pub(crate) use self::parse::*;
pub use self::{
    address::*, answers::*, block::*, board::*, capabilities::*, channel::*, clock::*, delivery::*,
    error::*, event::*, finding::*, flow::*, flow_request::*, ids::*, import::*, message::*,
    origin::*, platform::*, query::*, question::*, question_request::*, redact::*, request::*,
    requester::*, rich::*, session::*, session_key::*, settings::*, states::*, status::*,
    summary::*, sweep::*, target::*, task::*, text_format::*, words::*, work::*,
};
