use taskbell_core::AccountId;
use taskbell_core::base::Json;
use taskbell_core::route::{Origin, SessionKey};

use super::list::FlowListArgs;
use crate::terminal::flags::parse_json;
use crate::terminal::output::Format;

#[derive(Debug, clap::Subcommand)]
pub enum FlowCommand {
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
    pub(super) lookup: String,
    #[command(flatten)]
    pub(super) format: Format,
}

#[derive(Debug, clap::Args)]
pub struct CreateArgs {
    /// What the flow is for
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(super) goal: String,
    /// Where its tasks report
    #[arg(long, value_name = "TARGET")]
    pub(super) to: Option<Origin>,
    /// The bot account that they report through
    #[arg(long, value_name = "ID")]
    pub(super) account: Option<AccountId>,
    /// The session that it belongs to
    #[arg(long, value_name = "KEY")]
    pub(super) session: Option<SessionKey>,
    /// A name for the script that drives it
    #[arg(long, value_name = "ID")]
    pub(super) controller: Option<String>,
    #[command(flatten)]
    pub(super) place: Place,
    #[command(flatten)]
    pub(super) format: Format,
}

#[derive(Debug, clap::Args)]
pub struct StepArgs {
    #[command(flatten)]
    pub(super) flow: OneFlow,
    /// The revision that you last saw; if the flow has moved on, nothing changes
    #[arg(long, value_name = "N")]
    pub(super) revision: u32,
    #[command(flatten)]
    pub(super) place: Place,
}

#[derive(Debug, clap::Args)]
pub(super) struct Place {
    /// The step that it is on
    #[arg(long, value_name = "TEXT")]
    pub step: Option<String>,
    /// Any JSON to keep with it
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    pub state: Option<Json>,
}
