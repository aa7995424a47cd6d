//! The `tasks flow` commands.

use serde_json::{Value, json};
use taskbell_core::base::Json;
use taskbell_core::flow::{
    Flow, FlowAction, FlowDetail, FlowFilter, FlowStatus, FlowStep, NewFlow,
};
use taskbell_core::route::{Origin, SessionKey};
use taskbell_core::task::Cursor;
use taskbell_core::{AccountId, Error, Result, text};

use super::flags::parse_json;
use super::list::{Extent, Listing, Rows};
use super::output::{Fields, Format, cell, status_cell};
use super::{Change, Terminal, words};
use crate::Ledger;
use crate::ops::{AdvanceFlow, CancelFlow, CreateFlow, GetFlow, ListFlows};

/// Each flow comes with its tasks, so pages are short.
const PAGE: usize = 100;

#[derive(Debug, clap::Args)]
pub struct FlowArgs {
    #[command(subcommand)]
    command: FlowCommand,
}

#[derive(Debug, clap::Subcommand)]
enum FlowCommand {
    /// List flows, newest first
    List(FlowListArgs),
    /// Show a flow and its tasks
    Show(OneFlow),
    /// Cancel a flow's active tasks, and refuse it new ones
    Cancel(OneFlow),
    /// Create a flow at revision 0, and print its id
    Create(CreateArgs),
    /// Pause a flow between steps, and print its new revision
    Wait {
        #[command(flatten)]
        args: StepArgs,
        /// What it waits for
        #[arg(long = "for", value_name = "TEXT", allow_hyphen_values = true)]
        awaited: Option<String>,
        /// What it waits for, as JSON
        #[arg(long = "for-json", value_name = "JSON", value_parser = parse_json, conflicts_with = "awaited")]
        awaited_json: Option<Json>,
    },
    /// Pause a flow until someone follows up, and print its new revision
    Block {
        #[command(flatten)]
        args: StepArgs,
        /// The task of this flow that blocks it
        #[arg(long)]
        task: Option<String>,
        /// Why it is blocked
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// Set a flow running again or move it to another step, and print its new revision
    Resume(StepArgs),
    /// End a flow as succeeded, and print its new revision
    Finish(StepArgs),
    /// End a flow as failed, and print its new revision
    Fail {
        #[command(flatten)]
        args: StepArgs,
        /// Why it failed
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
}

#[derive(Debug, clap::Args)]
pub struct OneFlow {
    /// A flow id or the start of one, or its owner's session key
    #[arg(value_name = "FLOW")]
    lookup: String,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, clap::Args)]
pub struct CreateArgs {
    /// What the flow is for
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    goal: String,
    /// Where its tasks report
    #[arg(long, value_name = "TARGET")]
    to: Option<Origin>,
    /// The bot account that they report through
    #[arg(long, value_name = "ID")]
    account: Option<AccountId>,
    /// The session that it belongs to
    #[arg(long, value_name = "KEY")]
    session: Option<SessionKey>,
    /// A name for the script that drives it
    #[arg(long, value_name = "ID")]
    controller: Option<String>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, clap::Args)]
pub struct StepArgs {
    #[command(flatten)]
    flow: OneFlow,
    /// The revision that you last saw; if the flow has moved on, nothing changes
    #[arg(long, value_name = "N")]
    revision: u32,
    #[command(flatten)]
    place: Place,
}

#[derive(Debug, clap::Args)]
struct Place {
    /// The step that it is on
    #[arg(long, value_name = "TEXT")]
    pub step: Option<String>,
    /// Any JSON to keep with it
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    pub state: Option<Json>,
}

impl Terminal<'_> {
    pub(super) async fn flow(&mut self, FlowArgs { command }: FlowArgs) -> Result<()> {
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
                    words::with_stops(standing(&done.flow.flow), &done.stops)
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

#[derive(Debug, clap::Args)]
pub struct FlowListArgs {
    /// Only this status: queued, running, waiting, blocked, succeeded, failed, cancelled or lost
    #[arg(long)]
    status: Option<FlowStatus>,
    #[command(flatten)]
    extent: Extent,
}

impl Listing for FlowListArgs {
    type Row = FlowDetail;
    const NAME: &str = "flows";

    fn echo(&self) -> String {
        format!(r#""status":{}"#, json!(self.status))
    }

    async fn page(
        &self,
        ledger: &Ledger,
        from: Option<Cursor>,
        wanted: usize,
    ) -> Result<Rows<FlowDetail>> {
        let mut filter = FlowFilter::default();
        (filter.status, filter.cursor, filter.limit) = (self.status, from, Some(wanted.min(PAGE)));
        let page = ledger.call::<ListFlows>((), filter).await?;
        Ok((page.flows, page.next_cursor))
    }

    async fn table(&self, terminal: &Terminal<'_>, flows: Vec<FlowDetail>) -> Result<String> {
        let now = terminal.ledger.now();
        let rows = flows.iter().map(
            |FlowDetail {
                 flow, task_summary, ..
             }| {
                let note = flow
                    .awaited()
                    .or(flow.current_step.clone())
                    .map(|note| format!(": {}", words::excerpt(&note)));
                [
                    cell(flow.flow_id.short()),
                    cell(flow.sync_mode),
                    status_cell(flow.status.as_str()),
                    cell(flow.revision),
                    cell(format!("{}/{}", task_summary.terminal, task_summary.total)),
                    cell(text::duration(now.since(flow.created_at))),
                    cell(words::excerpt(&flow.goal) + &note.unwrap_or_default()),
                ]
            },
        );
        Ok(terminal.screen.table(
            ["ID", "MODE", "STATUS", "REV", "ENDED", "AGE", "GOAL"],
            rows,
        ))
    }
}

fn standing(flow: &Flow) -> String {
    format!(
        "Flow {} ({}): {}",
        flow.flow_id.short(),
        words::excerpt(&flow.goal),
        flow.status
    )
}

impl Terminal<'_> {
    fn describe_flow(&self, FlowDetail { flow, tasks, .. }: &FlowDetail) -> String {
        let moment = |at| words::moment(at, self.ledger.now());
        let mut fields = Fields::default();
        fields.add("Id", &flow.flow_id);
        fields.add("Goal", &flow.goal);
        fields.add("Status", flow.status);
        fields.add("Revision", flow.revision);
        fields.add("Mode", flow.sync_mode);
        fields.add_if_any("Controller", flow.controller_id.as_ref());
        fields.add_if_any("Owner", flow.owner_key.as_ref());
        fields.add_if_any("Route", flow.requester_origin.as_ref().map(words::route));
        fields.add_if_any("Step", flow.current_step.as_ref());
        fields.add_if_any(
            if flow.blocked_summary.is_some() {
                "Reason"
            } else {
                "Waits for"
            },
            flow.awaited(),
        );
        fields.add_if_any("Blocked by", flow.blocked_task_id.as_ref());
        fields.add_if_any("State", flow.state_json.as_ref().map(|state| &state.0));
        fields.add("Created", moment(flow.created_at));
        fields.add("Updated", moment(flow.updated_at));
        fields.add_if_any(
            "Cancel",
            flow.cancel_requested_at
                .map(|at| format!("asked for at {}", moment(at))),
        );
        fields.add_if_any("Ended", flow.ended_at.map(moment));
        if tasks.is_empty() {
            fields.finish()
        } else {
            format!("{}\n\n{}", fields.finish(), self.task_table(tasks))
        }
    }
}
