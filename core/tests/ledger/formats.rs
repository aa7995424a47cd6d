//! What a released version stored opens whole in every later one. A fixture is never regenerated.

use serde_json::json;
use taskbell_core::RuntimeKind::{Cron, Subagent};
use taskbell_core::task::Filter;
use taskbell_core::*;

use crate::world::*;

/// Written by the first version at [`START`], with one task in each state that has rows of its own.
const FORMAT_1: &[u8] = include_bytes!("fixtures/format-1.sqlite");

/// Written by the daemon of `cbee6d9`, which stopped at [`FORMAT_14_AT`] with work of every kind under way.
const FORMAT_14: &[u8] = include_bytes!("fixtures/format-14.sqlite");
const FORMAT_14_AT: Timestamp = Timestamp::from_millis(1_798_705_912_000);

fn opening(ledger: &[u8]) -> World {
    let world = World::new();
    std::fs::create_dir(world.dir.path().join("tasks")).unwrap();
    std::fs::write(world.dir.path().join("tasks/runs.sqlite"), ledger).unwrap();
    world
}

fn untouched_format_1() -> World {
    opening(FORMAT_1)
}

async fn format_14() -> World {
    let world = opening(FORMAT_14);
    world.clock.jump_to(FORMAT_14_AT);
    world.file().prepare().await.unwrap();
    world
}

async fn titled(world: &World, title: &str) -> Task {
    let mut tasks = world.tasks().list(Filter::default()).await.unwrap().tasks;
    tasks.retain(|task| *task.title() == *title);
    only(tasks)
}

async fn format_1() -> World {
    let world = untouched_format_1();
    world.file().prepare().await.unwrap();
    world
}

#[tokio::test]
async fn each_format_migrates_to_the_schema_of_a_new_ledger() {
    let schema = |world: &World| {
        let sql = "SELECT group_concat(sql, ';' ORDER BY name) FROM sqlite_schema";
        world
            .sql()
            .query_row(sql, [], |row| row.get::<_, String>(0))
            .unwrap()
    };
    let new = World::new();
    new.file().prepare().await.unwrap();
    for old in [format_1().await, format_14().await] {
        assert!(
            schema(&old) == schema(&new),
            "a released migration was edited; append one instead"
        );
    }
}

#[tokio::test]
async fn format_1_keeps_its_records() {
    let world = format_1().await;
    let tasks = world.tasks().list(Filter::default()).await.unwrap().tasks;
    let rows: Vec<_> = tasks
        .iter()
        .map(|task| {
            format!(
                "{} {} {}",
                task.title(),
                task.status(),
                task.delivery_status
            )
        })
        .collect();
    let expected = [
        "embedded running not_applicable",
        "leased running pending",
        "routeless succeeded session_queued",
        "uncertain succeeded pending",
        "held succeeded failed",
        "backup failed delivered",
        "Zażółć 📊 succeeded delivered",
    ];
    assert_eq!(rows, expected);
    assert_eq!(tasks[0].handle().unwrap().work, json!({"job": 7}));
    assert_eq!(
        world
            .task_flows()
            .get(GROUP_KEY)
            .await
            .unwrap()
            .flow
            .state_json
            .unwrap()
            .0,
        json!({"n": 1})
    );
    assert_eq!(
        (
            world.events().await.len(),
            world.health().overview().await.unwrap().tasks.total
        ),
        (2, 7)
    );
}

#[tokio::test]
async fn format_1_carries_on_where_it_left_off() {
    let mut world = format_1().await;
    let repeat = only(world.send().await);
    assert!(
        repeat.to == OTHER_DM && repeat.text.contains("may be a repeat"),
        "{repeat:?}"
    );
    let again = task(Cron, "backup")
        .to(DM)
        .of_job("backup")
        .notifying(NotifyPolicy::FailuresOnly);
    world
        .tasks()
        .record(again, Finish::new(Ending::Failed))
        .await
        .unwrap();
    world
        .done(task(Subagent, "by the stored route").by(GROUP_KEY))
        .await;
    assert_eq!(only(world.send().await).to, GROUP);
    world.sweep_after(mins(2)).await;
    world.sweep_after(mins(5)).await;
    let [lost, closed_card] = &world.send_for(3).await[..] else {
        panic!("wanted a notice and an edit")
    };
    assert!(lost.text.contains("3 of 4") && closed_card.nonce.is_none());
}

#[tokio::test]
async fn reading_format_1_leaves_it_as_it_is_and_a_later_write_shows() {
    let world = untouched_format_1();
    let tasks = world.tasks().list(Filter::default()).await.unwrap().tasks;
    for task in &tasks {
        world.tasks().get(&task.task_id).await.unwrap();
    }
    assert_eq!(
        (
            tasks.len(),
            world.health().overview().await.unwrap().tasks.total
        ),
        (7, 7)
    );
    world.file().verify().await.unwrap();
    world.close().await.unwrap();
    assert!(std::fs::read(world.dir.path().join("tasks/runs.sqlite")).unwrap() == FORMAT_1);

    world.health().overview().await.unwrap();
    world.add(job("new", DM)).await;
    assert_eq!(world.health().overview().await.unwrap().tasks.total, 8);
}

#[tokio::test]
async fn a_result_that_format_1_left_to_a_cron_task_gets_a_deadline() {
    let mut world = untouched_format_1();
    world
        .sql()
        .execute(
            "UPDATE deliveries SET state = 'covered', due_at = NULL WHERE state = 'held'",
            [],
        )
        .unwrap();
    let is_it = |call: &Call| call.text.contains("held");
    assert!(!world.send().await.iter().any(is_it));
    assert!(world.send_after(mins(11)).await.iter().any(is_it));
}

