//! Finding tasks by their words, by how they went, and by when they ran.
//!
//! An index names a bounded number of candidates, which are then sifted. So no search reads the whole ledger, and one
//! that had more to look at says so.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::words::Wanted;
use super::{TaskService, sql};
use crate::base::{Result, TaskId, Timestamp};
use crate::db::Db;
use crate::task::{self, Cursor, RuntimeKind, Status, Task};

/// How many candidates are looked at for one page, and how many if each one's words have to be read.
const EFFORT: u16 = 10_000;
const EFFORT_WITH_WORDS: u16 = 3000;
/// The most tasks on a page, however few rows they make.
const MOST: u16 = 1000;
/// How many of the last tasks to end are looked through for some that differ.
const ENDINGS: u16 = 300;

/// Which tasks to find. Each part that is given must hold.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Words that it has, whatever their case, accents and quotes, or the start of its id.
    pub words: String,
    /// How it stands.
    pub class: Option<Class>,
    /// What kind of work it is.
    pub runtime: Option<RuntimeKind>,
    /// The job that it is a run of.
    pub job: Option<String>,
    /// Its label, or if it has none its prompt or command line.
    pub name: Option<String>,
    /// The task that started it.
    pub parent: Option<TaskId>,
    /// It had not ended before this.
    pub from: Option<Timestamp>,
    /// It began before this.
    pub until: Option<Timestamp>,
    /// The previous page's [`Found::next`].
    pub after: Option<Cursor>,
}

/// Tasks by how they stand. Only [`Self::Alert`] has taskbell's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// What needs attention: it failed, timed out, was lost or is blocked.
    WentWrong,
    /// What ended but needs follow-up.
    Blocked,
    /// Any other task in this status.
    Is(Status),
    /// What taskbell has said for itself, such as that a job is late.
    Alert,
}

/// One page of a search.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// Newest first. Where few candidates fit there may be none, on a page that is not the last.
    pub tasks: Vec<Task>,
    /// How many fit, on this page and after it.
    pub count: u64,
    /// Whether that is all of them. If not, it counts those among the candidates that were looked at.
    pub is_counted: bool,
    /// Where the next page starts, if there is one.
    pub next: Option<Cursor>,
}

impl Search {
    /// The job whose one row `task` shares with its other runs, if there is one.
    pub fn row_of<'a>(&self, task: &'a Task) -> Option<&'a str> {
        let is_alone = task.parent_task_id.is_none()
            && task.parent_flow_id.is_none()
            && task.children.is_none();
        task.job().filter(|_| self.job.is_none() && is_alone)
    }

    /// Whether an index of times is likely to have far fewer candidates than a common word has.
    fn is_narrow(&self) -> bool {
        self.from.or(self.until).is_some() || self.job.is_some() || self.parent.is_some()
    }

    /// Whether every task fits, words aside. The ledger keeps a count of those.
    fn is_for_everything(&self) -> bool {
        let is_sifted = self.class.is_some() || self.runtime.is_some() || self.name.is_some();
        !self.is_narrow() && !is_sifted && self.after.is_none()
    }
}

/// The places of the tasks that fit, among the candidates that were looked at.
struct Sifted {
    fitting: Vec<Cursor>,
    /// The last candidate, if there may be more.
    stopped_at: Option<Cursor>,
}

impl Sifted {
    /// Of `candidates` in order, each with whether it fits, of which there could be up to `effort`.
    fn of(candidates: Vec<(Cursor, bool)>, effort: u16) -> Self {
        Self {
            stopped_at: candidates.get(usize::from(effort) - 1).map(|&(at, _)| at),
            fitting: Vec::from_iter(
                candidates
                    .iter()
                    .filter_map(|&(at, fits)| fits.then_some(at)),
            ),
        }
    }

    /// Takes in those `others` that belong between `after` and where it stopped.
    fn add(&mut self, others: Vec<Cursor>, after: Option<Cursor>) {
        let belongs =
            |at: &Cursor| after.is_none_or(|top| *at < top) && Some(*at) >= self.stopped_at;
        self.fitting.extend(others.into_iter().filter(belongs));
        self.fitting.sort_by_key(|at| Reverse(*at));
        self.fitting.dedup();
    }
}

