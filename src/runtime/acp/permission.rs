//! Answering an agent that asks for permission.

use agent_client_protocol::v1::schema::PermissionOptionKind::{
    AllowAlways, AllowOnce, RejectAlways, RejectOnce,
};
use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    SelectedPermissionOutcome,
};
use taskbell_core::phrase;

pub struct Decision {
    pub is_granted: bool,
    pub outcome: RequestPermissionOutcome,
}

/// Chooses by kind, never by name or position, and prefers what holds only this once.
pub fn decide(request: &RequestPermissionRequest, may_grant: bool) -> Decision {
    let offered = |kinds: [PermissionOptionKind; 2]| {
        kinds
            .into_iter()
            .find_map(|kind| request.options.iter().find(|option| option.kind == kind))
    };
    let granted = offered([AllowOnce, AllowAlways]).filter(|_| may_grant);
    let outcome = match granted.or_else(|| offered([RejectOnce, RejectAlways])) {
        Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
            option.option_id.clone(),
        )),
        None => RequestPermissionOutcome::Cancelled,
    };
    Decision {
        is_granted: granted.is_some(),
        outcome,
    }
}

/// What is asked for, in a line.
pub fn action(request: &RequestPermissionRequest) -> String {
    let call = &request.tool_call.fields;
    let unnamed = phrase!("stored-agent-unnamed-call").to_string();
    let title = call.title.as_deref().unwrap_or(&unnamed);
    // Codex's title for an edit names no file.
    let unnamed: Vec<_> = (call.locations.iter().flatten())
        .filter_map(|location| location.path.file_name()?.to_str())
        .filter(|name| !title.contains(name))
        .collect();
    if unnamed.is_empty() {
        title.into()
    } else {
        format!("{title} ({})", unnamed.join(", "))
    }
}
