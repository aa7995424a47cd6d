//! The token that requests carry. A command may outlive it, and then takes up the one that replaced it.

use std::sync::Arc;

use reqwest::header::HeaderValue;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;
use url::Url;

use crate::config::RemoteConfig;
use crate::runtime::process::unblock;

/// Reads the config again. It may block.
pub type Reread = Arc<dyn Fn() -> Option<RemoteConfig> + Send + Sync>;

pub struct Bearer {
    header: Mutex<HeaderValue>,
    reread: Reread,
}

impl Bearer {
    pub fn new(config: &RemoteConfig, reread: Reread) -> Result<Self, String> {
        Ok(Self {
            header: header_of(config)?.into(),
            reread,
        })
    }

    pub async fn header(&self) -> HeaderValue {
        self.header.lock().await.clone()
    }

    /// The token that the config now has for `daemon`, unless that is the `refused` one.
    pub async fn replace(&self, refused: &HeaderValue, daemon: &Url) -> Option<HeaderValue> {
        let reread = self.reread.clone();
        let config = unblock(move || reread()).await?;
        let header = header_of(&config).ok()?;
        if config.url.as_ref() != Ok(daemon) || header == refused {
            return None;
        }
        self.header.lock().await.clone_from(&header);
        Some(header)
    }
}

fn header_of(config: &RemoteConfig) -> Result<HeaderValue, String> {
    let token = config.token.as_ref().map_err(String::clone)?;
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
        .map_err(|_| "the token holds a control character; copy it again")?;
    header.set_sensitive(true);
    Ok(header)
}
