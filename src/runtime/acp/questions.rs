//! What an agent asks of a person: permission, which the config may decide, and forms. Both go to its task's chat.

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::PermissionOptionKind::{
    self, AllowAlways, AllowOnce, RejectAlways, RejectOnce,
};
use agent_client_protocol::v1::schema::{
    ContentBlock, CreateElicitationRequest, CreateElicitationResponse, Diff,
    ElicitationAcceptAction, ElicitationAction, ElicitationMode, PermissionOption,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, ToolCallContent, ToolCallUpdateFields,
};
use agent_client_protocol::{Error, RequestCancellation};
use similar::TextDiff;
use taskbell_commands::agents::describe_input;
use taskbell_commands::asking;
use taskbell_core::question::{NewQuestion, Question, QuestionStatus, Withdrawal};
use taskbell_core::{Text, limits, phrase, text};

use super::course::Current;
use super::form::{self, Field};
use super::{Turn, Update};
use crate::runtime::app::App;

/// A request that waits for a person. The connection goes on meanwhile.
pub enum Request {
    Permission(
        Box<RequestPermissionRequest>,
        Responder<RequestPermissionResponse>,
    ),
    Form(
        Box<CreateElicitationRequest>,
        Responder<CreateElicitationResponse>,
    ),
}

/// The chat of one turn.
struct Chat<'a> {
    app: Option<&'a App>,
    turn: &'a Turn,
    by_agent: RequestCancellation,
}

/// Why there is no answer.
enum Unanswered {
    Expired,
    /// The turn, or the request, was cancelled.
    CalledOff,
    Unreachable,
}

impl Request {
    /// With no `app`, nobody can be asked. An error means that the agent has gone.
    pub async fn answer(
        self,
        app: Option<&App>,
        turn: &Turn,
        current: &Current,
    ) -> Result<(), Error> {
        let chat = |by_agent| Chat {
            app,
            turn,
            by_agent,
        };
        match self {
            Self::Permission(request, responder) => {
                let outcome = chat(responder.cancellation())
                    .permit(&request, current)
                    .await;
                responder.respond(RequestPermissionResponse::new(outcome))
            }
            Self::Form(request, responder) => {
                let action = match chat(responder.cancellation()).fill_in(&request).await {
                    Ok(action) => action,
                    Err(Unanswered::CalledOff) => ElicitationAction::Cancel,
                    Err(_) => ElicitationAction::Decline,
                };
                responder.respond(CreateElicitationResponse::new(action))
            }
        }
    }
}

impl Chat<'_> {
    async fn permit(
        &self,
        request: &RequestPermissionRequest,
        current: &Current,
    ) -> RequestPermissionOutcome {
        let (new, mut decisions) = permission_question(request);
        let (action, refusal) = (action(request), decide(request, false));
        let (decision, action) = match self.ask(new).await {
            Ok(question) => {
                let chosen = question
                    .option_index
                    .map(usize::from)
                    .filter(|&index| index < decisions.len());
                (
                    chosen.map_or(refusal, |index| decisions.swap_remove(index)),
                    action,
                )
            }
            Err(Unanswered::CalledOff) => return RequestPermissionOutcome::Cancelled,
            Err(Unanswered::Expired) => (
                refusal,
                phrase!("stored-not-answered", action = action).into(),
            ),
            Err(Unanswered::Unreachable) => {
                (refusal, phrase!("stored-not-asked", action = action).into())
            }
        };
        current.with(|course| {
            if course.turn.prompt.task == self.turn.prompt.task {
                course.decided(request, action, decision.is_granted);
            }
        });
        decision.outcome
    }

    /// A question for each field of the form.
    async fn fill_in(
        &self,
        request: &CreateElicitationRequest,
    ) -> Result<ElicitationAction, Unanswered> {
        let ElicitationMode::Form(mode) = &request.mode else {
            return Ok(ElicitationAction::Decline);
        };
        let Some(fields) = Field::all_of(&mode.requested_schema) else {
            return Ok(ElicitationAction::Decline);
        };
        // With nothing to fill in, it asks for consent.
        if fields.is_empty()
            && self
                .ask(form::consent(&request.message))
                .await?
                .option_index
                != Some(0)
        {
            return Ok(ElicitationAction::Decline);
        }
        let mut content = std::collections::BTreeMap::new();
        for (index, field) in fields.iter().enumerate() {
            let mut preface = (index == 0).then(|| Text::from(&request.message));
            content.extend(loop {
                match field.read(&self.ask(field.question(preface)).await?) {
                    Ok(entry) => break entry,
                    Err(wanted) => {
                        preface = Some(phrase!("stored-answer-misfit", wanted = wanted).into())
                    }
                }
            });
        }
        Ok(ElicitationAction::Accept(
            ElicitationAcceptAction::new().content(content),
        ))
    }

    async fn ask(&self, new: NewQuestion) -> Result<Question, Unanswered> {
        let Turn { prompt, cancel, .. } = self.turn;
        let unreachable = |why: Text| {
            self.turn.report(Update::Activity(
                phrase!("stored-agent-chat-unreachable", why = why).into(),
            ));
            Unanswered::Unreachable
        };
        let app = self
            .app
            .ok_or_else(|| unreachable(phrase!("stored-part-no-config").into()))?;
        let ledger = app
            .ledger()
            .map_err(|error| unreachable(error.to_string().into()))?;
        let give_up = async {
            app.nudge();
            tokio::select! {
                () = cancel.cancelled() => Withdrawal::TaskEnded,
                () = self.by_agent.cancelled() => Withdrawal::GaveUp,
            }
        };
        let closed = asking::ask(
            &ledger,
            prompt.task.as_str(),
            new.within(prompt.answer_wait),
            give_up,
        )
        .await;
        app.nudge();
        let question = closed.map_err(|error| unreachable(error.text()))?;
        match (question.status, &question.error) {
            _ if cancel.is_cancelled() => Err(Unanswered::CalledOff),
            (QuestionStatus::Answered, _) => Ok(question),
            (QuestionStatus::Expired, _) => Err(Unanswered::Expired),
            (_, Some(why)) => Err(unreachable(why.into())),
            _ => Err(Unanswered::CalledOff),
        }
    }
}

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
fn permission_question(request: &RequestPermissionRequest) -> (NewQuestion, Vec<Decision>) {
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
