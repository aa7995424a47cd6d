//! Calling an agent that has an event in its inbox: by a command, or by a signed webhook.

mod call;
mod command;
#[cfg(feature = "http")]
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use taskbell_core::inbox::{Answer, BatchHandler, Event, InboxHandler, Waker};

use self::call::{Call, Failure};
use crate::config::WakeConfig;
use crate::runtime::app::App;
use crate::runtime::resident::DEFAULT_HEARTBEAT;

struct Agent {
    by: Box<dyn Call>,
    takes_batches: bool,
}

#[async_trait]
impl InboxHandler for Agent {
    async fn wake(&self, event: &Event) -> Result<Answer, Failure> {
        self.by
            .call(event.id.as_str(), serde_json::to_string(event)?)
            .await
    }

    fn batches(&self) -> Option<&dyn BatchHandler> {
        self.takes_batches.then_some(self)
    }
}

#[async_trait]
impl BatchHandler for Agent {
    async fn wake_for_all(&self, events: &[Event]) -> Result<Answer, Failure> {
        let ids: Vec<_> = events.iter().map(|event| event.id.as_str()).collect();
        let body = serde_json::json!({ "events": events });
        self.by.call(&ids.join("_"), body.to_string()).await
    }
}

/// One for each agent that can be woken. An agent that cannot is not attached, so its chats are told directly.
pub fn wakers(app: &App) -> Vec<Waker> {
    let waker = |(agent, wake): (&taskbell_core::AgentId, _)| {
        let by = way_to_call(app, wake)
            .inspect_err(|fault| tracing::error!("agent {agent} cannot be woken: {fault}"));
        let config = app.config.agents.get(agent)?;
        let handler = Agent {
            by: by.ok()?,
            takes_batches: config.takes_batches,
        };
        Some(Waker::new(
            &app.registry,
            agent.clone(),
            Arc::new(handler),
            config.heartbeat.unwrap_or(DEFAULT_HEARTBEAT),
        ))
    };
    app.config.wakes.iter().filter_map(waker).collect()
}

fn way_to_call(app: &App, wake: &WakeConfig) -> Result<Box<dyn Call>, Failure> {
    match wake {
        WakeConfig::Command(line) => Ok(Box::new(command::Command {
            line: line.clone(),
            paths: app.paths.clone(),
            redactor: app.config.settings.redactor.clone(),
        })),
        #[cfg(feature = "http")]
        WakeConfig::Webhook { url, secret } => Ok(Box::new(webhook::Webhook::new(
            url.clone(),
            &secret.clone()?,
        )?)),
        #[cfg(not(feature = "http"))]
        WakeConfig::Webhook { .. } => Err("this build of taskbell lacks the http feature".into()),
    }
}
