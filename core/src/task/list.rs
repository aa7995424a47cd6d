use std::fmt;
use std::str::FromStr;

use rusqlite::ToSql;
use serde::{Deserialize, Serialize};

use super::{RuntimeKind, Status};
use crate::store::{Db, Record};
use crate::text::quoted;
use crate::{Error, Registry, Result, Task, Timestamp};

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;
/// A page of long texts ends early, so that listing stays small in memory.
const MAX_PAGE_TEXT: usize = 2 << 20;

/// A status to select by, or `blocked`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde_with::SerializeDisplay, serde_with::DeserializeFromStr,
)]
#[non_exhaustive]
pub enum StatusFilter {
    /// Tasks in this status.
    Is(Status),
    /// Tasks that ended but need follow-up.
    Blocked,
}

impl FromStr for StatusFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "blocked" => Ok(Self::Blocked),
            _ => text
                .parse()
                .map(Self::Is)
                .map_err(|error| Error::Invalid(format!("{error}, blocked"))),
        }
    }
}

impl fmt::Display for StatusFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Is(status) => status.fmt(f),
            Self::Blocked => f.write_str("blocked"),
        }
    }
}

/// Where the next page starts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde_with::SerializeDisplay, serde_with::DeserializeFromStr,
)]
pub struct Cursor {
    created_at: Timestamp,
    seq: i64,
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.split_once('_').and_then(|(at, seq)| {
            Some(Self {
                created_at: Timestamp::from_millis(at.parse().ok()?),
                seq: seq.parse().ok()?,
            })
        });
        parsed.ok_or_else(|| {
            Error::Invalid(format!(
                "{} is not a cursor; pass on a page's nextCursor",
                quoted(text)
            ))
        })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.created_at.as_millis(), self.seq)
    }
}

/// Which tasks to list.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Filter {
    /// Only this runtime.
    pub runtime: Option<RuntimeKind>,
    /// Only this status, or `blocked`.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub status: Option<StatusFilter>,
    /// Only runs of this job.
    pub job: Option<String>,
    /// The most tasks on the page: 100 unless given, and never over 1000.
    pub limit: Option<usize>,
    /// The previous page's `nextCursor`.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub cursor: Option<Cursor>,
}

/// Some tasks, newest first.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Page {
    /// The tasks.
    pub tasks: Vec<Task>,
    /// Present if there are more.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub next_cursor: Option<Cursor>,
}

impl Registry {
    /// One page of tasks. A row that cannot be read is left out; the audit names it.
    pub async fn list(&self, filter: Filter) -> Result<Page> {
        self.read(move |db| page(db, &filter)).await
    }
}

fn page(db: &Db<'_>, filter: &Filter) -> Result<Page> {
    let mut conditions = vec!["1"];
    let mut values: Vec<&dyn ToSql> = Vec::new();
    // Each filter names its index, the most selective last: left alone, SQLite may walk all of history by age.
    let mut index = "tasks_by_age";
    if let Some(runtime) = &filter.runtime {
        conditions.push("runtime = ?");
        values.push(runtime);
        index = "tasks_by_runtime";
    }
    match &filter.status {
        Some(StatusFilter::Is(status)) => {
            conditions.push("status = ?");
            values.push(status);
            if *status != Status::Succeeded || filter.runtime.is_none() {
                index = "tasks_by_status";
            }
        }
        Some(StatusFilter::Blocked) => {
            conditions.push("terminal_outcome = 'blocked'");
            index = "tasks_blocked";
        }
        None => {}
    }
    if let Some(job) = &filter.job {
        conditions.push("source_id = ?");
        values.push(job);
        index = "tasks_by_job";
    }
    if let Some(cursor) = &filter.cursor {
        conditions.push("(created_at, seq) < (?, ?)");
        values.extend([&cursor.created_at as &dyn ToSql, &cursor.seq]);
    }
    let (columns, conditions) = (Task::COLUMNS, conditions.join(" AND "));
    let mut statement = db.connection.prepare_cached(&format!(
        "SELECT {columns}, seq FROM task_runs INDEXED BY {index} WHERE {conditions} ORDER BY created_at DESC, seq DESC"
    ))?;
    let seq_column = statement.column_count() - 1;
    let mut rows = statement.query(&values[..])?;
    let limit = filter.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
    let (mut tasks, mut text, mut last) = (Vec::new(), 0, None);
    while let Some(row) = rows.next()? {
        if tasks.len() == limit || text > MAX_PAGE_TEXT {
            return Ok(Page {
                tasks,
                next_cursor: last,
            });
        }
        let Ok(task) = Task::decode(row) else {
            continue;
        };
        let optional = [
            &task.terminal_summary,
            &task.error,
            &task.progress_summary,
            &task.log_tail,
        ];
        text += task.task.len()
            + optional
                .into_iter()
                .flatten()
                .map(String::len)
                .sum::<usize>();
        last = Some(Cursor {
            created_at: task.created_at,
            seq: row.get(seq_column)?,
        });
        tasks.push(task);
    }
    Ok(Page {
        tasks,
        next_cursor: None,
    })
}
