//! The gate for whatever enters the ledger: it is checked against the limits, tidied and redacted.

use serde_json::Value;

use super::attaching;
use crate::model::limits::{JSON_DEPTH, METADATA, NAME, TEXT};
use crate::model::{
    Ending, Error, Expectation, Finish, FlowStep, Json, LeftOut, NewFlow, NewTask, Origin,
    Redactor, Result, Schedule, Settings, Text, check_platform_id, json, limits, text,
};

/// How much of a reported log tail is searched for a cause.
const LOG_TAIL: usize = 32 * 1024;

impl Redactor {
    /// The gate for text entering the ledger: refused if too long, dropped if blank, and redacted.
    pub fn admit<T>(&self, what: &str, text: Option<T>, limit: usize) -> Result<Option<T>>
    where
        T: Into<Text> + From<Text>,
    {
        let Some(text) = text.map(T::into) else {
            return Ok(None);
        };
        limits::check(what, &text, limit)?;
        Ok((!text.trim().is_empty()).then(|| text.map(|text| self.redact(text)).into()))
    }

    /// A name is cut and not refused, since no file may keep a result out.
    pub(crate) fn admit_files(&self, files: Vec<LeftOut>) -> Vec<LeftOut> {
        let admit = |LeftOut { name, reason }| {
            let name = self.redact(&name[..name.floor_char_boundary(TEXT)]);
            LeftOut::new(text::excerpt(&name, NAME), reason)
        };
        files
            .into_iter()
            .take(attaching::MAX_LEFT_OUT)
            .map(admit)
            .collect()
    }
}

impl Settings {
    /// `origin` tidied, unless it makes no sense or is on a platform that is not among these.
    pub fn admit_origin(&self, origin: Origin) -> Result<Origin> {
        let origin = origin.validated()?;
        self.check(&origin)?;
        Ok(origin)
    }
}

impl Expectation {
    /// Says why it makes no sense, if it does not.
    pub fn check(&self) -> Result<()> {
        let invalid = |message: &str| Err(Error::Invalid(message.into()));
        Schedule::new(
            self.expect.as_deref().unwrap_or("1d"),
            self.timezone.as_deref(),
        )?;
        if self.remind_ms.is_some_and(|every| every < 1000) || self.timeout_ms == Some(0) {
            return invalid("a reminder needs a second or more, and a timeout more than zero");
        }
        if self.account_id.is_some() && self.to.is_none() {
            return invalid("an account goes with a chat; give `to` as well");
        }
        if self.alert_after == Some(0) {
            return invalid("alert_after counts failures in a row; give 1 or more");
        }
        match self
            .uuid
            .as_deref()
            .map(str::parse::<uuid::fmt::Hyphenated>)
        {
            Some(Err(_)) => {
                invalid("that is not a uuid; copy the last part of the job's ping address")
            }
            _ => Ok(()),
        }
    }
}

impl NewTask {
    /// This request as the ledger would take it: checked against the limits, tidied and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        let invalid = |message: &str| Err(Error::Invalid(message.into()));
        if self.status.is_some_and(|status| !status.is_active()) {
            return invalid("a new task is queued or running; create it, then finish it");
        }
        if self.timeout_ms == Some(0) || self.lease_ms == Some(0) {
            return invalid("a timeout or lease must be longer than zero");
        }
        let Some(task) = redactor.admit("task", Some(self.task), TEXT)? else {
            return invalid("the task is empty; say what the work is");
        };
        if self.expectation.is_some() && self.source_id.is_none() {
            return invalid("an expectation is of a job; name the job too");
        }
        self.expectation.iter().try_for_each(Expectation::check)?;
        // A run id is a key: redacting it could make two runs one.
        self.run_id
            .iter()
            .try_for_each(|id| limits::check("run id", id, NAME))?;
        self.requester_user_id
            .iter()
            .try_for_each(|user| check_platform_id("a user", user.as_str()))?;
        self.metadata
            .iter()
            .try_for_each(|Json(value)| check_json("metadata", value, METADATA))?;
        let names = redactor.for_names();
        Ok(Self {
            task,
            metadata: admit_json(redactor, "metadata", self.metadata)?,
            run_id: self
                .run_id
                .map(|id| id.trim().to_owned())
                .filter(|id| !id.is_empty()),
            label: redactor.admit("label", self.label, NAME)?,
            program: redactor.admit("program", self.program, NAME)?,
            task_kind: names.admit("task kind", self.task_kind, NAME)?,
            source_id: names.admit("job", self.source_id, NAME)?,
            host: names.admit("host", self.host, NAME)?,
            requester_origin: self
                .requester_origin
                .map(Origin::validated)
                .transpose()?
                .and_then(Origin::if_any),
            ..self
        })
    }
}

impl Finish {
    /// This report as the ledger would take it: checked against the limits, and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        if self.terminal_outcome.is_some() && self.status != Ending::Succeeded {
            return Err(Error::Invalid(
                "only a task that succeeded has an outcome such as blocked; leave it out".into(),
            ));
        }
        Ok(Self {
            summary: redactor.admit("summary", self.summary, TEXT)?,
            error: redactor.admit("error", self.error, TEXT)?,
            cause: redactor.admit("cause", self.cause, TEXT)?,
            log_tail: redactor
                .admit("log tail", self.log_tail, TEXT)?
                .map(|tail| tail.tail(LOG_TAIL)),
            left_out: redactor.admit_files(self.left_out),
            ..self
        })
    }
}

impl NewFlow {
    /// This request as the ledger would take it: checked against the limits, tidied and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        let goal = redactor.admit("goal", Some(self.goal), TEXT)?;
        Ok(Self {
            goal: goal.ok_or_else(|| {
                Error::Invalid("the goal is empty; say what the flow is for".into())
            })?,
            controller_id: redactor
                .for_names()
                .admit("controller id", self.controller_id, NAME)?,
            current_step: redactor.admit("step", self.current_step, NAME)?,
            state_json: admit_json(redactor, "flow state", self.state_json)?,
            requester_origin: self.requester_origin.map(Origin::validated).transpose()?,
            ..self
        })
    }
}

impl FlowStep {
    /// This step as the ledger would take it: checked against the limits, and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        Ok(Self {
            current_step: redactor.admit("step", self.current_step, NAME)?,
            state_json: admit_json(redactor, "flow state", self.state_json)?,
            wait_json: admit_json(redactor, "flow's wait", self.wait_json)?,
            blocked_summary: redactor.admit("summary", self.blocked_summary, TEXT)?,
            ..self
        })
    }
}

fn check_json(what: &str, value: &Value, bytes: usize) -> Result<()> {
    if json::is_deeper_than(value, JSON_DEPTH) {
        return Err(Error::too_large(format!(
            "the {what} is nested over the limit of {JSON_DEPTH} levels deep; flatten it"
        )));
    }
    Ok(limits::check(what, &value.to_string(), bytes)?)
}

pub(crate) fn admit_json(
    redactor: &Redactor,
    what: &str,
    json: Option<Json>,
) -> Result<Option<Json>> {
    fn redact(redactor: &Redactor, value: &mut Value) {
        match value {
            Value::String(text) => *text = redactor.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| redact(redactor, item)),
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| redact(redactor, field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    let Some(Json(mut value)) = json else {
        return Ok(None);
    };
    check_json(what, &value, TEXT)?;
    redact(redactor, &mut value);
    Ok(Some(Json(value)))
}
