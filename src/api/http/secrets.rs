//! Making secrets, and knowing them again.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use taskbell_commands::ops::{Method, Operation, Scope, Spec};
use taskbell_core::{Error, Registry};
use utoipa::ToSchema;

use crate::config::{Config, Paths, secret_in};
use crate::runtime::process::private_folder;

/// Redaction knows a token by this.
const TOKEN_PREFIX: &str = "tb_";

/// Kept as a digest, so that a comparison does not even tell the token's length.
pub(super) struct Secret([u8; 32]);

impl Secret {
    pub fn new(token: &SecretString) -> Self {
        Self(Sha256::digest(token.expose_secret()).into())
    }

    pub fn is(&self, offered: &str) -> bool {
        Sha256::digest(offered).ct_eq(&self.0).into()
    }
}

/// What the ledger knows a secret by.
pub fn digest(secret: &str) -> String {
    format!("{:x}", Sha256::digest(secret))
}

/// Generates a token and a ping key into the state dir, if the daemon is to listen and has none yet.
pub fn ensure_token(config: &mut Config, paths: &Paths) -> anyhow::Result<()> {
    let Some(server) = &config.server else {
        return Ok(());
    };
    let (lacks_token, lacks_key) = (server.token.is_none(), server.ping_key.is_none());
    let generated = |file: PathBuf, prefix, setting| {
        let advice = || {
            format!(
                "cannot generate {}; remove it if it is empty, or set {setting}",
                file.display()
            )
        };
        generate(paths, &file, prefix).with_context(advice)
    };
    if lacks_token {
        config.add_api_token(generated(
            paths.api_token_file(),
            TOKEN_PREFIX,
            "TASKBELL_API_TOKEN",
        )?);
    }
    if lacks_key {
        config.add_ping_key(generated(paths.ping_key_file(), "tbp_", "ping_key")?);
    }
    Ok(())
}

/// A secret, and its digest.
pub fn new_token() -> anyhow::Result<(String, String)> {
    random_secret(TOKEN_PREFIX).map(|secret| (secret.clone(), digest(&secret)))
}

/// It is declared here, and not with the other operations, since it makes a secret.
pub struct CreateLink;

impl Operation for CreateLink {
    const SPEC: Spec = Spec {
        name: "link",
        about: "Make a link that signs one browser in to the page",
        route: (Method::Post, "/v1/links"),
        scopes: Scope::ADMIN_ONLY,
        answers: &[(200, "The link")],
    };
    type Path = ();
    type Input = ();
    type Answer = Link;

    async fn run(registry: &Registry, (): (), (): ()) -> taskbell_core::Result<Link> {
        let (code, digest) = new_token().map_err(|error| Error::Unavailable(error.to_string()))?;
        registry.tokens().create_link(digest).await?;
        let path = format!("/sign-in?code={code}");
        Ok(Link { path })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Link {
    /// What follows the daemon's address. It works once, within ten minutes.
    pub path: String,
}

fn random_secret(prefix: &str) -> anyhow::Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(anyhow::Error::msg)?;
    Ok(format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(random)))
}

fn generate(paths: &Paths, path: &Path, prefix: &str) -> anyhow::Result<SecretString> {
    let token = random_secret(prefix)?;
    private_folder(&paths.state_dir)?;
    // A temporary file is private from the start, and the name appears only once the token is whole.
    let mut file = tempfile::NamedTempFile::new_in(&paths.state_dir)?;
    writeln!(file, "{token}")?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Ok(_) => Ok(token.into()),
        // Another daemon is starting too. Either may get the lock, so both must have the same secret.
        Err(failure) if failure.error.kind() == std::io::ErrorKind::AlreadyExists => {
            let saved = std::fs::read_to_string(path)?;
            secret_in(&saved, "token", "that file").map_err(anyhow::Error::msg)
        }
        Err(failure) => Err(failure.error.into()),
    }
}
