//! The failures that read the same on every platform. No text here holds a URL or a body, where tokens hide.

use std::time::Duration;

use taskbell_core::channel::SendError;
use taskbell_core::route::{Account, Address, Target};
use taskbell_core::text;

use crate::network::Fault;

const USUAL_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const QUOTE_BUDGET: usize = 200;

/// What matters to the outbox is whether the request can have arrived.
pub(crate) fn no_answer(platform: &str, fault: &Fault, limit: Duration) -> SendError {
    match fault {
        Fault::TimedOut => SendError::Uncertain(format!(
            "{platform} did not answer within {}",
            text::duration(limit)
        )),
        Fault::Broken(cause) => SendError::Uncertain(format!(
            "the connection to {platform} broke before its answer ({cause})"
        )),
        _ => SendError::Transient(format!(
            "cannot reach {platform} ({fault}); {}",
            fault
                .remedy()
                .as_deref()
                .unwrap_or("check the network and api_url")
        )),
    }
}

/// An answer that is a server's error, or is not the platform's at all.
pub(crate) fn unexpected(platform: &str, status: u16) -> SendError {
    match status {
        200..300 => SendError::Uncertain(format!(
            "the answer was not {platform}'s; check api_url and any proxy"
        )),
        413 => SendError::Permanent(format!("it is too large for {platform} (HTTP 413)")),
        // A gateway says these when the server behind it went quiet, which it may do after taking the message.
        502 | 504 => SendError::Uncertain(format!(
            "a gateway got no good answer from {platform} (HTTP {status})"
        )),
        500.. => SendError::Transient(format!("{platform} is failing for now (HTTP {status})")),
        _ => SendError::Transient(format!(
            "HTTP {status} came instead of {platform}'s answer; check api_url and any proxy"
        )),
    }
}

/// For a call that comes before the one that posts: whatever became of it, the message has not left.
#[cfg(any(feature = "discord", feature = "matrix", feature = "slack"))]
pub(crate) fn before_posting(error: SendError) -> SendError {
    match error {
        SendError::Uncertain(why) => SendError::Transient(why),
        other => other,
    }
}

pub(crate) fn wrong_platform(platform: &str, to: &Target) -> SendError {
    SendError::Permanent(format!("{to} is not a {platform} conversation"))
}

/// The address of `to`, which must be on the platform of `account`.
pub(crate) fn address<'a>(
    platform: &str,
    account: &Account,
    to: &'a Target,
) -> Result<&'a Address, SendError> {
    let address = to.address().filter(|it| it.platform() == account.platform);
    address.ok_or_else(|| wrong_platform(platform, to))
}

/// The pause that a rate limit asked for, within reason.
pub(crate) fn pause(seconds: Option<f64>) -> Duration {
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .unwrap_or(USUAL_WAIT)
        .min(LONGEST_WAIT)
}

/// A server's own words, made safe to store and show.
pub(crate) fn quote(words: &str, secrets: &[&str]) -> String {
    let hide = |words: String, secret: &&str| words.replace(secret, "[token]");
    let hidden = secrets
        .iter()
        .filter(|secret| !secret.is_empty())
        .fold(text::one_line(words), hide);
    text::head(&hidden, QUOTE_BUDGET)
}
