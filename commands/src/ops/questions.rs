//! Questions to a chat. [`asking`](crate::asking) asks and waits in one.

use serde::{Deserialize, Serialize};
use taskbell_core::base::QuestionId;
use taskbell_core::question::{NewAnswer, NewQuestion, Question, Withdrawal};
use taskbell_core::{Redactor, Registry, Result};

use super::Method::{Get, Post};
use super::{Body, Operation, OptionalBody, Scope, Spec, Wait};

#[cfg(feature = "openapi")]
pub(super) fn serve(server: &mut impl super::Server) {
    server.serve::<AskQuestion>();
    server.serve::<GetQuestion>();
    server.serve::<AnswerQuestion>();
    server.serve::<WithdrawQuestion>();
}

/// How long an asker on another machine may be out of touch before the daemon takes it for dead.
const ASKER_LEASE_MS: u64 = 15_000;

pub struct AskQuestion;

impl Operation for AskQuestion {
    const SPEC: Spec = Spec {
        name: "ask_question",
        about: "Put a question to a task's chat\n\n\
            It is refused if no chat could answer. With a `questionId` it is safe to repeat.",
        route: (Post, "/v1/tasks/{lookup}/questions"),
        scopes: Scope::WORKING,
        answers: &[(201, "The question")],
    };
    const IS_REPEATABLE: bool = true;
    type Path = String;
    type Input = Body<NewQuestion>;
    type Answer = Question;

    async fn run(registry: &Registry, task: String, Body(new): Self::Input) -> Result<Question> {
        registry.questions().relay(task.as_str(), new).await
    }

    fn outgoing(Body(mut new): Self::Input, redactor: &Redactor) -> Result<Self::Input> {
        new.question_id.get_or_insert_with(QuestionId::random);
        new.lease_ms.get_or_insert(ASKER_LEASE_MS);
        new.admitted(redactor).map(Body)
    }
}

pub struct GetQuestion;

impl Operation for GetQuestion {
    const SPEC: Spec = Spec {
        name: "get_question",
        about: "Get a question, optionally waiting for it to close",
        route: (Get, "/v1/questions/{id}"),
        scopes: Scope::ANY,
        answers: &[(200, "The question, closed or not")],
    };
    type Path = String;
    type Input = Wait;
    type Answer = Question;

    async fn run(registry: &Registry, question: String, wait: Wait) -> Result<Question> {
        let (questions, patience) = (registry.questions(), wait.patience()?);
        let id = questions.get(question.as_str()).await?.question_id;
        questions.wait(&id, patience).await
    }
}

pub struct AnswerQuestion;

impl Operation for AnswerQuestion {
    const SPEC: Spec = Spec {
        name: "answer_question",
        about: "Answer a question\n\n\
            An answer that comes late, or is not among the options, is refused.",
        route: (Post, "/v1/questions/{id}/answer"),
        scopes: Scope::ADMIN_ONLY,
        answers: &[(200, "The answered question")],
    };
    type Path = String;
    type Input = Body<NewAnswer>;
    type Answer = Question;

    async fn run(
        registry: &Registry,
        question: String,
        Body(answer): Self::Input,
    ) -> Result<Question> {
        registry.questions().answer(question.as_str(), answer).await
    }
}

pub struct WithdrawQuestion;

impl Operation for WithdrawQuestion {
    const SPEC: Spec = Spec {
        name: "withdraw_question",
        about: "Take a question back",
        route: (Post, "/v1/questions/{id}/withdraw"),
        scopes: Scope::WORKING,
        answers: &[(200, "The question, which may have been answered first")],
    };
    const IS_REPEATABLE: bool = true;
    type Path = String;
    type Input = OptionalBody<Withdraw>;
    type Answer = Question;

    async fn run(
        registry: &Registry,
        question: String,
        OptionalBody(withdraw): Self::Input,
    ) -> Result<Question> {
        let questions = registry.questions();
        let id = questions.get(question.as_str()).await?.question_id;
        questions.withdraw(&id, withdraw.reason).await
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Withdraw {
    /// `gave_up` unless given.
    #[serde(default = "gave_up")]
    pub reason: Withdrawal,
}

fn gave_up() -> Withdrawal {
    Withdrawal::GaveUp
}
