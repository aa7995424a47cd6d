//! Telegram, Discord, Slack and Matrix on 127.0.0.1, behind one interface, so that one test runs on them all.
//!
//! The servers are written from the platforms' documents, share no code with the SDKs, and refuse what those
//! documents say is refused. They do not enforce rates: inject [`Fault::RateLimited`] for that.
//!
//! ```no_run
//! # use taskbell_loopback::{Fault, Platform, Server};
//! # async fn example() {
//! let server = Server::start(Platform::Slack);
//! let thread = server.thread(&server.group(0), 0);
//! // Start the bot with `server.api_url()` and the tokens of `server.bot(0)`.
//! server.wait_until_connected().await;
//! server.inject(Fault::Unavailable.times(2));
//! server.act(thread.command("status"));
//! assert!(server.wait_for_message(&thread, 0).await.text.contains("running"));
//! # }
//! ```

mod act;
mod addressing;
mod cast;
mod discord;
mod fault;
mod form;
mod http;
mod intranet;
mod link;
mod matrix;
mod observe;
mod server;
mod slack;
mod telegram;
mod upload;
mod world;

pub use act::{Act, Event};
pub use cast::{Bot, Chat, Platform, User};
pub use fault::{Fault, Rule};
pub use form::Form;
pub use intranet::Intranet;
pub use link::Farewell;
pub use server::Server;
pub use upload::Upload;
pub use world::{Button, Call, CallKind, Seen};