#[tokio::test]
async fn a_parent_in_format_1_gets_its_counts() {
    let world = untouched_format_1();
    let adopt = "UPDATE task_runs SET parent_task_id = (SELECT task_id FROM task_runs WHERE label = 'embedded')
                 WHERE label IS NOT 'embedded'";
    world.sql().execute(adopt, []).unwrap();
    let tasks = world.tasks().list(Filter::default()).await.unwrap().tasks;
    assert_eq!(
        json!(tasks[0].children),
        json!({"total": 6, "active": 1, "succeeded": 4, "failed": 1})
    );
}

#[tokio::test]
async fn format_14_keeps_its_records() {
    let world = format_14().await;
    assert_eq!(world.health().overview().await.unwrap().tasks.total, 14);
    let failed = json!(titled(&world, "Zażółć 📊").await);
    assert_eq!(
        (
            &failed["cause"],
            &failed["metadata"],
            &failed["deliveryStatus"]
        ),
        (
            &json!("KeyError: 'dir' (train.py:5)"),
            &json!({"seed": 7}),
            &json!("delivered")
        )
    );
    assert_eq!(
        json!(titled(&world, "asks").await)["waitingOn"]["text"],
        "Deploy?"
    );
    assert_eq!(
        json!(titled(&world, "cancelled").await)["cancelledBy"],
        "Ann"
    );
    assert_eq!(
        json!(world.jobs().get("backup").await.unwrap())["expectation"]["expect"],
        "0 3 * * *"
    );
    assert_eq!(
        only(world.tokens().list().await.unwrap()).name.as_str(),
        "worker-1"
    );
    assert_none(world.findings().await);
}

#[tokio::test]
async fn format_14_carries_on_where_it_left_off() {
    let mut world = format_14().await;
    let plot = titled(&world, "plot").await.task_id;
    let folder = world.dir.path().join(format!("tasks/files/{plot}"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("loss.txt"), "0.1").unwrap();
    for title in ["weather", "card"] {
        world
            .succeed(&titled(&world, title).await.task_id, "done")
            .await;
    }
    let sibling = task(Subagent, "source 4").to(GROUP).asked_by(41);
    world
        .done(sibling.with(|new| new.via = Some(Via::Session)))
        .await;

    let calls = world.send_for(5).await;
    let in_chat = |chat: &str| Vec::from_iter(calls.iter().filter(|call| call.to == chat));
    assert_eq!(
        only(in_chat("telegram:701")).file,
        Some(("loss.txt".into(), "0.1".into()))
    );
    assert_eq!(
        Vec::from_iter(in_chat("telegram:702").iter().map(|it| it.nonce.is_some())),
        [true, false]
    );
    assert_has(&only(in_chat("telegram:704")).text, "news: three stories");
    assert_has(&only(in_chat(OTHER_DM)).text, "the result");
    let remaining = world
        .events()
        .await
        .into_iter()
        .map(|event| event.remaining);
    assert_eq!(Vec::from_iter(remaining), [3, 2, 1]);
}

#[tokio::test]
async fn what_a_restored_backup_has_yet_to_tell_says_where_it_comes_from() {
    let world = World::new();
    world.done(job("unsent", DM)).await;
    world
        .add(job("leased", DM).with(|new| new.lease_ms = Some(1000)))
        .await;
    let alive = world.add(job("alive", DM)).await;
    let backup = world.dir.path().join("backup.sqlite");
    world.file().backup(&backup).await.unwrap();

    let mut world = opening(&std::fs::read(backup).unwrap());
    world.sweep_after(mins(1)).await;
    world.sweep_after(mins(6)).await;
    let calls = world.send().await;
    assert_eq!(calls.len(), 2);
    assert!(
        calls
            .iter()
            .all(|call| call.text.contains("restored backup")),
        "{calls:?}"
    );
    world.succeed(&alive, "done").await;
    assert_lacks(&only(world.send_for(3).await).text, "restored");
}

#[tokio::test]
async fn a_job_that_a_restored_backup_has_not_seen_run_is_late_with_the_same_caveat() {
    let world = format_14().await;
    let backup = world.dir.path().join("backup.sqlite");
    world.file().backup(&backup).await.unwrap();
    let mut world = opening(&std::fs::read(backup).unwrap());
    world.clock.jump_to(FORMAT_14_AT + mins(24 * 60));
    world
        .sql()
        .execute_batch("DELETE FROM deliveries; DELETE FROM task_runs")
        .unwrap();
    world.sweeper().sweep(registry::Mode::Apply).await.unwrap();
    let late = only(world.send().await).text;
    assert!(
        late.contains("backup") && late.contains("restored backup"),
        "{late}"
    );
}

#[tokio::test]
async fn format_14_keeps_a_flapping_job_and_a_threads_place_on_its_channels_board() {
    let world = opening(FORMAT_14);
    let stored = r#"
        UPDATE jobs SET flap = '{"streak":" telegram:700","recoveries":2,"is_told":true}';
        UPDATE task_runs SET owner_key = NULL, conversation = 'slack:channel:C1:thread:1.2',
            route = '{"channel":"slack","to":"channel:C1","threadId":"1.2","accountId":"default"}'
        WHERE label = 'weather'"#;
    world.sql().execute_batch(stored).unwrap();
    world.clock.jump_to(FORMAT_14_AT);
    world.file().prepare().await.unwrap();
    assert!(world.jobs().get("backup").await.unwrap().flapping);
    assert_has(&world.board_in("slack:channel:C1").await, "weather");
}
