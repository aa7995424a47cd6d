//! The first page, and the whole of each list on it.

use askama::Template;
use axum::Extension;
use serde::Deserialize;
use taskbell_core::audit::{Attention, Overview};
use taskbell_core::task::{Cursor, Filter, StatusFilter, Window};
use taskbell_core::{Status, Task, text};

use super::jobs::JobRow;
use super::look::{self, Look};
use super::{Shown, actions, shown};
use crate::api::http::access::Caller;
use crate::api::http::extract::Query;

/// Rows of each list of what needs a person: on the first page, and on the list's own.
const FEW: usize = 6;
const MANY: usize = 50;
const ACTIVE: usize = 30;
const ENDED: usize = 6;

#[derive(Template)]
#[template(path = "overview.html")]
struct FirstPage {
    at: Look,
    overview: Overview,
    attention: Attention,
    jobs: Vec<JobRow>,
    active: Vec<Task>,
    ended: Vec<Task>,
}

impl FirstPage {
    /// Each status of which there are active tasks, with their number, if not all are shown.
    fn more_active(&self) -> Vec<(Status, u64)> {
        let tasks = &self.overview.tasks;
        let counts = [Status::Running, Status::Queued].map(|status| (status, tasks.count(status)));
        let is_cut = tasks.active > self.active.len() as u64;
        Vec::from_iter(counts.into_iter().filter(|(_, count)| is_cut && *count > 0))
    }
}

/// What needs a person, and then what is going on.
pub async fn overview(caller: Caller, Extension(at): Extension<Look>) -> Shown {
    let (health, tasks) = (caller.registry.health(), caller.registry.tasks());
    let newest = async |status: Status| {
        let mut filter = Filter::default();
        (filter.status, filter.limit) = (Some(StatusFilter::Is(status)), Some(ACTIVE));
        tasks.list(filter).await.map(|page| page.tasks)
    };
    let (overview, attention, mut active, queued, ended) = tokio::try_join!(
        health.overview(),
        health.attention(Window {
            after: None,
            limit: FEW
        }),
        newest(Status::Running),
        newest(Status::Queued),
        tasks.lately_ended(ENDED)
    )?;
    active.extend(queued);
    active.truncate(ACTIVE);
    shown(&FirstPage {
        jobs: JobRow::of(&caller.registry, attention.jobs.to_vec()).await?,
        at,
        overview,
        attention,
        active,
        ended,
    })
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum List {
    Questions,
    Failures,
    Undelivered,
}

#[derive(Deserialize)]
pub struct Place {
    list: List,
    after: Option<Cursor>,
}

#[derive(Template)]
#[template(path = "needs.html")]
struct ListPage {
    at: Look,
    place: Place,
    attention: Attention,
}

impl ListPage {
    fn heading(&self) -> &'static str {
        match self.place.list {
            List::Questions => "Open questions",
            List::Failures => "The last day's unseen failures",
            List::Undelivered => "Undelivered results",
        }
    }

    /// The list's name in an address, its length, and where its next page starts.
    fn extent(&self) -> (&'static str, u64, Option<Cursor>) {
        let it = &self.attention;
        match self.place.list {
            List::Questions => ("questions", it.questions.total, it.questions.next),
            List::Failures => ("failures", it.failures.total, it.failures.next),
            List::Undelivered => ("undelivered", it.undelivered.total, it.undelivered.next),
        }
    }
}

pub async fn list(
    caller: Caller,
    Extension(at): Extension<Look>,
    Query(place): Query<Place>,
) -> Shown {
    let window = Window {
        after: place.after,
        limit: MANY,
    };
    let attention = caller.registry.health().attention(window).await?;
    shown(&ListPage {
        at,
        place,
        attention,
    })
}
