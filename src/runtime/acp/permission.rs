//! Answering an agent that asks for permission.

use agent_client_protocol::v1::schema::PermissionOptionKind::{
    AllowAlways, AllowOnce, RejectAlways, RejectOnce,
};
use agent_client_protocol::v1::schema::{
    ContentBlock, Diff, PermissionOption, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionRequest, SelectedPermissionOutcome, ToolCallContent, ToolCallUpdateFields,
};
use similar::TextDiff;
use taskbell_commands::agents::describe_input;
use taskbell_core::question::NewQuestion;
use taskbell_core::{Text, limits, phrase, text};

/// Past this, a change is shown as a coarser one, which is no less true.
const DIFF_TIME: std::time::Duration = std::time::Duration::from_millis(100);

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
pub fn action(request: &RequestPermissionRequest) -> Text {
    let call = &request.tool_call.fields;
    let title = (call.title.as_ref())
        .map_or_else(|| phrase!("stored-part-unnamed-call").into(), Text::from);
    // Codex's title for an edit names no file.
    let unnamed: Vec<_> = (call.locations.iter().flatten())
        .filter_map(|location| location.path.file_name()?.to_str())
        .filter(|name| !title.contains(name))
        .collect();
    if unnamed.is_empty() {
        title
    } else {
        Text::join([title, format!("({})", unnamed.join(", ")).into()], " ")
    }
}

/// The request as a question, and what each of its options decides. Whatever holds for more than this once keeps the
/// agent's own words, since only they say how far it reaches.
pub fn question(request: &RequestPermissionRequest) -> (NewQuestion, Vec<Decision>) {
    let of_kind = |kind| {
        request
            .options
            .iter()
            .filter(move |option| option.kind == kind)
    };
    let label = |option: &PermissionOption| match option.kind {
        AllowOnce if of_kind(AllowOnce).count() == 1 => phrase!("stored-option-allow").into(),
        _ => Text::from(text::one_line(&option.name)),
    };
    let deny = Text::from(phrase!("stored-option-deny"));
    let (mut grants, mut decisions) = (Vec::<Text>::new(), Vec::new());
    for option in of_kind(AllowOnce).chain(of_kind(AllowAlways)) {
        let label = label(option);
        let is_taken = (grants.iter().chain([&deny]))
            .any(|other| other.to_lowercase() == label.to_lowercase());
        if !is_taken
            && (1..=limits::NAME).contains(&label.len())
            && grants.len() + 1 < limits::OPTIONS
        {
            grants.push(label);
            let chosen = SelectedPermissionOutcome::new(option.option_id.clone());
            decisions.push(Decision {
                is_granted: true,
                outcome: RequestPermissionOutcome::Selected(chosen),
            });
        }
    }
    decisions.push(decide(request, false));
    let call = &request.tool_call.fields;
    let text = match &call.name {
        Some(tool) => phrase!(
            "stored-agent-asks-for",
            tool = text::excerpt(tool, limits::NAME)
        ),
        None => phrase!("stored-agent-asks"),
    };
    (
        NewQuestion::permission(text, detail(call), grants, [deny]),
        decisions,
    )
}

/// All that the agent says of the call, each thing once.
fn detail(call: &ToolCallUpdateFields) -> String {
    let content = || call.content.iter().flatten();
    let changes: Vec<&Diff> = content()
        .filter_map(|part| match part {
            ToolCallContent::Diff(change) => Some(change),
            _ => None,
        })
        .collect();
    let is_in_a_change = |text: &str| {
        (changes.iter()).any(|it| {
            it.path.as_os_str() == text
                || it.new_text == text
                || it.old_text.as_deref() == Some(text)
        })
    };
    let mut parts: Vec<String> = changes.iter().copied().map(unified).collect();
    parts.extend(
        call.raw_input
            .iter()
            .map(|input| describe_input(input, is_in_a_change)),
    );
    let remarks = content().filter_map(|part| match part {
        ToolCallContent::Content(part) => match &part.content {
            ContentBlock::Text(remark) => Some(remark.text.clone()),
            _ => None,
        },
        _ => None,
    });
    // A command shows its own files.
    let files = (call.locations.iter().flatten())
        .filter(|_| call.raw_input.is_none())
        .map(|location| location.path.display().to_string());
    for part in remarks.chain(files) {
        if !parts.iter().any(|shown| shown.contains(&part)) {
            parts.push(part);
        }
    }
    let title =
        (call.title.clone()).filter(|title| !parts.iter().any(|shown| shown.contains(title)));
    let parts = title
        .into_iter()
        .chain(parts)
        .filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n")
}

fn unified(change: &Diff) -> String {
    let old = change.old_text.as_deref().unwrap_or_default();
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(old, &change.new_text);
    let lines = diff.unified_diff().missing_newline_hint(false).to_string();
    format!(
        "{}\n{}",
        change.path.display(),
        lines.trim_end_matches('\n')
    )
}
