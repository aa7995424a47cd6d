//! The bearer token.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;

use anyhow::Context;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::config::{Config, Paths};
use crate::runtime::wire::problem::{Code, Problem};

/// Kept as a digest, so that a comparison does not even tell the token's length.
#[derive(Clone)]
pub(super) struct Token([u8; 32]);

impl Token {
    pub fn new(token: &SecretString) -> Self {
        Self(Sha256::digest(token.expose_secret()).into())
    }

    fn is(&self, offered: &str) -> bool {
        Sha256::digest(offered).ct_eq(&self.0).into()
    }
}

pub(super) async fn require(State(token): State<Token>, request: Request, next: Next) -> Response {
    let credentials = request
        .headers()
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    if credentials.is_some_and(|(scheme, offered)| {
        scheme.eq_ignore_ascii_case("bearer") && token.is(offered.trim())
    }) {
        return next.run(request).await;
    }
    let advice = "send `Authorization: Bearer` with the daemon's TASKBELL_API_TOKEN, or its state dir's api-token";
    (
        [(WWW_AUTHENTICATE, "Bearer")],
        Problem::new(Code::Unauthorized, advice),
    )
        .into_response()
}

/// Generates a token into the state dir, if the daemon is to listen and has none yet.
pub fn ensure_token(config: &mut Config, paths: &Paths) -> anyhow::Result<()> {
    if config
        .server
        .as_ref()
        .is_none_or(|server| server.token.is_some())
    {
        return Ok(());
    }
    let token = generate(paths).with_context(|| {
        format!(
            "cannot generate {}; remove it if it is empty, or set TASKBELL_API_TOKEN",
            paths.api_token_file().display()
        )
    })?;
    config.add_api_token(token);
    Ok(())
}

fn generate(paths: &Paths) -> anyhow::Result<SecretString> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(anyhow::Error::msg)?;
    let token = format!("tb_{}", BASE64_URL_SAFE_NO_PAD.encode(random));
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&paths.state_dir)?;
    // A temporary file is private from the start, and the name appears only once the token is whole.
    let mut file = tempfile::NamedTempFile::new_in(&paths.state_dir)?;
    writeln!(file, "{token}")?;
    file.as_file().sync_all()?;
    file.persist_noclobber(paths.api_token_file())
        .map_err(|failure| failure.error)?;
    Ok(token.into())
}
