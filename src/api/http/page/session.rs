//! Signing a browser in, and knowing that a request is its user's own.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect};
use cookie::{Cookie, SameSite};
use taskbell_core::reach::TokenForm;

use super::{ErrorPage, Shown};
use crate::api::http::access::{Caller, Context};
use crate::api::http::extract::Query;
use crate::api::http::secrets::{digest, new_token};
use crate::runtime::wire::{Code, Problem};

type Daemon = axum::extract::State<Arc<Context>>;

/// Cookies know no ports, and one host may have several daemons.
fn cookie_name(daemon: &Context) -> String {
    format!("taskbell-{}", daemon.port)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

async fn signed_in(daemon: &Arc<Context>, headers: &HeaderMap) -> Result<Option<Caller>, Problem> {
    let lines = headers
        .get_all(header::COOKIE)
        .iter()
        .map(|line| String::from_utf8_lossy(line.as_bytes()));
    let ours = lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == cookie_name(daemon));
    match ours {
        Some(cookie) => Caller::admit(daemon, TokenForm::Browser, cookie.value()).await,
        None => Ok(None),
    }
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
    let caller = signed_in(&daemon, request.headers())
        .await?
        .ok_or_else(|| ErrorPage::signed_out("Sign in"))?;
    if !request.method().is_safe() && !is_from_the_page(request.headers()) {
        return Err(Problem::new(
            Code::Forbidden,
            "that request came from another site, so nothing was changed",
        )
        .into());
    }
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
    let ((secret, of_cookie), tokens) = (new_token()?, daemon.ledger.tokens());
    // Looking first keeps a stranger from making the ledger write.
    let is_good = tokens
        .with_digest(TokenForm::Link, digest(&code))
        .await?
        .is_some()
        && tokens.sign_in(digest(&code), of_cookie).await?;
    if !is_good {
        let home = signed_in(&daemon, &headers)
            .await?
            .map(|_| Redirect::to("/").into_response());
        return home
            .ok_or_else(|| ErrorPage::signed_out("That link has been used, or has expired"));
    }
    let lifetime = TokenForm::Browser
        .lifetime()
        .and_then(|lifetime| lifetime.try_into().ok());
    let cookie = Cookie::build((cookie_name(&daemon), secret))
        .path("/")
        .http_only(true)
        // Under Strict, a link that is followed from a mail or a chat would arrive signed out.
        .same_site(SameSite::Lax)
        .secure(daemon.is_encrypted || text(&headers, "x-forwarded-proto") == Some("https"))
        .max_age(lifetime.unwrap_or_default());
    Ok((
        [(header::SET_COOKIE, cookie.to_string())],
        Redirect::to("/"),
    )
        .into_response())
}

pub async fn sign_out(caller: Caller) -> Shown {
    if let Some(token) = caller.token() {
        caller.registry.tokens().revoke(token.name.clone()).await?;
    }
    Ok(Redirect::to("/").into_response())
}
