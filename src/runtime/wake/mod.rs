//! Calling an agent that has an event in its inbox: by a command, or by a signed webhook.

mod command;
mod failure;
#[cfg(feature = "http")]
mod webhook;

use std::sync::Arc;

use taskbell_core::inbox::{InboxHandler, Waker};

use self::failure::Failure;
use crate::config::WakeConfig;
use crate::runtime::app::App;
use crate::runtime::resident::DEFAULT_HEARTBEAT;

/// One for each agent that can be woken. An agent that cannot is not attached, so its chats are told directly.
pub fn wakers(app: &App) -> Vec<Waker> {
    let waker = |(agent, wake): (&taskbell_core::AgentId, _)| {
        let handler = handler(app, wake)
            .inspect_err(|fault| tracing::error!("agent {agent} cannot be woken: {fault}"));
        let heartbeat = app
            .config
            .agents
            .get(agent)
            .and_then(|agent| agent.heartbeat);
        Some(Waker::new(
            &app.registry,
            agent.clone(),
            handler.ok()?,
            heartbeat.unwrap_or(DEFAULT_HEARTBEAT),
        ))
    };
    app.config.wakes.iter().filter_map(waker).collect()
}

fn handler(app: &App, wake: &WakeConfig) -> Result<Arc<dyn InboxHandler>, Failure> {
    match wake {
        WakeConfig::Command(line) => Ok(Arc::new(command::Command {
            line: line.clone(),
            paths: app.paths.clone(),
            redactor: app.config.settings.redactor.clone(),
        })),
        #[cfg(feature = "http")]
        WakeConfig::Webhook { url, secret } => Ok(Arc::new(webhook::Webhook::new(
            url.clone(),
            &secret.clone()?,
        )?)),
        #[cfg(not(feature = "http"))]
        WakeConfig::Webhook { .. } => Err("this build of taskbell lacks the http feature".into()),
    }
}
