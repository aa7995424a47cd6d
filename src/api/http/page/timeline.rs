//! Tasks along a time axis, in their trees and flows. The search and the filters are the URL's query.

use std::collections::{BTreeMap, HashMap};

use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use taskbell_commands::terminal::branches;
use taskbell_core::flow::{Flow, SyncMode};
use taskbell_core::work::{Class, Found, Search};
use taskbell_core::{FlowId, Registry, Result, RuntimeKind, Status, Task, text, view};

use super::look::{self, Look};
use super::span::{Axis, Span};
use super::{Shown, shown};
use crate::api::http::access::Caller;
use crate::api::http::extract::Query;

const ROWS: usize = 100;
const SPANS: [(&str, &str); 4] = [
    ("1h", "Last hour"),
    ("6h", "Last 6 hours"),
    ("24h", "Last 24 hours"),
    ("7d", "Last 7 days"),
];
/// The style sheet has a class for each level up to this.
const DEEPEST: usize = 5;
/// So many runs of a job on one page are one row.
const REPEATS: usize = 3;

/// A form sends every field, so an empty one is none.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    q: String,
    status: String,
    runtime: String,
    span: String,
    from: String,
    to: String,
    /// That of `from` and `to`, so that an address means the same to every reader.
    zone: String,
    job: String,
    name: String,
    parent: String,
    cursor: String,
    /// How many tasks were on the pages before.
    passed: Option<u32>,
}

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn class(status: &str) -> Result<Class> {
    Ok(match status {
        "failed" => Class::WentWrong,
        "blocked" => Class::Blocked,
        "alert" => Class::Alert,
        status => Class::Is(status.parse()?),
    })
}

impl Choice {
    fn search(&self, span: &Span) -> Result<Search> {
        Ok(Search {
            words: self.q.clone(),
            class: given(&self.status).map(class).transpose()?,
            runtime: given(&self.runtime).map(str::parse).transpose()?,
            job: given(&self.job).map(String::from),
            name: given(&self.name).map(String::from),
            parent: given(&self.parent).map(str::parse).transpose()?,
            from: span.start(),
            until: span.to.time,
            after: given(&self.cursor).map(str::parse).transpose()?,
        })
    }

    fn first_page(&self) -> Self {
        Self {
            cursor: String::new(),
            passed: None,
            ..self.clone()
        }
    }

    fn query(&self) -> String {
        let all = serde_urlencoded::to_string(self).unwrap_or_default();
        Vec::from_iter(all.split('&').filter(|pair| !pair.ends_with('='))).join("&")
    }

    fn query_for_runs_of(&self, job: &str) -> String {
        let job = job.into();
        Self {
            job,
            ..self.first_page()
        }
        .query()
    }

    fn has_its_own_span(&self) -> bool {
        !self.span.is_empty() && SPANS.iter().all(|(span, _)| *span != self.span)
    }
}

#[derive(Template)]
#[template(path = "timeline.html")]
struct View<'a> {
    at: Look,
    choice: Choice,
    span: Span,
    axis: Axis,
    found: &'a Found,
    groups: Vec<Group<'a>>,
}

/// A managed flow's tasks, the runs of a job that are one row, or any other tree.
struct Group<'a> {
    flow: Option<Flow>,
    job: Option<String>,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    task: &'a Task,
    depth: usize,
}

pub async fn show(
    caller: Caller,
    Extension(at): Extension<Look>,
    Query(mut choice): Query<Choice>,
) -> Shown {
    let zone = given(&choice.zone).map_or_else(|| Ok(at.zone.clone()), str::parse)?;
    let span = Span::read(&choice.span, [&choice.from, &choice.to], &zone, at.now);
    if span.last.time.is_none() && span.last.fault.is_none() {
        choice.span.clear();
    }
    let search = choice.search(&span)?;
    let (status, found) = match span.is_sound() {
        true => (
            StatusCode::OK,
            caller.registry.tasks().search(search.clone(), ROWS).await?,
        ),
        false => (StatusCode::BAD_REQUEST, Found::default()),
    };
    let view = View {
        groups: grouped(&caller.registry, &search, &found.tasks).await,
        axis: axis(&span, &search, &found, &at),
        at,
        choice,
        span,
        found: &found,
    };
    Ok((status, shown(&view)?).into_response())
}

