//! `confirm`, `ask` and `tasks answer`.

use std::time::Duration;

use taskbell_core::base::parse_duration;
use taskbell_core::question::{NewAnswer, NewQuestion, Question, Withdrawal};
use taskbell_core::{Result, RuntimeKind, text};

use super::flags::{enclosing_task, enclosing_task_in};
use super::output::Format;
use super::{Change, TaskFlags, Terminal};
use crate::asking;
use crate::ops::AnswerQuestion;

/// The arguments of `confirm`.
#[derive(Debug, clap::Args)]
pub struct ConfirmArgs {
    /// What to ask
    text: String,
    /// How long to wait for an answer, like 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1h")]
    wait: Duration,
    #[command(flatten)]
    flags: TaskFlags,
    #[command(flatten)]
    format: Format,
}

/// The arguments of `ask`.
#[derive(Debug, clap::Args)]
pub struct AskArgs {
    /// An answer to offer; give it up to 10 times. With none, any text is an answer
    #[arg(long = "option", value_name = "TEXT", allow_hyphen_values = true)]
    options: Vec<String>,
    #[command(flatten)]
    asking: ConfirmArgs,
}

#[derive(Debug, clap::Args)]
pub struct AnswerArgs {
    /// A question's id or the start of one, or a task that has one open question
    #[arg(value_name = "ID")]
    lookup: String,
    /// One of its options, or any text if it has none
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    format: Format,
}

impl Terminal<'_> {
    /// Asks for a yes or a no, and returns the question once it has closed. See [`asking::ask`] for `give_up`.
    pub async fn confirm(
        &mut self,
        args: ConfirmArgs,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<Question> {
        self.put_as_told(NewQuestion::confirm(&args.text), args, give_up)
            .await
    }

    /// As [`Self::confirm`], for an option or any text. It prints the answer.
    pub async fn ask(
        &mut self,
        AskArgs { options, asking }: AskArgs,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<Question> {
        let (new, format) = (NewQuestion::choice(&asking.text, options), asking.format);
        let question = self.put_as_told(new, asking, give_up).await?;
        if let Some(answer) = question.answer.as_ref().filter(|_| !format.json) {
            self.out.line(answer)?;
        }
        Ok(question)
    }

    async fn put_as_told(
        &mut self,
        new: NewQuestion,
        args: ConfirmArgs,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<Question> {
        let question = self.put(new.within(args.wait), args.flags, give_up).await?;
        if args.format.json {
            self.out.json(&question)?;
        }
        Ok(question)
    }

    /// Asks as the task that this process runs inside, or as one of its own.
    pub(super) async fn put(
        &mut self,
        new: NewQuestion,
        mut flags: TaskFlags,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<Question> {
        let is_placed = names_a_place(&flags);
        if flags.parent.is_none() {
            flags.parent = enclosing_task_in(self.ledger).await;
        }
        self.change = Some(Change::Written);
        match flags.parent.clone().filter(|_| !is_placed) {
            Some(enclosing) => asking::ask(self.ledger, &enclosing, new, give_up).await,
            None => {
                let mut task = flags.new_task(RuntimeKind::Cli, &new.text);
                task.host.clone_from(&self.host);
                asking::ask_alone(self.ledger, task, new, give_up).await
            }
        }
    }

    pub(super) async fn answer(
        &mut self,
        AnswerArgs {
            lookup,
            text,
            format,
        }: AnswerArgs,
    ) -> Result<()> {
        let mut answer = NewAnswer::new(text);
        answer.from_task_id = enclosing_task().and_then(|id| id.parse().ok());
        let question = self.ledger.call::<AnswerQuestion>(&lookup, answer).await?;
        self.change = Some(Change::Written);
        self.out.answer(format, &question, |question| {
            let answer = question.answer.as_deref().unwrap_or_default();
            format!(
                "Answered {} with {}",
                text::quoted(&question.text),
                text::quoted(answer)
            )
        })
    }
}

/// Whether the flags say where the question belongs, so that it needs a task of its own even inside a `run`.
fn names_a_place(flags: &TaskFlags) -> bool {
    flags.to.is_some()
        || flags.account.is_some()
        || flags.session.is_some()
        || flags.parent.is_some()
        || flags.flow.is_some()
}
