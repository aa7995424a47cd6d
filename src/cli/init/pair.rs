//! Finding out who owns the bot: whoever can both read this terminal and write to it in private.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use async_trait::async_trait;
use taskbell_adapters::kit::Kit;
use taskbell_adapters::{Adapter, listen_until_refused};
use taskbell_core::base::{Clock, SystemClock};
use taskbell_core::channel::{
    AccountState, CommandHandler, Health, Inbound, Reply, Request, SendError,
};
use taskbell_core::message::Message;
use taskbell_core::route::Platform;
use taskbell_core::text;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use super::say;

/// No letter here can be taken for a digit. There are 32, so that a random byte picks one without bias.
const ALPHABET: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
const CODE_LEN: usize = 8;
/// Lets the adapter post its answer to the code, and tell the platform that the message was handled.
const LINGER: Duration = Duration::from_millis(1500);
/// Telegram keeps a day's unread messages, which should not each get an answer now.
const MAX_AGE_TO_ANSWER: Duration = Duration::from_mins(1);

/// Passes each request to the pairing loop.
struct Forward(mpsc::UnboundedSender<(Inbound, oneshot::Sender<Reply>)>);

#[async_trait]
impl CommandHandler for Forward {
    async fn handle(&self, inbound: Inbound) -> Reply {
        let (reply, replied) = oneshot::channel();
        let _ = self.0.send((inbound, reply));
        replied.await.unwrap_or(Reply::Silence)
    }

    /// Nobody is allowed yet, and the code can only come through a DM.
    async fn welcomes(&self, invitation: &Inbound) -> bool {
        invitation.conversation.is_direct()
    }
}

/// Returns the direct message that held the code.
pub(super) async fn by_code(
    adapter: Arc<dyn Adapter>,
    kit: &Kit,
    bot: &str,
    wait: Duration,
) -> anyhow::Result<Inbound> {
    let platform = adapter.account().platform;
    let (forward, mut requests) = mpsc::unbounded_channel();
    let (health, mut changes) = watch::channel(Health::new(AccountState::Connecting));
    let mut listening = pin!(listen_until_refused(
        adapter,
        Arc::new(Forward(forward)),
        health
    ));
    let mut patience = pin!(sleep(wait));
    let mut code = new_code()?;
    let paired = loop {
        tokio::select! {
            biased;
            why = &mut listening => return Err(refused(platform, &why)),
            () = &mut patience => {
                bail!("the code did not arrive within {}, so nothing was written; run init again", text::duration(wait))
            }
            Ok(()) = changes.changed() => match changes.borrow_and_update().clone() {
                Health { reason: Some(reason), .. } => say(format_args!("Trying again: {reason}")),
                _ => ask_for(&code, kit, bot),
            },
            Some((inbound, reply)) = requests.recv() => {
                let (Request::Text(said) | Request::Tasks(said)) = &inbound.request else { continue };
                let is_recent = inbound.sent_at.is_none_or(|at| SystemClock.now().since(at) < MAX_AGE_TO_ANSWER);
                let is_private = inbound.conversation.is_direct() && !platform.is_nobody(&inbound.user);
                match (said.to_uppercase().contains(&code), is_private) {
                    (true, true) => {
                        let _ = reply.send(Reply::Post(Message::plain("Paired.")));
                        break inbound;
                    }
                    (true, false) => {
                        code = new_code()?;
                        say("That code was sent where others can read it, so it no longer works.");
                        ask_for(&code, kit, bot);
                    }
                    (false, true) if is_recent => {
                        let _ = reply.send(Reply::Private("Send me the code that taskbell init shows.".into()));
                    }
                    _ => {}
                }
            }
        }
    };
    drop(requests);
    let _ = timeout(LINGER, listening).await;
    Ok(paired)
}

fn new_code() -> anyhow::Result<String> {
    let mut bytes = [0; CODE_LEN];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a pairing code: {error}"))?;
    Ok(bytes
        .iter()
        .map(|&byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]))
        .collect())
}

fn ask_for(code: &str, kit: &Kit, bot: &str) {
    let command = kit.pairing_prefix;
    say(format_args!(
        "To pair, send this to {bot} in a direct message: {command}{code}"
    ));
}

/// Waiting cannot mend this, or would take messages from another program.
fn refused(platform: Platform, why: &SendError) -> anyhow::Error {
    match why {
        SendError::BadCredentials(_) => anyhow!("nothing was written: {why}"),
        _ => anyhow!(
            "nothing was written: {why}. For an account that only sends, run `taskbell init --to {platform}:...`"
        ),
    }
}
