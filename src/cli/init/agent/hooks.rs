//! The `hooks` object, which Claude Code and Codex lay out alike: by event, a list of groups, each with its `hooks`.

use anyhow::Context;
use serde_json::{Map, Value, json};
use taskbell_core::question::NewQuestion;

use super::{Invocation, is_taskbell};

/// The event at which an agent waits for its user.
pub const PERMISSION: &str = "PermissionRequest";
/// Its hook may take a minute longer than a question stays open.
const PERMISSION_SECONDS: u32 = NewQuestion::DEFAULT_TIMEOUT.as_secs() as u32 + 60;
const NO_ASK: &str = " --no-ask";

/// What the hook for [`PERMISSION`] is to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    Ask,
    /// Tell the chat of a prompt that stands, unless the hook asks already.
    Tell,
    /// Whatever it does now, if there is one.
    AsItIs,
}

/// Leaves each of `events` with a hook of ours. Where the user has one already, the others are made like it.
pub fn install(
    hooks: &mut Map<String, Value>,
    events: &[(&str, u32)],
    permission: Permission,
    invocation: &Invocation,
) -> anyhow::Result<()> {
    let mut line = None;
    // That hook must follow the others to another chat, even when it is not asked for again.
    let has_permission =
        permission != Permission::AsItIs || hooks.get(PERMISSION).cloned().is_some_and(has_ours);
    let last = has_permission.then_some((PERMISSION, PERMISSION_SECONDS));
    for &(event, seconds) in events.iter().chain(&last) {
        let groups = hooks.entry(event).or_insert_with(|| json!([]));
        let groups = groups
            .as_array_mut()
            .with_context(|| format!("its hooks for {event} are not a list"))?;
        let may_only_tell = event == PERMISSION && permission != Permission::Ask;
        let mut is_installed = false;
        for command in groups.iter_mut().flat_map(commands) {
            let old = command.as_str().unwrap_or_default();
            let Some(ours) = up_to_date(old, invocation) else {
                continue;
            };
            *command = only_telling(&ours, may_only_tell && old.contains(NO_ASK)).into();
            line.get_or_insert(ours);
            is_installed = true;
        }
        if !is_installed {
            let line = line.get_or_insert_with(|| invocation.line("hook"));
            let line = only_telling(line, may_only_tell);
            groups.push(
                json!({ "hooks": [{ "type": "command", "command": line, "timeout": seconds }] }),
            );
        }
    }
    Ok(())
}

/// A hook's `line` with [`NO_ASK`] or without it. It goes straight after `hook`, since the line may go on with `|| true`.
fn only_telling(line: &str, only_tells: bool) -> String {
    let mut line = line.replace(NO_ASK, "");
    if only_tells {
        let ends_command = |&at: &usize| {
            let is_whole = line[at..].chars().next().is_none_or(char::is_whitespace);
            is_whole && our_program(&line[..at]).is_some()
        };
        let mut ends = (0..=line.len()).filter(|&at| line.is_char_boundary(at));
        let at = ends.find(ends_command).unwrap_or(line.len());
        line.insert_str(at, NO_ASK);
    }
    line
}

/// Whether one of an event's `groups` runs taskbell as its hook.
pub fn has_ours(mut groups: Value) -> bool {
    let groups = groups.as_array_mut().into_iter().flatten();
    groups
        .flat_map(commands)
        .any(|line| line.as_str().and_then(our_program).is_some())
}

fn commands(group: &mut Value) -> impl Iterator<Item = &mut Value> {
    let hooks = group.get_mut("hooks").and_then(Value::as_array_mut);
    hooks
        .into_iter()
        .flatten()
        .filter_map(|hook| hook.get_mut("command"))
}

/// The word of a shell `line` that names taskbell, if the line runs `taskbell hook`.
fn our_program(line: &str) -> Option<String> {
    let words = shlex::split(line)?;
    let mut words = words.into_iter().skip_while(|word| !is_taskbell(word));
    let program = words.next()?;
    words.any(|word| word == "hook").then_some(program)
}

/// What a hook's `line` should be, if it is one of ours.
fn up_to_date(line: &str, invocation: &Invocation) -> Option<String> {
    let is_superseded = invocation.supersedes(Some(&our_program(line)?));
    Some(if is_superseded {
        invocation.line("hook")
    } else {
        line.into()
    })
}
