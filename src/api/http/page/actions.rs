//! What the page's buttons do. Each is a plain form, so it also works without the script.

use axum::extract::rejection::FormRejection;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Redirect};
use axum::{Extension, Form};
use serde::Deserialize;
use taskbell_core::base::parse_duration;
use taskbell_core::job::{Job, JobState};
use taskbell_core::outbox::{self, Selection};
use taskbell_core::question::NewAnswer;
use taskbell_core::{Error, Registry, Result, Task, text};

use super::errors::is_from_the_script;
use super::look::{self, Look};
use super::{Shown, session};
use crate::api::http::access::Caller;
use crate::api::http::routes::despite_hang_up;
use crate::runtime::wire::Problem;

const WHO: Option<&str> = Some("an operator");

#[derive(Deserialize)]
pub struct Press {
    id: String,
    /// How the page showed the thing, for an action that would also work on what it has since become.
    #[serde(default)]
    saw: String,
    #[serde(flatten)]
    action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Action {
    Cancel,
    Ack,
    AckRepeats,
    AckJob,
    Answer { answer: String },
    Retry,
    Redirect { to: String },
    Dismiss,
    Pause { length: Option<String> },
    Resume,
}

/// What an action on a job rests on. That a run begins, or that another fails, changes nothing of it.
pub fn of_job(job: &Job) -> String {
    match job.state {
        JobState::Paused | JobState::Late => job.state.to_string(),
        _ if job.failures > 0 => JobState::Failing.to_string(),
        _ => JobState::Up.to_string(),
    }
}

/// What an action on a task's notice rests on.
pub fn of_notice(task: &Task) -> String {
    format!(
        "{} {}",
        task.delivery_status,
        look::chat(&task.route).unwrap_or_default()
    )
}

fn changed() -> Error {
    Error::refused("That has changed since the page showed it, so nothing was done.")
}

pub async fn act(
    caller: Caller,
    Extension(at): Extension<Look>,
    headers: HeaderMap,
    form: Result<Form<Press>, FormRejection>,
) -> Shown {
    let Form(press) = form.map_err(|fault| Problem::malformed(fault.body_text()))?;
    let said = despite_hang_up(press.carry_out(caller.registry)).await?;
    Ok(match is_from_the_script(&headers) {
        true => said.into_response(),
        false => Redirect::to(&came_from(&headers).unwrap_or(at.root + "/")).into_response(),
    })
}

fn came_from(headers: &HeaderMap) -> Option<String> {
    let page = Uri::try_from(headers.get(header::REFERER)?.as_bytes()).ok()?;
    Some(page.path_and_query()?.to_string()).filter(|path| session::root_of(path).is_some())
}

impl Press {
    /// Refuses it if its thing is not as the page showed it. The ledger itself refuses a late answer or cancel.
    async fn check(&self, registry: &Registry) -> Result<()> {
        let task = async || {
            registry
                .tasks()
                .get(self.id.as_str())
                .await
                .map(|it| it.task)
        };
        let is_as_shown = match self.action {
            Action::Cancel | Action::Answer { .. } | Action::AckRepeats => true,
            Action::Ack => task().await?.seen.is_none(),
            Action::Retry | Action::Redirect { .. } | Action::Dismiss => {
                of_notice(&task().await?) == self.saw
            }
            Action::AckJob | Action::Pause { .. } | Action::Resume => {
                of_job(&registry.jobs().get(&self.id).await?) == self.saw
            }
        };
        is_as_shown.then_some(()).ok_or_else(changed)
    }

    /// Says what came of it.
    async fn carry_out(self, registry: Registry) -> Result<String> {
        self.check(&registry).await?;
        let (tasks, outbox, jobs) = (registry.tasks(), registry.outbox(), registry.jobs());
        let id = self.id.as_str();
        let the_task = || Selection::These(vec![id.into()]);
        let said = match self.action {
            Action::Cancel => {
                let cancelled = tasks.cancel_by(id, WHO).await?;
                let stops = cancelled.stops.first().map(|one| one.stop.detail.as_str());
                format!(
                    "Cancelled {}: {}",
                    cancelled.task.title(),
                    stops.unwrap_or_default()
                )
            }
            Action::Ack => format!(
                "{} is marked as seen.",
                tasks.acknowledge(id, WHO).await?.title()
            ),
            Action::AckRepeats => match registry
                .health()
                .acknowledge_repeats(id.parse()?, WHO)
                .await?
            {
                0 => return Err(changed()),
                count => format!(
                    "Marked as seen: {}.",
                    look::counted(count as u64, "failure")
                ),
            },
            Action::AckJob => {
                jobs.acknowledge(id, WHO).await?;
                format!("{id} is marked as seen.")
            }
            Action::Answer { answer } => {
                let answered = registry
                    .questions()
                    .answer(id, NewAnswer::new(answer))
                    .await?;
                format!("Answered: {}", answered.answer.unwrap_or_default())
            }
            Action::Retry => {
                outbox
                    .retry(the_task(), outbox::Redirect::default())
                    .await?;
                "Sending it again.".into()
            }
            Action::Redirect { to } => {
                let redirect = outbox::Redirect {
                    to: Some(text::bare(&to).parse()?),
                    account_id: None,
                };
                outbox.retry(the_task(), redirect).await?;
                format!("Sending it to {to}.")
            }
            Action::Dismiss => outbox
                .dismiss(the_task())
                .await
                .map(|_| "Dismissed.".into())?,
            Action::Pause { length } => {
                let length = length
                    .filter(|length| !length.is_empty())
                    .map(|length| parse_duration(&length))
                    .transpose()?;
                format!(
                    "{} is paused: nobody is told if it is late or fails.",
                    jobs.pause(id, length).await?.name
                )
            }
            Action::Resume => format!("{} is watched again.", jobs.resume(id).await?.name),
        };
        Ok(text::excerpt(&said, 300))
    }
}
