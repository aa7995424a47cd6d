//! The `tasks flow` commands.

mod args;
mod list;
mod view;

use serde_json::Value;
use taskbell_core::base::Json;
use taskbell_core::flow::{FlowAction, FlowStep, NewFlow};
use taskbell_core::{Error, Result};

use self::args::{CreateArgs, OneFlow, StepArgs};
use super::{Change, Terminal, words};
use crate::ops::{AdvanceFlow, CancelFlow, CreateFlow, GetFlow};

pub use self::args::FlowCommand;

impl Terminal<'_> {
    pub(super) async fn flow(&mut self, command: FlowCommand) -> Result<()> {
        let mut step = FlowStep::default();
        match command {
            FlowCommand::List(args) => self.print_list(&args, args.extent).await,
            FlowCommand::Show(OneFlow { lookup, format }) => {
                let detail = self.ledger.call::<GetFlow>(lookup, ()).await?;
                if format.json {
                    self.out.json(&detail)
                } else {
                    self.out.line(self.describe_flow(&detail))
                }
            }
            FlowCommand::Cancel(OneFlow { lookup, format }) => {
                let cancelled = self.ledger.call::<CancelFlow>(lookup, ()).await?;
                self.change = Some(Change::NoticeDue(None));
                self.out.answer(format, &cancelled, |done| {
                    words::with_stops(view::standing(&done.flow.flow), &done.stops)
                })
            }
            FlowCommand::Create(args) => self.create_flow(args).await,
            FlowCommand::Wait {
                args,
                awaited,
                awaited_json,
            } => {
                step.wait_json = awaited_json.or(awaited.map(|text| Json(Value::String(text))));
                self.advance(FlowAction::Wait, args, step).await
            }
            FlowCommand::Block { args, task, reason } => {
                (step.blocked_task_id, step.blocked_summary) = (task, reason);
                self.advance(FlowAction::Block, args, step).await
            }
            FlowCommand::Resume(args) => self.advance(FlowAction::Resume, args, step).await,
            FlowCommand::Finish(args) => self.advance(FlowAction::Finish, args, step).await,
            FlowCommand::Fail { args, reason } => {
                step.blocked_summary = reason;
                self.advance(FlowAction::Fail, args, step).await
            }
        }
    }

    async fn create_flow(&mut self, args: CreateArgs) -> Result<()> {
        let mut origin = args.to.unwrap_or_default();
        origin.account_id = args.account;
        let mut new = NewFlow::default();
        (new.goal, new.owner_key, new.requester_origin) = (args.goal, args.session, Some(origin));
        (new.controller_id, new.current_step, new.state_json) =
            (args.controller, args.place.step, args.place.state);
        let flow = self.ledger.call::<CreateFlow>((), new).await?;
        self.change = Some(Change::Written);
        self.out
            .answer(args.format, &flow, |flow| flow.flow_id.to_string())
    }

    /// Prints the new revision, which is what a script needs for its next step.
    async fn advance(
        &mut self,
        action: FlowAction,
        args: StepArgs,
        mut step: FlowStep,
    ) -> Result<()> {
        let StepArgs {
            flow: OneFlow { lookup, format },
            revision,
            place,
        } = args;
        (step.expected_revision, step.current_step, step.state_json) =
            (revision, place.step, place.state);
        let advanced = self
            .ledger
            .call::<AdvanceFlow>((lookup, action), step)
            .await;
        if let (Err(Error::Conflict(current)), true) = (&advanced, format.json) {
            self.out.json(current)?;
        }
        let flow = advanced?;
        self.change = Some(Change::Written);
        self.out
            .answer(format, &flow, |flow| flow.revision.to_string())
    }
}
