//! The first page: what needs a person, and then what is going on.

use std::collections::BTreeSet;

use askama::Template;
use taskbell_core::audit::{Attention, Overview};
use taskbell_core::task::{Filter, StatusFilter};
use taskbell_core::{Status, Task, text};

use super::frame::{Shown, shown};
use super::look::{self, Look};
use crate::api::http::access::Caller;

const ACTIVE: usize = 30;
const FAILURES: usize = 5;
const ENDED: u16 = 6;

#[derive(Template)]
#[template(path = "overview.html")]
struct View {
    at: Look,
    overview: Overview,
    attention: Attention,
    active: Vec<Task>,
    ended: Vec<Task>,
}

impl View {
    fn needs(&self) -> usize {
        let it = &self.attention;
        it.questions.len() + it.jobs.len() + it.undelivered.len() + it.failures.len()
    }

    /// The timeline's filters for the failures that are not shown.
    fn more_failures(&self) -> BTreeSet<String> {
        let filter = |task: &Task| match task.status().is_failure() {
            true => StatusFilter::Is(task.status()),
            false => StatusFilter::Blocked,
        };
        let hidden = self.attention.failures.iter().skip(FAILURES);
        hidden.map(|task| filter(task).to_string()).collect()
    }
}

pub async fn show(caller: Caller) -> Shown {
    let (health, tasks) = (caller.registry.health(), caller.registry.tasks());
    let newest = async |status: Status| {
        let mut filter = Filter::default();
        (filter.status, filter.limit) = (Some(StatusFilter::Is(status)), Some(ACTIVE));
        tasks.list(filter).await.map(|page| page.tasks)
    };
    let (overview, attention, mut active, queued, ended) = tokio::try_join!(
        health.overview(),
        health.attention(),
        newest(Status::Running),
        newest(Status::Queued),
        tasks.lately_ended(ENDED)
    )?;
    active.extend(queued);
    active.truncate(ACTIVE);
    shown(&View {
        at: Look::of(&caller.registry),
        overview,
        attention,
        active,
        ended,
    })
}