/// It has the ends that the reader gave where this page reaches them, and otherwise fits what was found.
fn axis(span: &Span, search: &Search, found: &Found, at: &Look) -> Axis {
    let first = found.tasks.iter().map(|task| task.created_at).min();
    let start = span.from.time.filter(|_| found.next.is_none());
    let last = (found
        .tasks
        .iter()
        .map(|task| task.ended_at().unwrap_or(at.now)))
    .max();
    let end = span
        .to
        .time
        .filter(|to| search.after.is_none() || Some(*to) < last);
    Axis::new(
        start.or(first.max(span.start())).unwrap_or(at.now),
        end.map(|end| end.min(at.now)).or(last).unwrap_or(at.now),
    )
}

async fn grouped<'a>(registry: &Registry, search: &Search, tasks: &'a [Task]) -> Vec<Group<'a>> {
    let mut runs = HashMap::<&str, usize>::new();
    for job in tasks.iter().filter_map(|task| search.row_of(task)) {
        *runs.entry(job).or_default() += 1;
    }
    let (mut groups, mut current) = (Vec::<Group>::new(), 0);
    let mut shared = HashMap::<(Option<&FlowId>, Option<&str>), usize>::new();
    for (branch, task) in branches(tasks) {
        if branch.is_empty() {
            let job = search.row_of(task).filter(|job| runs[job] >= REPEATS);
            let flow = task.parent_flow_id.as_ref();
            current = match (flow, job) {
                (None, None) => groups.len(),
                key => *shared.entry(key).or_insert(groups.len()),
            };
            if current == groups.len() {
                let flow = match flow {
                    Some(id) => registry.task_flows().record(id).await.ok(),
                    None => None,
                };
                groups.push(Group {
                    flow: flow.filter(|flow| flow.sync_mode == SyncMode::Managed),
                    job: job.map(String::from),
                    rows: Vec::new(),
                });
            }
        }
        let group = &mut groups[current];
        let depth = branch.chars().count() / 2 + usize::from(group.flow.is_some());
        group.rows.push(Row {
            task,
            depth: depth.min(DEEPEST),
        });
    }
    groups
}

/// As the runs of a job, newest first.
impl Group<'_> {
    /// The run that speaks for them all: the last that went wrong, or else the last.
    fn telling(&self) -> &Task {
        let mut runs = self.rows.iter().map(|row| row.task);
        runs.find(|run| run.needs_attention())
            .unwrap_or(self.rows[0].task)
    }

    /// Those that went wrong come last, so that no other bar covers them.
    fn bars(&self) -> Vec<&Task> {
        let mut runs = Vec::from_iter(self.rows.iter().map(|row| row.task));
        runs.sort_by_key(|run| run.needs_attention());
        runs
    }

    /// Like `02:00–03:59 · 120 runs · 3 failed · 117 succeeded`.
    fn facts(&self, at: &Look) -> String {
        let mut counts = BTreeMap::<_, u64>::new();
        for row in &self.rows {
            *counts.entry(view::status_name(row.task)).or_default() += 1;
        }
        let first = self.rows.iter().map(|row| row.task.created_at).min();
        let all = [
            first.map(|first| at.between(first, self.rows[0].task.ended_at())),
            Some(look::counted(self.rows.len() as u64, "run")),
        ];
        let each = counts
            .iter()
            .map(|(status, count)| Some(format!("{count} {}", look::spaced(status))));
        look::joined(all.into_iter().chain(each))
    }
}

impl View<'_> {
    fn passed(&self) -> u64 {
        self.choice.passed.map_or(0, u64::from)
    }

    fn reached(&self) -> u64 {
        self.passed() + self.found.tasks.len() as u64
    }

    /// Like `101–130 of 130 tasks`.
    fn count(&self) -> String {
        let all = look::counted(self.passed() + self.found.count, "task");
        let all = if self.found.is_counted {
            all
        } else {
            format!("at least {all}")
        };
        match self.found.next.is_none() && self.passed() == 0 {
            true => all,
            false => format!(
                "{}–{} of {all}",
                look::number(self.passed() + 1),
                look::number(self.reached())
            ),
        }
    }

    fn older(&self) -> Option<String> {
        let next = Choice {
            cursor: self.found.next?.to_string(),
            passed: self.reached().try_into().ok(),
            ..self.choice.clone()
        };
        Some(next.query())
    }
}
