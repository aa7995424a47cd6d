//! Signing a browser in, and knowing that a request is its user's own.
//!
//! A browser sends a cookie to every port of a host, so that is only half of its secret. The other half is a key at the
//! start of each path, which is in no request to another port.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect};
use cookie::{Cookie, SameSite};
use taskbell_core::reach::TokenForm;
use taskbell_core::schedule::Zone;

use super::look::Look;
use super::{Shown, shown};
use crate::api::http::access::{Caller, Context};
use crate::api::http::extract::Query;
use crate::api::http::secrets::{digest, new_token};
use crate::runtime::wire::{Code, Problem};

type Daemon = axum::extract::State<Arc<Context>>;

/// What a key follows in a path.
pub const BROWSERS: &str = "/b";
/// In hexadecimal digits.
const KEY: usize = 32;
/// The cookie in which the script names the browser's time zone.
const ZONE: &str = "taskbell-zone";

/// Says how to sign in, unless its script can lead the browser to the same address under its own key.
#[derive(Template)]
#[template(path = "door.html")]
struct Door {
    heading: &'static str,
}

fn door(heading: &'static str) -> Shown {
    Ok((StatusCode::UNAUTHORIZED, shown(&Door { heading })?).into_response())
}

/// The start of `path`, up to the end of its key.
pub fn root_of(path: &str) -> Option<&str> {
    let key = path
        .strip_prefix(BROWSERS)?
        .strip_prefix('/')?
        .split('/')
        .next()?;
    let is_a_key = key.len() == KEY && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_a_key.then(|| &path[..BROWSERS.len() + 1 + KEY])
}

fn whole_secret(root: &str, cookie: &str) -> String {
    format!("{root} {cookie}")
}

/// Cookies know no ports, and one host may have several daemons.
fn cookie_name(daemon: &Context) -> String {
    format!("taskbell-{}", daemon.port)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers
        .get_all(header::COOKIE)
        .iter()
        .map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    Some(cookies.find(|cookie| cookie.name() == name)?.value().into())
}

/// SameSite does not keep out another port of the same host. `Sec-Fetch-Site` holds behind a proxy that changes `Host`,
/// but browsers leave it out over plain HTTP to another machine.
fn is_from_the_page(headers: &HeaderMap) -> bool {
    let origin = text(headers, "origin").and_then(|origin| Some(origin.split_once("://")?.1));
    match text(headers, "sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => origin.is_some() && origin == text(headers, "host"),
    }
}

pub async fn require(daemon: Daemon, mut request: Request, next: Next) -> Shown {
    let root = root_of(request.uri().path()).map(String::from);
    let Some((root, half)) = root.zip(cookie(request.headers(), &cookie_name(&daemon))) else {
        return door("Sign in");
    };
    let Some(caller) =
        Caller::admit(&daemon, TokenForm::Browser, &whole_secret(&root, &half)).await?
    else {
        return door("Sign in");
    };
    if !request.method().is_safe() && !is_from_the_page(request.headers()) {
        return Err(Problem::new(
            Code::Forbidden,
            "that request came from another site, so nothing was changed",
        ));
    }
    let zone = cookie(request.headers(), ZONE).and_then(|name| name.parse().ok());
    request.extensions_mut().insert(Look {
        now: caller.registry.now(),
        zone: zone.unwrap_or_else(Zone::local),
        root,
    });
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

#[derive(serde::Deserialize)]
pub struct Link {
    #[serde(default)]
    code: String,
}

pub async fn sign_in(
    daemon: Daemon,
    headers: HeaderMap,
    Query(Link { code }): Query<Link>,
) -> Shown {
    let ((half, _), (_, random), tokens) = (new_token()?, new_token()?, daemon.ledger.tokens());
    let root = format!("{BROWSERS}/{}", &random[..KEY]);
    // Looking first keeps a stranger from making the ledger write.
    let is_good = tokens
        .with_digest(TokenForm::Link, digest(&code))
        .await?
        .is_some()
        && tokens
            .sign_in(digest(&code), digest(&whole_secret(&root, &half)))
            .await?;
    if !is_good {
        return door("That link has been used, or has expired");
    }
    let lifetime = TokenForm::Browser
        .lifetime()
        .and_then(|lifetime| lifetime.try_into().ok());
    let cookie = Cookie::build((cookie_name(&daemon), half))
        .path(BROWSERS)
        .http_only(true)
        // Under Strict, a link that is followed from a mail or a chat would arrive signed out.
        .same_site(SameSite::Lax)
        .secure(daemon.is_encrypted || text(&headers, "x-forwarded-proto") == Some("https"))
        .max_age(lifetime.unwrap_or_default());
    Ok((
        [(header::SET_COOKIE, cookie.to_string())],
        Redirect::to(&format!("{root}/")),
    )
        .into_response())
}

pub async fn sign_out(caller: Caller, Extension(at): Extension<Look>) -> Shown {
    if let Some(token) = caller.token() {
        caller.registry.tokens().revoke(token.name.clone()).await?;
    }
    Ok(Redirect::to(&format!("{}/", at.root)).into_response())
}
