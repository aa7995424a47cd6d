//! What the adapters of the networked platforms share.
#![cfg_attr(
    not(all(
        feature = "discord",
        feature = "matrix",
        feature = "slack",
        feature = "telegram"
    )),
    allow(dead_code, reason = "each platform uses only a part")
)]

pub(crate) mod answering;
pub(crate) mod call;
#[cfg(any(feature = "discord", feature = "slack"))]
pub(crate) mod socket;
pub(crate) mod text;

use std::sync::{Mutex, MutexGuard, PoisonError};

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::SetupError;

/// The token without the white space that copying adds.
pub(crate) fn clean_token<'a>(
    what: &'static str,
    token: &'a SecretString,
) -> Result<&'a str, SetupError> {
    let token = token.expose_secret().trim();
    let well_formed = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    well_formed.then_some(token).ok_or(SetupError::Token(what))
}

/// The configured address of an API, or its usual one.
pub(crate) fn api_url(configured: Option<Url>, usual: &str) -> Result<Url, SetupError> {
    let url = configured
        .map_or_else(|| usual.parse(), Ok)
        .map_err(|_| SetupError::ApiUrl)?;
    let takes_paths = matches!(url.scheme(), "http" | "https")
        && url.query().is_none()
        && url.fragment().is_none();
    takes_paths.then_some(url).ok_or(SetupError::ApiUrl)
}

/// Locks a cache, which stays usable whatever a panicking holder was doing.
pub(crate) fn lock<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}
