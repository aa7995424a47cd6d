//! Create, start and finish: through the registry and over HTTP, against bare SQLite.

use std::time::Instant;

use futures_util::future::join_all;
use rusqlite::params;
use serde_json::{Value, json};
use taskbell_core::base::{Clock, SystemClock};
use taskbell_core::{Finish, NewTask, Registry, TaskId};

use crate::support::{Api, Home};

const CALLERS: u32 = 64;
const TASKS_EACH: u32 = 100;
const ROUNDS: usize = 5;
const SESSION: &str = "agent:main:main";

fn new_task() -> Value {
    json!({"runtime": "cli", "task": "make -j2 all", "label": "Build", "requesterSessionKey": SESSION, "status": "queued"})
}

fn rate_since(started: Instant) -> f64 {
    f64::from(CALLERS * TASKS_EACH) / started.elapsed().as_secs_f64()
}

/// Only the columns that each step changes, 64 writes to a commit, and no reading, checking or answering.
fn bare() -> f64 {
    let home = changed_by("");
    let ledger = rusqlite::Connection::open(home.ledger_file()).unwrap();
    ledger
        .execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY",
        )
        .unwrap();
    let steps = [
        format!(
            "INSERT INTO task_runs (task_id, runtime, requester_session_key, owner_key, scope_kind, agent_id,
                requester_agent_id, label, task, status, delivery_status, notify_policy, created_at, last_event_at)
             VALUES (?1, 'cli', '{SESSION}', '{SESSION}', 'session', 'main', 'main', 'Build', 'make -j2 all', 'queued',
                'not_applicable', 'silent', ?2, ?2)"
        ),
        "UPDATE task_runs SET status = 'running', started_at = ?2, last_event_at = ?2 WHERE task_id = ?1".into(),
        "UPDATE task_runs SET status = 'succeeded', ended_at = ?2, last_event_at = ?2, cleanup_after = ?2 + 604800000,
            terminal_summary = 'done' WHERE task_id = ?1"
            .into(),
    ];
    let mut steps = steps.map(|sql| ledger.prepare(&sql).unwrap());
    let started = Instant::now();
    for _ in 0..TASKS_EACH {
        let ids: Vec<_> = (0..CALLERS).map(|_| TaskId::random()).collect();
        for step in &mut steps {
            let (commit, now) = (ledger.unchecked_transaction().unwrap(), SystemClock.now());
            ids.iter()
                .for_each(|id| assert_eq!(step.execute(params![id, now]).unwrap(), 1));
            commit.commit().unwrap();
        }
    }
    rate_since(started)
}

async fn rate_of_callers(one_task: impl AsyncFn()) -> f64 {
    let started = Instant::now();
    let caller = async |_| {
        for _ in 0..TASKS_EACH {
            one_task().await;
        }
    };
    join_all((0..CALLERS).map(caller)).await;
    rate_since(started)
}

/// A home with an empty ledger, whose schema `sql` has changed.
fn changed_by(sql: &str) -> Home {
    let home = Home::new("");
    home.ok(&["tasks", "maintenance", "--apply"]);
    rusqlite::Connection::open(home.ledger_file())
        .unwrap()
        .execute_batch(sql)
        .unwrap();
    home
}

pub async fn in_process(sql: &str) -> f64 {
    let home = changed_by(sql);
    let registry = Registry::builder(home.path("state")).build();
    registry.file().prepare().await.unwrap();
    let new: NewTask = serde_json::from_value(new_task()).unwrap();
    rate_of_callers(async || {
        let id = registry
            .tasks()
            .create(new.clone())
            .await
            .unwrap()
            .task
            .task_id;
        registry.tasks().start(&id).await.unwrap();
        registry
            .tasks()
            .finish(&id, Finish::succeeded("done"))
            .await
            .unwrap();
    })
    .await
}

pub async fn over_http(sql: &str) -> f64 {
    let home = changed_by(sql);
    let _daemon = crate::serve(&home);
    let api = Api::of(&home);
    rate_of_callers(async || {
        let task = api.create(new_task()).await;
        api.signal(&format!("{task}/start")).await.ok();
        api.succeed(&task, "done").await;
    })
    .await
}

pub async fn measure() {
    let mut rates = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        rates[0].push(bare());
        rates[1].push(in_process("").await);
        rates[2].push(over_http("").await);
    }
    let medians = rates.map(|mut rounds| {
        rounds.sort_by(f64::total_cmp);
        rounds[ROUNDS / 2]
    });
    for (name, rate) in ["bare rusqlite", "in process", "over HTTP"]
        .into_iter()
        .zip(medians)
    {
        println!(
            "create + start + finish, {name}: {rate:.0} tasks/s, {:.0}% of bare",
            rate / medians[0] * 100.0
        );
    }
}
