//! What the page's buttons do. Each is a plain form, so it also works without the script.

use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use taskbell_core::base::parse_duration;
use taskbell_core::outbox::{self, Selection};
use taskbell_core::question::NewAnswer;
use taskbell_core::{Registry, Result, text};

use super::ErrorPage;
use crate::api::http::access::Caller;
use crate::api::http::routes::despite_hang_up;
use crate::runtime::wire::Problem;

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Action {
    Cancel { id: String },
    Ack { id: String },
    Answer { id: String, answer: String },
    Retry { id: String },
    Redirect { id: String, to: String },
    Dismiss { id: String },
    Pause { id: String, length: Option<String> },
    Resume { id: String },
}

pub async fn act(
    caller: Caller,
    headers: HeaderMap,
    form: Result<Form<Action>, FormRejection>,
) -> Response {
    let outcome = match form {
        Ok(Form(action)) => despite_hang_up(action.carry_out(caller.registry)).await,
        Err(fault) => Err(Problem::malformed(fault.body_text())),
    };
    let is_from_the_script = headers
        .get(header::ACCEPT)
        .is_some_and(|accept| accept == "text/plain");
    match outcome {
        Ok(said) if is_from_the_script => said.into_response(),
        Err(problem) if is_from_the_script => {
            (problem.code.status(), problem.detail).into_response()
        }
        Ok(_) => Redirect::to(&came_from(&headers).unwrap_or("/".into())).into_response(),
        Err(problem) => ErrorPage::from(problem).into_response(),
    }
}

fn came_from(headers: &HeaderMap) -> Option<String> {
    let page = Uri::try_from(headers.get(header::REFERER)?.as_bytes()).ok()?;
    Some(page.path_and_query()?.to_string()).filter(|path| !path.starts_with("//"))
}

impl Action {
    /// Says what came of it.
    async fn carry_out(self, registry: Registry) -> Result<String> {
        let (outbox, jobs) = (registry.outbox(), registry.jobs());
        let the_task = |id: String| Selection::These(vec![id.as_str().into()]);
        let said = match self {
            Self::Cancel { id } => {
                let cancelled = registry
                    .tasks()
                    .cancel_by(id.as_str(), Some("an operator"))
                    .await?;
                let stops = cancelled.stops.first().map(|one| one.stop.detail.as_str());
                format!(
                    "Cancelled {}: {}",
                    cancelled.task.title(),
                    stops.unwrap_or_default()
                )
            }
            Self::Ack { id } => {
                let task = registry
                    .tasks()
                    .acknowledge(id.as_str(), Some("an operator"));
                format!("{} is marked as seen.", task.await?.title())
            }
            Self::Answer { id, answer } => {
                let answered = registry
                    .questions()
                    .answer(id.as_str(), NewAnswer::new(answer))
                    .await?;
                format!("Answered: {}", answered.answer.unwrap_or_default())
            }
            Self::Retry { id } => {
                outbox
                    .retry(the_task(id), outbox::Redirect::default())
                    .await?;
                "Sending it again.".into()
            }
            Self::Redirect { id, to } => {
                let redirect = outbox::Redirect {
                    to: Some(text::bare(&to).parse()?),
                    account_id: None,
                };
                outbox.retry(the_task(id), redirect).await?;
                format!("Sending it to {to}.")
            }
            Self::Dismiss { id } => outbox
                .dismiss(the_task(id))
                .await
                .map(|_| "Dismissed.".into())?,
            Self::Pause { id, length } => {
                let length = length
                    .filter(|length| !length.is_empty())
                    .map(|length| parse_duration(&length))
                    .transpose()?;
                format!(
                    "{} is paused: nobody is told if it is late or fails.",
                    jobs.pause(&id, length).await?.name
                )
            }
            Self::Resume { id } => format!("{} is watched again.", jobs.resume(&id).await?.name),
        };
        Ok(text::excerpt(&said, 300))
    }
}
