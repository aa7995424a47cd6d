//! The `hooks` object, which Claude Code and Codex lay out alike: by event, a list of groups, each with its `hooks`.

use anyhow::Context;
use serde_json::{Map, Value, json};
use taskbell_core::question::NewQuestion;

use super::{Invocation, is_taskbell};

/// The event at which an agent waits for its user. Its hook may take a minute longer than a question stays open.
pub const ASKING: (&str, u32) = (
    "PermissionRequest",
    NewQuestion::DEFAULT_TIMEOUT.as_secs() as u32 + 60,
);

/// Leaves each of `events` with a hook of ours. Where the user has one already, the others are made like it.
pub fn install(
    hooks: &mut Map<String, Value>,
    events: &[(&str, u32)],
    invocation: &Invocation,
) -> anyhow::Result<()> {
    let mut line = None;
    // A hook that asks must follow the others to another chat, even when it is not asked for again.
    let is_asking = hooks.get(ASKING.0).cloned().is_some_and(has_ours);
    for &(event, seconds) in events.iter().chain(is_asking.then_some(&ASKING)) {
        let groups = hooks.entry(event).or_insert_with(|| json!([]));
        let groups = groups
            .as_array_mut()
            .with_context(|| format!("its hooks for {event} are not a list"))?;
        let mut is_installed = false;
        for command in groups.iter_mut().flat_map(commands) {
            let Some(ours) = command
                .as_str()
                .and_then(|line| up_to_date(line, invocation))
            else {
                continue;
            };
            *command = ours.as_str().into();
            line.get_or_insert(ours);
            is_installed = true;
        }
        if !is_installed {
            let line = line.get_or_insert_with(|| invocation.line("hook"));
            groups.push(
                json!({ "hooks": [{ "type": "command", "command": line, "timeout": seconds }] }),
            );
        }
    }
    Ok(())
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
