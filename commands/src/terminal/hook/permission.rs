//! `PermissionRequest`: the agent's own prompt, put to the chat as well.

use std::pin::pin;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use taskbell_core::question::{NewQuestion, Question, Withdrawal};
use taskbell_core::{Result, Text, limits, phrase};

use super::Hook;
use super::event::Fields;
use super::transcript::Tail;
use crate::agents::{self, Offer};
use crate::asking;
use crate::terminal::{Change, Terminal};

const EVENT: &str = "PermissionRequest";
/// Claude Code's tool for questions, whose prompt is the question.
const ASKS_THE_USER: &str = "AskUserQuestion";

pub struct PermissionRequest {
    pub tool: String,
    input: Value,
    /// What Claude Code offers to allow from now on.
    suggestions: Vec<Value>,
    /// A subagent may outlive the turn that started it.
    is_of_subagent: bool,
    pub transcript: Option<Tail>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AgentsQuestion {
    question: String,
    #[serde(default)]
    options: Vec<AgentsOption>,
    #[serde(default)]
    multi_select: bool,
}

#[derive(Deserialize)]
struct AgentsOption {
    label: String,
    description: Option<String>,
}

impl PermissionRequest {
    /// `None` for a request that cannot be shown as it is. This looks at a file.
    pub fn of(input: &Fields) -> Option<Self> {
        Some(Self {
            tool: input.text("tool_name")?,
            input: input.get("tool_input")?,
            suggestions: input.get("permission_suggestions").unwrap_or_default(),
            is_of_subagent: input.text("agent_id").is_some(),
            transcript: Tail::from_now(input),
        })
    }

    /// Claude Code shows its prompt while the hook runs, and a yes there does not stop the hook.
    async fn allowed_at_terminal(&self) {
        match self.transcript.clone() {
            Some(tail) => tail.until_started(&self.tool, &self.input).await,
            None => std::future::pending().await,
        }
    }
}

impl Terminal<'_> {
    /// What the hook prints, if the chat has decided.
    pub(super) async fn decide(
        &mut self,
        hook: &Hook<'_>,
        request: &PermissionRequest,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<Option<Value>> {
        let give_up = async {
            tokio::select! {
                reason = give_up => reason,
                () = request.allowed_at_terminal() => Withdrawal::AnsweredAtTerminal,
            }
        };
        let decision = if request.tool == ASKS_THE_USER {
            self.answer_for_user(hook, request, give_up).await?
        } else {
            self.permit(hook, request, give_up).await?
        };
        Ok(decision.map(
            |decision| json!({ "hookSpecificOutput": { "hookEventName": EVENT, "decision": decision } }),
        ))
    }

    /// Asks as the turn, so that the board shows what that waits for. Failing that, the question has a task of its own.
    async fn put_for(
        &mut self,
        hook: &Hook<'_>,
        request: &PermissionRequest,
        new: NewQuestion,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<Question> {
        if let Some(turn) = self
            .running_turn(hook)
            .await?
            .filter(|_| !request.is_of_subagent)
        {
            self.change = Some(Change::Written);
            return asking::ask(self.ledger, turn.task_id.as_str(), new, give_up).await;
        }
        let mut flags = hook.args.flags.clone();
        if flags.job.is_none() {
            flags.label = flags.label.or_else(|| hook.turn.title());
        }
        // The policy is for the turn's end. A question's own message says how it went.
        flags.notify = None;
        self.put(new, flags, give_up).await
    }

    async fn permit(
        &mut self,
        hook: &Hook<'_>,
        request: &PermissionRequest,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<Option<Value>> {
        let mut grants: Vec<(Text, Value)> = vec![(
            phrase!("stored-option-allow").into(),
            json!({ "behavior": "allow" }),
        )];
        for grant in request.suggestions.iter().filter_map(for_this_session) {
            if grants.len() + 1 < limits::OPTIONS
                && grants.iter().all(|(label, _)| *label != grant.0)
            {
                grants.push(grant);
            }
        }
        let new = NewQuestion::permission(
            phrase!("stored-agent-asks-for", tool = &request.tool),
            agents::describe_input(&request.input, |_| false),
            grants.iter().map(|(label, _)| label),
            [phrase!("stored-option-deny")],
        );
        let chosen = self
            .put_for(hook, request, new.within(hook.args.wait), give_up)
            .await?
            .option_index;
        let denial =
            json!({ "behavior": "deny", "message": "The user denied this in their chat." });
        Ok(chosen.map(|index| {
            grants
                .into_iter()
                .nth(index.into())
                .map_or(denial, |(_, grant)| grant)
        }))
    }

    /// Asks one question after another. The agent takes all the answers or none.
    async fn answer_for_user(
        &mut self,
        hook: &Hook<'_>,
        request: &PermissionRequest,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<Option<Value>> {
        let (input, wait) = (&request.input, hook.args.wait);
        let Ok(questions) = Vec::<AgentsQuestion>::deserialize(&input["questions"]) else {
            return Ok(None);
        };
        let (mut give_up, started, mut answers) = (pin!(give_up), Instant::now(), Map::new());
        for asked in questions {
            let offers: Vec<_> = (asked.options.into_iter())
                .map(|AgentsOption { label, description }| Offer { label, description })
                .collect();
            let mut new = agents::choice(&asked.question, &offers, asked.multi_select);
            new.free_text = true;
            let left = wait
                .saturating_sub(started.elapsed())
                .max(Duration::from_millis(1));
            let (mut has_given_up, new) = (false, new.within(left));
            let giving_up = async {
                let reason = give_up.as_mut().await;
                has_given_up = true;
                reason
            };
            let closed = self.put_for(hook, request, new, giving_up).await?;
            let offered = closed
                .option_index
                .and_then(|index| offers.get(usize::from(index)));
            match offered.map(|offer| offer.label.clone()).or(closed.answer) {
                Some(answer) if !has_given_up => answers.insert(asked.question, answer.into()),
                _ => return Ok(None),
            };
        }
        let mut input = input.clone();
        input["answers"] = answers.into();
        Ok(Some(json!({ "behavior": "allow", "updatedInput": input })))
    }
}

/// The option for a `suggestion` that can be said in words, and its decision. Whatever settings file Claude Code would
/// keep it in, a press in a chat holds only for the session.
fn for_this_session(suggestion: &Value) -> Option<(Text, Value)> {
    let listed = |field: &str, name: fn(&Value) -> Option<String>| {
        let names: Option<Vec<_>> = suggestion[field].as_array()?.iter().map(name).collect();
        Some(names?.join(", "))
    };
    let label: Text = match suggestion["type"].as_str()? {
        "setMode" if suggestion["mode"] == "acceptEdits" => phrase!("stored-option-allow-edits"),
        "addRules" if suggestion["behavior"] == "allow" => {
            phrase!("stored-option-allow-rules", rules = listed("rules", rule)?)
        }
        "addDirectories" => {
            let folders = listed("directories", |folder| folder.as_str().map(Into::into))?;
            phrase!("stored-option-allow-folders", folders = folders)
        }
        _ => return None,
    }
    .into();
    let mut update = suggestion.clone();
    update["destination"] = "session".into();
    (label.len() <= limits::NAME).then(|| {
        (
            label,
            json!({ "behavior": "allow", "updatedPermissions": [update] }),
        )
    })
}

/// As Claude Code's settings write it.
fn rule(rule: &Value) -> Option<String> {
    let tool = rule["toolName"].as_str()?;
    Some(match rule["ruleContent"].as_str() {
        Some(content) => format!("{tool}({content})"),
        None => tool.into(),
    })
}
