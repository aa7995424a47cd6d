//! Tasks along a time axis, in their trees and flows. The search and the filters are the URL's query.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use askama::Template;
use serde::{Deserialize, Serialize};
use taskbell_commands::Ledger;
use taskbell_commands::terminal::{add_ancestors, branches};
use taskbell_core::base::parse_duration;
use taskbell_core::flow::{Flow, SyncMode};
use taskbell_core::task::{Filter, Page, StatusFilter};
use taskbell_core::{Error, FlowId, Registry, Result, RuntimeKind, Status, Task, Timestamp, text};

use super::look::{self, Look};
use super::{Shown, shown};
use crate::api::http::access::Caller;
use crate::api::http::extract::Query;

const ROWS: usize = 100;
/// Fewer characters are likelier a word than the start of an id.
const SHORTEST_ID: usize = 4;
const SPANS: [(&str, &str); 5] = [
    ("", "Any time"),
    ("1h", "Last hour"),
    ("6h", "Last 6 hours"),
    ("24h", "Last 24 hours"),
    ("7d", "Last 7 days"),
];
/// The style sheet has a class for each level up to this.
const DEEPEST: usize = 5;
/// In percent, so that the shortest task still shows.
const THINNEST: f64 = 0.8;

/// A form sends every field, so an empty one is none.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    q: String,
    status: String,
    runtime: String,
    span: String,
    job: String,
    parent: String,
    cursor: String,
}

#[derive(Template)]
#[template(path = "timeline.html")]
struct View {
    at: Look,
    choice: Choice,
    /// A managed flow's tasks are together, and any other tree is by itself.
    groups: Vec<(Option<Flow>, Vec<Row>)>,
    start: Timestamp,
    end: Timestamp,
    older: Option<String>,
}

struct Row {
    task: Task,
    depth: usize,
}

impl Choice {
    fn filter(&self) -> Result<Filter> {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        Ok(Filter {
            status: given(&self.status).map(|it| it.parse()).transpose()?,
            runtime: given(&self.runtime).map(|it| it.parse()).transpose()?,
            cursor: given(&self.cursor).map(|it| it.parse()).transpose()?,
            job: given(&self.job),
            parent_task_id: given(&self.parent),
            limit: Some(ROWS),
            ..Filter::default()
        })
    }

    fn span(&self) -> Result<Duration> {
        match self.span.as_str() {
            "" => Ok(Duration::MAX),
            span => parse_duration(span)
                .map_err(|why| Error::invalid(format!("span takes a time like 6h, but {why}"))),
        }
    }

    fn has_its_own_span(&self) -> bool {
        SPANS.iter().all(|(span, _)| *span != self.span)
    }

    fn is_everything(&self) -> bool {
        *self
            == Self {
                span: self.span.clone(),
                cursor: self.cursor.clone(),
                ..Self::default()
            }
    }

    async fn find(&self, registry: &Registry) -> Result<Page> {
        let (tasks, words, mut filter) = (registry.tasks(), self.q.trim(), self.filter()?);
        let mut page = if words.is_empty() {
            tasks.list(filter.clone()).await?
        } else {
            tasks.search(words, filter.clone()).await?
        };
        let since = registry.now() - self.span()?;
        // Pages go by when tasks began, so the last one adds those that began earlier and ran on.
        let is_past_the_span = page
            .tasks
            .last()
            .is_some_and(|task| task.created_at < since);
        if words.is_empty() && page.next_cursor.take_if(|_| is_past_the_span).is_some() {
            page.tasks
                .extend(tasks.under_way_at(since, filter.clone()).await?.tasks);
        }
        if self.cursor.is_empty() && self.is_everything() {
            filter.status = Some(StatusFilter::Is(Status::Running));
            page.tasks.extend(tasks.list(filter).await?.tasks);
        } else if self.cursor.is_empty() && words.len() >= SHORTEST_ID {
            let id = words.to_ascii_lowercase();
            let named = tasks.get(id.as_str()).await.map(|detail| detail.task).ok();
            page.tasks
                .extend(named.filter(|task| task.task_id.as_str().starts_with(&id)));
        }
        let mut seen = HashSet::new();
        page.tasks.retain(|task| seen.insert(task.task_id.clone()));
        page.tasks
            .retain(|task| task.ended_at().is_none_or(|at| at >= since));
        Ok(page)
    }
}

pub async fn show(caller: Caller, Query(choice): Query<Choice>) -> Shown {
    let (registry, at) = (&caller.registry, Look::of(&caller.registry));
    let Page {
        mut tasks,
        next_cursor,
        ..
    } = choice.find(registry).await?;
    // The axis fits what was found, and not an ancestor that began long before.
    let start = tasks
        .iter()
        .map(|task| task.created_at)
        .min()
        .unwrap_or(at.now)
        .max(at.now - choice.span()?);
    let end = tasks
        .iter()
        .map(|task| task.ended_at().unwrap_or(at.now))
        .max()
        .unwrap_or(at.now);
    if choice.is_everything() {
        add_ancestors(&Ledger::Local(registry.clone()), &mut tasks).await?;
    }
    let older = next_cursor.and_then(|cursor| {
        serde_urlencoded::to_string(Choice {
            cursor: cursor.to_string(),
            ..choice.clone()
        })
        .ok()
    });
    shown(&View {
        at,
        choice,
        groups: grouped(registry, &tasks).await,
        start: start.min(end - Duration::from_secs(4)),
        end,
        older,
    })
}

async fn grouped(registry: &Registry, tasks: &[Task]) -> Vec<(Option<Flow>, Vec<Row>)> {
    let (mut groups, mut of_flow, mut current) = (Vec::new(), HashMap::<&FlowId, usize>::new(), 0);
    for (branch, task) in branches(tasks) {
        if branch.is_empty() {
            let id = task.parent_flow_id.as_ref();
            current = id.map_or(groups.len(), |id| {
                *of_flow.entry(id).or_insert(groups.len())
            });
            if current == groups.len() {
                let flow = match id {
                    Some(id) => registry.task_flows().record(id).await.ok(),
                    None => None,
                };
                groups.push((
                    flow.filter(|flow| flow.sync_mode == SyncMode::Managed),
                    Vec::new(),
                ));
            }
        }
        let (flow, rows) = &mut groups[current];
        let depth = branch.chars().count() / 2 + usize::from(flow.is_some());
        rows.push(Row {
            task: task.clone(),
            depth: depth.min(DEEPEST),
        });
    }
    groups
}

impl View {
    /// Where a bar begins, and how wide it is, in percent.
    fn bar(&self, from: &Timestamp, to: &Option<Timestamp>) -> (f64, f64) {
        let place = |at: Timestamp| {
            (at.since(self.start)
                .div_duration_f64(self.end.since(self.start))
                * 100.0)
                .min(100.0)
        };
        let left = place(*from).min(100.0 - THINNEST);
        (
            left,
            (place(to.unwrap_or(self.at.now)) - left).max(THINNEST),
        )
    }

    fn ticks(&self) -> [String; 3] {
        [
            self.start,
            self.start + self.end.since(self.start) / 2,
            self.end,
        ]
        .map(|tick| self.at.when(&tick))
    }
}
