//! What an agent asks of a person, put to its task's chat.

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, CreateElicitationResponse, ElicitationAcceptAction,
    ElicitationAction, ElicitationMode, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse,
};
use agent_client_protocol::{Error, RequestCancellation};
use taskbell_commands::asking;
use taskbell_core::question::{NewQuestion, Question, QuestionStatus, Withdrawal};
use taskbell_core::{Text, phrase};

use super::current::Current;
use super::form::{self, Field};
use super::{Turn, Update, permission};
use crate::runtime::app::App;

/// A request that waits for a person. The connection goes on meanwhile.
pub enum Request {
    Permission(
        Box<RequestPermissionRequest>,
        Responder<RequestPermissionResponse>,
    ),
    Form(
        Box<CreateElicitationRequest>,
        Responder<CreateElicitationResponse>,
    ),
}

/// The chat of one turn.
struct Chat<'a> {
    app: Option<&'a App>,
    turn: &'a Turn,
    by_agent: RequestCancellation,
}

/// Why there is no answer.
enum Unanswered {
    Expired,
    /// The turn, or the request, was cancelled.
    CalledOff,
    Unreachable,
}

impl Request {
    /// With no `app`, nobody can be asked. An error means that the agent has gone.
    pub async fn answer(
        self,
        app: Option<&App>,
        turn: &Turn,
        current: &Current,
    ) -> Result<(), Error> {
        let chat = |by_agent| Chat {
            app,
            turn,
            by_agent,
        };
        match self {
            Self::Permission(request, responder) => {
                let outcome = chat(responder.cancellation())
                    .permit(&request, current)
                    .await;
                responder.respond(RequestPermissionResponse::new(outcome))
            }
            Self::Form(request, responder) => {
                let action = match chat(responder.cancellation()).fill_in(&request).await {
                    Ok(action) => action,
                    Err(Unanswered::CalledOff) => ElicitationAction::Cancel,
                    Err(_) => ElicitationAction::Decline,
                };
                responder.respond(CreateElicitationResponse::new(action))
            }
        }
    }
}

impl Chat<'_> {
    async fn permit(
        &self,
        request: &RequestPermissionRequest,
        current: &Current,
    ) -> RequestPermissionOutcome {
        let (new, mut decisions) = permission::question(request);
        let (action, refusal) = (
            permission::action(request),
            permission::decide(request, false),
        );
        let (decision, action) = match self.ask(new).await {
            Ok(question) => {
                let chosen = question
                    .option_index
                    .map(usize::from)
                    .filter(|&index| index < decisions.len());
                (
                    chosen.map_or(refusal, |index| decisions.swap_remove(index)),
                    action,
                )
            }
            Err(Unanswered::CalledOff) => return RequestPermissionOutcome::Cancelled,
            Err(Unanswered::Expired) => (
                refusal,
                phrase!("stored-not-answered", action = action).into(),
            ),
            Err(Unanswered::Unreachable) => {
                (refusal, phrase!("stored-not-asked", action = action).into())
            }
        };
        current.with(|course| {
            if course.turn.prompt.task == self.turn.prompt.task {
                course.decided(request, action, decision.is_granted);
            }
        });
        decision.outcome
    }

    /// A question for each field of the form.
    async fn fill_in(
        &self,
        request: &CreateElicitationRequest,
    ) -> Result<ElicitationAction, Unanswered> {
        let ElicitationMode::Form(mode) = &request.mode else {
            return Ok(ElicitationAction::Decline);
        };
        let Some(fields) = Field::all_of(&mode.requested_schema) else {
            return Ok(ElicitationAction::Decline);
        };
        // With nothing to fill in, it asks for consent.
        if fields.is_empty()
            && self
                .ask(form::consent(&request.message))
                .await?
                .option_index
                != Some(0)
        {
            return Ok(ElicitationAction::Decline);
        }
        let mut content = std::collections::BTreeMap::new();
        for (index, field) in fields.iter().enumerate() {
            let mut preface = (index == 0).then(|| Text::from(&request.message));
            content.extend(loop {
                match field.read(&self.ask(field.question(preface)).await?) {
                    Ok(entry) => break entry,
                    Err(wanted) => {
                        preface = Some(phrase!("stored-answer-misfit", wanted = wanted).into())
                    }
                }
            });
        }
        Ok(ElicitationAction::Accept(
            ElicitationAcceptAction::new().content(content),
        ))
    }

    async fn ask(&self, new: NewQuestion) -> Result<Question, Unanswered> {
        let Turn { prompt, cancel, .. } = self.turn;
        let unreachable = |why: Text| {
            self.turn.report(Update::Activity(
                phrase!("stored-agent-chat-unreachable", why = why).into(),
            ));
            Unanswered::Unreachable
        };
        let app = self
            .app
            .ok_or_else(|| unreachable(phrase!("stored-part-no-config").into()))?;
        let ledger = app
            .ledger()
            .map_err(|error| unreachable(error.to_string().into()))?;
        let give_up = async {
            app.nudge();
            tokio::select! {
                () = cancel.cancelled() => Withdrawal::TaskEnded,
                () = self.by_agent.cancelled() => Withdrawal::GaveUp,
            }
        };
        let closed = asking::ask(
            &ledger,
            prompt.task.as_str(),
            new.within(prompt.answer_wait),
            give_up,
        )
        .await;
        app.nudge();
        let question = closed.map_err(|error| unreachable(error.text()))?;
        match (question.status, &question.error) {
            _ if cancel.is_cancelled() => Err(Unanswered::CalledOff),
            (QuestionStatus::Answered, _) => Ok(question),
            (QuestionStatus::Expired, _) => Err(Unanswered::Expired),
            (_, Some(why)) => Err(unreachable(why.into())),
            _ => Err(Unanswered::CalledOff),
        }
    }
}
