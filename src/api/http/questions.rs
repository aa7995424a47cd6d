use axum::Json;
use axum::http::StatusCode;
use taskbell_core::question::{NewAnswer, NewQuestion, Question};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::context::{Reply, Routes, State};
use super::extract::{Body, Path, Query};
use super::tasks::InPath;
use crate::runtime::wire::problem::Problem;
use crate::runtime::wire::{Wait, Withdraw};

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(ask_question))
        .routes(routes!(get_question))
        .routes(routes!(answer_question))
        .routes(routes!(withdraw_question))
}

#[derive(serde::Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Named {
    /// A question's id or the start of one, or a lookup of a task that has one open question.
    id: String,
}

/// Put a question to a task's chat
///
/// It is refused if no chat could answer. With a `questionId` it is safe to repeat.
#[utoipa::path(post, path = "/v1/tasks/{lookup}/questions", params(InPath), request_body = NewQuestion,
    responses((status = CREATED, body = Question, description = "The question")))]
async fn ask_question(
    api: State,
    Path(task): Path<InPath>,
    Body(new): Body<NewQuestion>,
) -> Result<(StatusCode, Json<Question>), Problem> {
    let question = api.registry.questions().relay(task, new).await?;
    Ok((StatusCode::CREATED, Json(question)))
}

/// Get a question, optionally waiting for it to close
#[utoipa::path(get, path = "/v1/questions/{id}", params(Named, Wait),
    responses((status = OK, body = Question, description = "The question, closed or not")))]
async fn get_question(
    api: State,
    Path(Named { id }): Path<Named>,
    Query(wait): Query<Wait>,
) -> Reply<Question> {
    let (questions, patience) = (api.registry.questions(), wait.patience()?);
    let question = questions.get(id.as_str()).await?;
    let waiting = questions.wait(&question.question_id, patience);
    let waited = api.daemon.shutdown.run_until_cancelled(waiting).await;
    Ok(Json(waited.transpose()?.unwrap_or(question)))
}

/// Answer a question
///
/// An answer that comes late, or is not among the options, is refused.
#[utoipa::path(post, path = "/v1/questions/{id}/answer", params(Named), request_body = NewAnswer,
    responses((status = OK, body = Question, description = "The answered question")))]
async fn answer_question(
    api: State,
    Path(Named { id }): Path<Named>,
    Body(answer): Body<NewAnswer>,
) -> Reply<Question> {
    Ok(Json(
        api.registry.questions().answer(id.as_str(), answer).await?,
    ))
}

/// Take a question back
#[utoipa::path(post, path = "/v1/questions/{id}/withdraw", params(Named), request_body = Option<Withdraw>,
    responses((status = OK, body = Question, description = "The question, which may have been answered first")))]
async fn withdraw_question(
    api: State,
    Path(Named { id }): Path<Named>,
    Body(Withdraw { reason }): Body<Withdraw>,
) -> Reply<Question> {
    let questions = api.registry.questions();
    let id = questions.get(id.as_str()).await?.question_id;
    Ok(Json(questions.withdraw(&id, reason).await?))
}
