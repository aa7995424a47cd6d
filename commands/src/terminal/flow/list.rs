use serde_json::json;
use taskbell_core::flow::{FlowDetail, FlowFilter, FlowStatus};
use taskbell_core::task::Cursor;
use taskbell_core::{Result, text};

use crate::Ledger;
use crate::ops::ListFlows;
use crate::terminal::paging::{Extent, Listing, Rows};
use crate::terminal::table::{cell, status_cell};
use crate::terminal::{Terminal, words};

/// Each flow comes with its tasks, so pages are short.
const PAGE: usize = 100;

#[derive(Debug, clap::Args)]
pub struct FlowListArgs {
    /// Only this status: queued, running, waiting, blocked, succeeded, failed, cancelled or lost
    #[arg(long)]
    status: Option<FlowStatus>,
    #[command(flatten)]
    pub(super) extent: Extent,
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
