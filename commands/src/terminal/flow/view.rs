use taskbell_core::flow::{Flow, FlowDetail};

use crate::terminal::table::Fields;
use crate::terminal::{Terminal, words};

pub(super) fn standing(flow: &Flow) -> String {
    format!(
        "Flow {} ({}): {}",
        flow.flow_id.short(),
        words::excerpt(&flow.goal),
        flow.status
    )
}

impl Terminal<'_> {
    pub(super) fn describe_flow(&self, FlowDetail { flow, tasks, .. }: &FlowDetail) -> String {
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
