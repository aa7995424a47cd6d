//! A wake as a Standard Webhooks message.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use reqwest::header::CONTENT_TYPE;
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use taskbell_adapters::network::{Endpoint, Fault};
use taskbell_core::base::{Clock, SystemClock};
use taskbell_core::inbox::Answer;
use taskbell_core::json;
use url::Url;

use super::{Call, Failure};
use crate::runtime::wire::MAX_REQUEST;

pub(super) struct Webhook {
    agent: Endpoint,
    key: Hmac<Sha256>,
}

#[derive(serde::Deserialize)]
struct Replied {
    reply: String,
    /// Any value is taken, so that a reply is not lost over one that names no format.
    #[serde(default)]
    format: serde_json::Value,
}

impl From<Replied> for Answer {
    fn from(Replied { reply, format }: Replied) -> Self {
        match serde_json::from_value(format) {
            Ok(format) => Self::ReplyIn(format, reply),
            Err(_) => Self::Reply(reply),
        }
    }
}

impl Webhook {
    pub fn new(url: Url, secret: &SecretString) -> Result<Self, Failure> {
        let secret = secret.expose_secret();
        let key = BASE64_STANDARD
            .decode(secret.strip_prefix("whsec_").unwrap_or(secret))
            .ok();
        let key = key
            .filter(|key| !key.is_empty())
            .and_then(|key| Hmac::new_from_slice(&key).ok());
        let key =
            key.ok_or("its secret is not whsec_ and base64; make one with: echo whsec_$(openssl rand -base64 32)")?;
        Ok(Self {
            agent: Endpoint::new(url),
            key,
        })
    }

    fn signature(&self, id: &str, timestamp: i64, body: &[u8]) -> String {
        let signed = self
            .key
            .clone()
            .chain_update(format!("{id}.{timestamp}."))
            .chain_update(body);
        format!(
            "v1,{}",
            BASE64_STANDARD.encode(signed.finalize().into_bytes())
        )
    }
}

#[async_trait]
impl Call for Webhook {
    async fn call(&self, id: &str, events: String) -> Result<Answer, Failure> {
        let (body, timestamp) = (events.into_bytes(), SystemClock.now().as_millis() / 1000);
        let client = self.agent.client().await.map_err(unreachable)?;
        let request = (client.post(self.agent.url().clone()))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", self.signature(id, timestamp, &body));
        let mut response = self
            .agent
            .send(request.body(body))
            .await
            .map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(format!("its webhook answered {}", response.status()).into());
        }
        let mut answer = Vec::new();
        let cut_short = |error| unreachable(Fault::after_sending(error));
        while let Some(chunk) = response.chunk().await.map_err(cut_short)? {
            answer.extend_from_slice(&chunk);
            if answer.len() > MAX_REQUEST {
                return Err(format!(
                    "its webhook's answer is over the limit of {} MiB",
                    MAX_REQUEST >> 20
                )
                .into());
            }
        }
        Ok(json::read::<Replied>(answer).map_or(Answer::Later, Answer::from))
    }
}

fn unreachable(fault: Fault) -> String {
    let remedy = fault.remedy().map(|remedy| format!("; {remedy}"));
    format!(
        "its webhook cannot be reached: {fault}{}",
        remedy.unwrap_or_default()
    )
}
