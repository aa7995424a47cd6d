//! The stream of changes to tasks.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Duration;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{TaskService, sql};
use crate::base::{Result, TaskId, named};
use crate::db::{self, Db};
use crate::registry::Registry;
use crate::task::{self, Task};

/// What happened to a task.
#[apply(named)]
pub enum ChangeKind {
    /// It was recorded.
    Created,
    /// It left the queue.
    Started,
    /// It reported progress.
    Progress,
    /// It began or stopped waiting for an answer.
    Question,
    /// It ended, or turned out to have ended otherwise.
    Ended,
    /// Its delivery status changed.
    Delivery,
    /// Its policy, route or files changed, or it was dismissed.
    Updated,
    /// Some changes can no longer be had, so read afresh whatever you keep. It has no task.
    Gap,
}

/// One change. Of several of one kind to one task, a reader who is behind gets only the last.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Change {
    /// Its place in the stream, to resume after. The numbers rise, and skip.
    pub seq: u64,
    /// What happened.
    pub kind: ChangeKind,
    /// The task as it stood when this was read, which may be after later changes.
    pub task: Option<Task>,
}

/// Which changes to follow. By default, every task's from now on.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Watch {
    /// Start after the change with this `seq`; with 0, at the oldest that is kept.
    pub after: Option<u64>,
    /// Only the task that this lookup names.
    pub task: Option<String>,
}

const BATCH: u16 = 64;
/// Changes that come faster than this share one read.
const REST: Duration = Duration::from_millis(10);
/// How often a waiter looks for itself. It is long once a poller looks for all of them.
const RECHECK: Duration = Duration::from_millis(250);
const RECHECK_WHEN_POLLED: Duration = Duration::from_secs(30);

/// Word that the ledger may have changed since this was made. Make it, read, and then wait on it.
pub(crate) struct Alarm {
    signal: watch::Receiver<()>,
    recheck: Duration,
}

impl Alarm {
    /// With a `task`, it stays quiet for the others wherever that can be told.
    pub fn set(registry: &Registry, task: Option<&TaskId>) -> Self {
        let (signals, is_polled) = (
            registry.store().signals(),
            registry.is_polled().load(Ordering::SeqCst),
        );
        Self {
            signal: task
                .filter(|_| is_polled)
                .map_or_else(|| signals.changes.subscribe(), |task| signals.of_task(task)),
            recheck: if is_polled {
                RECHECK_WHEN_POLLED
            } else {
                RECHECK
            },
        }
    }

    pub async fn wait(&mut self, patience: Duration) {
        let _ = timeout(patience.min(self.recheck), self.signal.changed()).await;
    }
}

/// Follows the stream on behalf of all who wait for one task, so that a change wakes nobody else. Never returns.
pub(crate) async fn wake_waiters(registry: &Registry) {
    struct Polling<'a>(&'a Registry);

    impl Drop for Polling<'_> {
        fn drop(&mut self) {
            self.0.is_polled().store(false, Ordering::SeqCst);
            self.0.store().signals().fire_tasks(None);
        }
    }

    let (_polling, signals, mut seen) = (Polling(registry), registry.store().signals(), None);
    registry.is_polled().store(true, Ordering::SeqCst);
    loop {
        let (mut alarm, waiting) = (Alarm::set(registry, None), registry.clone());
        let read = registry.store().read(move |db| {
            // The snapshot comes first: whoever begins to wait after it reads a later one.
            let last = db::last_change(db)?;
            let since = seen.filter(|_| waiting.store().signals().is_any_task_awaited());
            Ok((
                last,
                since
                    .map(|seen| sql::changes::tasks_after(db, seen))
                    .transpose()?,
            ))
        });
        // Whoever uses the ledger reports its faults; this only tries again.
        if let Ok((last, changed)) = read.await {
            signals.fire_tasks(changed.as_deref());
            seen = Some(last);
        }
        sleep(REST).await;
        alarm.wait(Duration::MAX).await;
    }
}

/// A reader of the stream of changes. It misses nothing that any process writes, however slowly it is read.
pub struct Changes {
    registry: Registry,
    task: Option<TaskId>,
    place: Place,
    ready: VecDeque<Change>,
    /// Once all that there is has been read: what to wait on, and when to read again at the earliest.
    caught_up: Option<(Alarm, Instant)>,
}

#[derive(Clone, Copy)]
struct Place {
    read_to: i64,
    /// The reader has been told that changes up to this one were pruned.
    gap_told: i64,
}

impl TaskService<'_> {
    /// Follows the changes that any process makes to tasks.
    pub async fn watch(self, Watch { after, task }: Watch) -> Result<Changes> {
        let start = self.0.store().read(move |db| {
            let task = task
                .map(|task| task::sql::find(db, &task.as_str().into()))
                .transpose()?;
            Ok((task.map(|task| task.task_id), db::last_change(db)?))
        });
        let (task, last) = start.await?;
        let read_to = after.map_or(last, |after| after.try_into().unwrap_or(i64::MAX));
        Ok(Changes {
            registry: self.0.clone(),
            task,
            place: Place {
                read_to,
                gap_told: 0,
            },
            ready: VecDeque::new(),
            caught_up: None,
        })
    }
}

impl Changes {
    /// Waits for the next change. Nothing is lost if this fails or is dropped.
    pub async fn next(&mut self) -> Result<Change> {
        loop {
            if let Some(change) = self.ready.pop_front() {
                return Ok(change);
            }
            if let Some((alarm, rested)) = &mut self.caught_up {
                sleep_until(*rested).await;
                alarm.wait(Duration::MAX).await;
                self.caught_up = None;
            }
            let (task, place) = (self.task.clone(), self.place);
            let alarm = Alarm::set(&self.registry, task.as_ref());
            let (place, ready, is_all) = self
                .registry
                .store()
                .read(move |db| read(db, place, task.as_ref()))
                .await?;
            (self.place, self.ready) = (place, ready);
            self.caught_up = is_all.then(|| (alarm, Instant::now() + REST));
        }
    }

    /// Whether the next change has been read already.
    pub fn has_more_at_hand(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The [`Watch::after`] with which another reader would miss nothing that this one has yet to return.
    pub fn position(&self) -> u64 {
        let before_the_next = self.ready.front().map(|next| next.seq.saturating_sub(1));
        before_the_next.unwrap_or(self.place.read_to.unsigned_abs())
    }
}

/// Returns the new place, the changes up to it, and whether there are no more.
fn read(
    db: &Db<'_>,
    place: Place,
    task: Option<&TaskId>,
) -> Result<(Place, VecDeque<Change>, bool)> {
    let (last, pruned) = (db::last_change(db)?, sql::changes::last_pruned(db)?);
    let change = |seq: i64, kind, task| Change {
        seq: seq.unsigned_abs(),
        kind,
        task,
    };
    // A place beyond the end is one in another ledger, or in this one before a backup was restored.
    let has_gap =
        place.read_to > last || task.is_none() && pruned > place.read_to.max(place.gap_told);
    let mut ready = VecDeque::from_iter(
        has_gap.then(|| change(place.read_to.min(last), ChangeKind::Gap, None)),
    );
    let rows = sql::changes::changes_after(db, place.read_to, task, BATCH)?;
    for &(seq, kind, at) in &rows {
        ready.extend(task::sql::visible_at(db, at)?.map(|task| change(seq, kind, Some(task))));
    }
    let cut_at = rows.get(usize::from(BATCH) - 1).map(|&(seq, ..)| seq);
    Ok((
        Place {
            read_to: cut_at.unwrap_or(last),
            gap_told: pruned,
        },
        ready,
        cut_at.is_none(),
    ))
}
