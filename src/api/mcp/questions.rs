//! The questions that this server's agent has asked. A person can take longer than a client lets one call take, so each
//! is waited for in the background, and is withdrawn when the server exits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use taskbell_commands::{Ledger, asking};
use taskbell_core::base::QuestionId;
use taskbell_core::question::{NewQuestion, Question, Withdrawal};
use taskbell_core::{Error, NewTask, Result, text};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::runtime::app::App;

/// Whose question it is.
pub enum Owner {
    Task(String),
    /// A task that is made for it.
    New(Box<NewTask>),
}

#[derive(Clone)]
struct Waiting {
    closed: watch::Receiver<Option<Result<Question>>>,
    give_up: CancellationToken,
}

#[derive(Default)]
pub struct Questions(Mutex<HashMap<QuestionId, Waiting>>);

impl Questions {
    fn all(&self) -> MutexGuard<'_, HashMap<QuestionId, Waiting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once the question has been recorded or refused. [`Self::wait`] tells which.
    pub async fn ask(
        &self,
        app: Arc<App>,
        ledger: Ledger,
        owner: Owner,
        mut new: NewQuestion,
    ) -> QuestionId {
        let id = new.question_id.insert(QuestionId::random()).clone();
        let ((close, closed), (recorded, is_recorded)) = (watch::channel(None), oneshot::channel());
        let give_up = CancellationToken::new();
        let given_up = give_up.clone().cancelled_owned();
        self.all().insert(id.clone(), Waiting { closed, give_up });
        tokio::spawn(async move {
            let give_up = async {
                app.nudge();
                let _ = recorded.send(());
                given_up.await;
                Withdrawal::GaveUp
            };
            close.send_replace(Some(match owner {
                Owner::Task(task) => asking::ask(&ledger, &task, new, give_up).await,
                Owner::New(task) => asking::ask_alone(&ledger, *task, new, give_up).await,
            }));
            app.nudge();
        });
        if is_recorded.await.is_err() {
            let _ = self
                .wait(id.as_str(), Duration::MAX, &CancellationToken::new())
                .await;
        }
        id
    }

    /// The question once it has closed, or word that it is open. A call that the client cancels withdraws it.
    pub async fn wait(
        &self,
        id: &str,
        patience: Duration,
        call: &CancellationToken,
    ) -> Result<Value> {
        let found = id.parse().ok().and_then(|id| self.all().get(&id).cloned());
        let Waiting {
            mut closed,
            give_up,
        } = found.ok_or_else(|| {
            Error::not_found(format!(
                "you have asked no question {}; pass the questionId that ask_user gave",
                text::quoted(id)
            ))
        })?;
        let waiting = tokio::time::timeout(patience, closed.wait_for(Option::is_some));
        if call.run_until_cancelled(waiting).await.is_none() {
            give_up.cancel();
        }
        let question = closed.borrow().clone().transpose()?;
        Ok(question.map_or_else(
            || json!({ "questionId": id, "status": "open" }),
            |closed| json!(closed),
        ))
    }
}