impl TaskService<'_> {
    /// One page of the tasks that fit, which makes up to this many `rows`. No task is on two pages.
    pub async fn search(self, search: Search, rows: usize) -> Result<Found> {
        let wanted = Wanted::new(&search.words);
        while wanted.is_some() && self.index_some().await? {}
        let found = self.0.store().read(move |db| {
            let sifted = match &wanted {
                Some(wanted) => by_words(db, &search, wanted)?,
                None => by_time(db, &search, None)?,
            };
            let mut found = first_page(db, &search, &sifted, rows)?;
            if wanted.is_none() && search.is_for_everything() {
                (found.count, found.is_counted) = (task::sql::summary(db, None)?.total, true);
            }
            Ok(found)
        });
        found.await
    }

    /// The last `limit` tasks to end, the latest first. Of those with one title, there is only the last.
    pub async fn lately_ended(self, limit: usize) -> Result<Vec<Task>> {
        let ended = self.0.store().read(move |db| {
            let (mut tasks, mut titles) = (Vec::new(), HashSet::new());
            for place in sql::changes::endings(db, ENDINGS)? {
                if tasks.len() < limit {
                    let ended = task::sql::visible_at(db, place)?;
                    tasks.extend(ended.filter(|task| titles.insert(task.title().to_string())));
                }
            }
            // An end may be recorded late, from a receipt.
            tasks.sort_by_key(|task| Reverse(task.ended_at()));
            Ok(tasks)
        });
        ended.await
    }

    /// Those of these tasks that are still in the ledger.
    pub async fn with_ids(self, ids: Vec<TaskId>) -> Result<Vec<Task>> {
        let found = self.0.store().read(move |db| {
            let mut tasks = Vec::new();
            for id in &ids {
                tasks.extend(task::sql::get(db, id)?.filter(|task| db.sees(task)));
            }
            Ok(tasks)
        });
        found.await
    }
}

/// In the order in which the tasks began.
fn by_time(db: &Db<'_>, search: &Search, wanted: Option<&Wanted>) -> Result<Sifted> {
    let effort = match wanted {
        Some(_) => EFFORT_WITH_WORDS,
        // Candidates past the page would only be counted.
        None if search.is_for_everything() => MOST + 1,
        None => EFFORT,
    };
    let mut sifted = Sifted::of(sql::search::in_order_of_time(db, search, effort)?, effort);
    if let (Some(from), None) = (search.from, sifted.stopped_at) {
        let earlier = sql::search::under_way_at(db, from)?;
        sifted.add(sql::search::fitting(db, search, &earlier)?, search.after);
    }
    if let Some(wanted) = wanted {
        let places = Vec::from_iter(sifted.fitting.iter().map(|at| at.seq));
        let worded = HashSet::<i64>::from_iter(sql::search::having_words(db, wanted, &places)?);
        sifted.fitting.retain(|at| worded.contains(&at.seq));
    }
    Ok(sifted)
}

/// The index of words has tasks in the order in which they were recorded, and its places have no time. A narrow search
/// goes by time all the same: through that index if it names few tasks, and else through one of times.
fn by_words(db: &Db<'_>, search: &Search, wanted: &Wanted) -> Result<Sifted> {
    let named = (wanted.as_id()).map_or(Ok(Vec::new()), |id| sql::search::with_id_like(db, id))?;
    let after = search.after.filter(|_| !search.is_narrow());
    let before = after.map_or(i64::MAX, |at| at.seq);
    let candidates = sql::search::candidates(db, wanted, before, EFFORT_WITH_WORDS)?;
    let stopped_at = candidates.get(usize::from(EFFORT_WITH_WORDS) - 1);
    if search.is_narrow() && stopped_at.is_some() {
        let mut sifted = by_time(db, search, Some(wanted))?;
        sifted.add(sql::search::fitting(db, search, &named)?, search.after);
        return Ok(sifted);
    }
    let mut sifted = Sifted {
        fitting: Vec::new(),
        stopped_at: stopped_at.copied().map(Cursor::untimed),
    };
    let places = Vec::from_iter(
        sql::search::having_words(db, wanted, &candidates)?
            .into_iter()
            .chain(named),
    );
    let mut fitting = sql::search::fitting(db, search, &places)?;
    if !search.is_narrow() {
        fitting
            .iter_mut()
            .for_each(|at| *at = Cursor::untimed(at.seq));
    }
    sifted.add(fitting, search.after);
    Ok(sifted)
}

fn first_page(db: &Db<'_>, search: &Search, sifted: &Sifted, rows: usize) -> Result<Found> {
    let mut found = Found {
        tasks: Vec::new(),
        count: sifted.fitting.len() as u64,
        is_counted: sifted.stopped_at.is_none(),
        next: sifted.stopped_at,
    };
    let (mut jobs, mut taken, mut text, mut last) = (HashSet::new(), 0, 0, None);
    for &place in &sifted.fitting {
        let Some(task) = task::sql::visible_at(db, place.seq)? else {
            continue;
        };
        taken += usize::from((search.row_of(&task)).is_none_or(|job| jobs.insert(job.to_owned())));
        if taken > rows || found.tasks.len() == usize::from(MOST) || text > task::sql::MAX_PAGE_TEXT
        {
            found.next = last;
            break;
        }
        (text, last) = (text + task.bytes_of_text(), Some(place));
        found.tasks.push(task);
    }
    Ok(found)
}
