//! OpenClaw's rows as our records.

use std::str::FromStr;

use super::sql::ForeignRow;
use super::{Item, Part};
use crate::base::{Error, Json, Result, Timestamp};
use crate::flow::Flow;
use crate::limits::{NAME, TEXT};
use crate::route::{Origin, SessionKey};
use crate::task::{FlatPhase, Task, request};
use crate::text::{Redactor, Text, json};

pub(crate) struct Fields<'a> {
    pub row: &'a ForeignRow<'a>,
    pub redactor: &'a Redactor,
}

impl Fields<'_> {
    pub fn task_items(&self) -> Vec<Item> {
        self.items(Part::Task, "task_id", |origin| {
            Ok(Item::Task(self.task(origin)?.into()))
        })
    }

    pub fn flow_items(&self) -> Vec<Item> {
        self.items(Part::Flow, "flow_id", |origin| {
            Ok(Item::Flow(self.flow(origin)?.into()))
        })
    }

    /// The record, or why it is left out. An origin that cannot be read does not take its record with it.
    fn items(
        &self,
        kind: Part,
        id: &str,
        decode: impl FnOnce(Option<Origin>) -> Result<Item>,
    ) -> Vec<Item> {
        let skipped = |kind, error: Error| {
            let id: String = self.text(id, NAME).ok().flatten().unwrap_or_default();
            Item::skipped(kind, id, self.redactor.redact(&error.to_string()))
        };
        let (origin, fault) = match self.json::<Option<Origin>>("requester_origin_json") {
            Ok(origin) => (origin.flatten(), None),
            Err(error) => (None, Some(skipped(Part::Origin, error))),
        };
        match decode(origin) {
            Ok(item) => std::iter::once(item).chain(fault).collect(),
            Err(error) => vec![skipped(kind, error)],
        }
    }

    fn task(&self, origin: Option<Origin>) -> Result<Task> {
        let bare = Task::new(
            self.required("task_id", Self::parsed)?,
            self.required("runtime", Self::parsed)?,
            self.text("task", TEXT)?.unwrap_or_default(),
            self.required("created_at", Self::time)?,
        );
        let mut phase = FlatPhase {
            status: self.required("status", Self::parsed)?,
            ended_at: self.time("ended_at")?,
            cleanup_after: self.time("cleanup_after")?,
            error: self.text("error", TEXT)?,
            terminal_summary: self.text("terminal_summary", TEXT)?,
            terminal_outcome: self.parsed("terminal_outcome")?,
            ..FlatPhase::default()
        };
        if !phase.status.is_active() && phase.ended_at.is_none() {
            phase.ended_at = self.time("last_event_at")?.or(Some(bare.created_at));
        }
        Ok(Task {
            task_kind: self.text("task_kind", NAME)?,
            source_id: self.text("source_id", NAME)?,
            requester_session_key: self.key("requester_session_key")?,
            owner_key: self.key("owner_key")?,
            scope_kind: self.required("scope_kind", Self::parsed)?,
            child_session_key: self.key("child_session_key")?,
            parent_flow_id: self.parsed("parent_flow_id")?,
            parent_task_id: self.parsed("parent_task_id")?,
            agent_id: self.parsed("agent_id")?,
            requester_agent_id: self.parsed("requester_agent_id")?,
            run_id: self.string("run_id")?,
            label: self.text("label", NAME)?,
            delivery_status: self.required("delivery_status", Self::parsed)?,
            notify_policy: self.required("notify_policy", Self::parsed)?,
            started_at: self.time("started_at")?,
            last_event_at: self.time("last_event_at")?,
            progress_summary: self.text("progress_summary", TEXT)?,
            requester_origin: origin,
            host: self.text("execution_owner_host", NAME)?,
            phase: phase.try_into()?,
            imported: true,
            ..bare
        })
    }

    fn flow(&self, origin: Option<Origin>) -> Result<Flow> {
        let kept_json =
            |column, what| request::admit_json(self.redactor, what, self.json::<Json>(column)?);
        Ok(Flow {
            flow_id: self.required("flow_id", Self::parsed)?,
            sync_mode: self.required("sync_mode", Self::parsed)?,
            owner_key: self.key("owner_key")?,
            requester_origin: origin,
            controller_id: self.text("controller_id", NAME)?,
            revision: self
                .row
                .number("revision")
                .map_err(|error| misread("revision", error))?
                .unwrap_or(0),
            status: self.required("status", Self::parsed)?,
            notify_policy: self.required("notify_policy", Self::parsed)?,
            goal: self.text("goal", TEXT)?.unwrap_or_default(),
            current_step: self.text("current_step", NAME)?,
            blocked_task_id: self.parsed("blocked_task_id")?,
            blocked_summary: self.text("blocked_summary", TEXT)?,
            state_json: kept_json("state_json", "flow state")?,
            wait_json: kept_json("wait_json", "flow's wait")?,
            cancel_requested_at: self.time("cancel_requested_at")?,
            created_at: self.required("created_at", Self::time)?,
            updated_at: self.required("updated_at", Self::time)?,
            ended_at: self.time("ended_at")?,
            mirrored_task_id: None,
            made_by: None,
            via: None,
        })
    }

    fn time(&self, column: &str) -> Result<Option<Timestamp>> {
        self.row
            .time(column)
            .map_err(|error| misread(column, error))
    }

    fn required<T>(&self, column: &str, read: fn(&Self, &str) -> Result<Option<T>>) -> Result<T> {
        read(self, column)?.ok_or_else(|| Error::invalid(format!("it has no {column}")))
    }

    fn string(&self, column: &str) -> Result<Option<String>> {
        let bytes = self
            .row
            .bytes(column)
            .map_err(|error| misread(column, error))?;
        Ok(bytes
            .filter(|bytes| !bytes.is_empty())
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    }

    fn parsed<T: FromStr<Err = Error>>(&self, column: &str) -> Result<Option<T>> {
        self.string(column)?.map(|text| text.parse()).transpose()
    }

    /// OpenClaw has keys of other forms too, like `global`. They are history, and are kept as they are.
    fn key(&self, column: &str) -> Result<Option<SessionKey>> {
        Ok(self
            .string(column)?
            .map(|key| SessionKey(key.to_lowercase())))
    }

    /// Redacted, and cut to our limit: history cannot be asked to shorten itself.
    fn text<T: From<Text>>(&self, column: &str, limit: usize) -> Result<Option<T>> {
        Ok(self
            .string(column)?
            .map(|text| self.redactor.fit(text, limit).into()))
    }

    fn json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<Option<T>> {
        self.string(column)?
            .map(|text| json::read(text).map_err(|error| misread(column, error)))
            .transpose()
    }
}

fn misread(column: &str, error: impl std::fmt::Display) -> Error {
    Error::invalid(format!("its {column} cannot be read: {error}"))
}
