//! What a notice says and leaves out, and how many results become one story.

use std::sync::Arc;

use async_trait::async_trait;
use taskbell_core::channel::SendError;
use taskbell_core::inbox::{Answer, BatchHandler, Event, InboxHandler, Waker};
use taskbell_core::*;
use tokio::sync::{mpsc, oneshot};

use crate::world::*;

async fn fail_with_output(world: &World, id: &TaskId, output: &str) {
    let mut report = Finish::with_error(Ending::Failed, "It exited with code 1.");
    (report.exit_code, report.log_tail) = (Some(1), Some(output.into()));
    world.tasks().finish(id, report).await.unwrap();
}

#[tokio::test]
async fn the_cause_leads_and_is_said_once_and_does_not_hide_the_last_lines() {
    for hears_commands in [true, false] {
        let mut world = World::with(|settings| {
            settings.accounts[0].command = hears_commands.then(|| "/tasks".into());
        });
        let id = world.add(job("train.py", DM)).await;
        let output = "epoch 1\nTraceback (most recent call last):\n  File \"train.py\", line 2, in <module>\nKeyError: 'lr'";
        fail_with_output(&world, &id, output).await;
        let text = only(world.send().await).text;
        assert!(
            text.starts_with("❌ train.py\nKeyError: 'lr' (train.py:2)\n"),
            "{text}"
        );
        assert_eq!(text.matches("KeyError").count(), 1, "{text}");
        assert_has(&text, "epoch 1");
        for needless in ["exited", "cli", "Ended", "taskbell tasks"] {
            assert_lacks(&text, needless);
        }
    }
}

#[tokio::test]
async fn a_notice_that_was_worded_in_time_and_sent_late_says_when_its_task_ended() {
    let mut world = World::new();
    world.done(job("build", DM)).await;
    world.fail_next(SendError::Transient("down".into()));
    assert_lacks(&only(world.send().await).text, "Ended");
    world.fail_next(SendError::Transient("down".into()));
    world.send_after(mins(5)).await;
    let late = only(world.send_after(mins(5)).await).text;
    assert_eq!(late.matches(&START.local()).count(), 1, "{late}");
}

#[tokio::test]
async fn a_host_is_named_if_it_is_another_or_its_job_has_several() {
    let mut world = World::with(|settings| settings.set_site(Some("home".into()), []));
    for (host, title) in [
        ("home", "✅ backup\n"),
        ("nas", "✅ backup on nas\n"),
        ("home", "✅ backup on home\n"),
    ] {
        let run = job("backup", DM).of_job("backup");
        world
            .done(run.with(|new| new.host = Some(host.into())))
            .await;
        assert_has(&only(world.send_after(secs(60)).await).text, title);
    }
}

#[tokio::test]
async fn a_streak_tells_each_new_cause_once_and_its_recovery_counts_the_failures() {
    let mut world = World::new();
    let mut told = Vec::new();
    for output in [
        "net blip at 03:00:07",
        "DISK FULL, 12 MB free",
        "DISK FULL, 0 MB free",
        "net blip at 06:00:01",
    ] {
        fail_with_output(&world, &world.add(quiet_backup()).await, output).await;
        told.extend(world.send_after(secs(60)).await);
    }
    assert_eq!(told.len(), 2, "{told:#?}");
    assert_has(&told[1].text, "DISK FULL, 12 MB free");
    world.done(quiet_backup()).await;
    assert_has(
        &only(world.send().await).text,
        "Recovered after 4 failures.",
    );
}

fn quiet_backup() -> NewTask {
    job("backup", DM)
        .of_job("backup")
        .notifying(NotifyPolicy::FailuresOnly)
}

#[tokio::test]
async fn a_new_failure_hides_behind_neither_a_farewell_nor_a_survived_error() {
    for outputs in [
        ["no route\ncleaning up", "quota used up\ncleaning up"],
        [
            "curl: (7) refused",
            "curl: (7) refused\nretry ok\nquota used up",
        ],
    ] {
        let mut world = World::new();
        for output in outputs {
            fail_with_output(&world, &world.add(quiet_backup()).await, output).await;
            only(world.send_after(secs(60)).await);
        }
    }
}

#[tokio::test]
async fn a_run_that_began_before_a_failure_is_no_recovery_from_it() {
    let mut world = World::new();
    let (first, second) = (
        world.add(quiet_backup()).await,
        world.add(quiet_backup()).await,
    );
    assert_none(world.send_after(secs(5)).await);
    fail_with_output(&world, &first, "no route").await;
    only(world.send_after(secs(5)).await);
    world.succeed(&second, "done").await;
    assert_none(world.send_after(secs(5)).await);
    world.done(quiet_backup()).await;
    assert_has(&only(world.send().await).text, "Recovered after 1 failure.");
}

#[tokio::test]
async fn what_the_work_wrote_is_not_translated_though_taskbell_could_have_said_it() {
    for text in [
        "3 of 10 done: resize",
        "stopped 3 processes",
        "Message from Alice",
        "Allow",
        "a task",
    ] {
        let mut world = World::with(|settings| {
            for account in &mut settings.accounts {
                account.words = message::Words::of("pl").unwrap();
            }
        });
        world.succeed(&world.add(job(text, DM)).await, text).await;
        let notice = only(world.send().await).text;
        assert!(
            notice.matches(text).count() == 2 && notice.contains("gotowe"),
            "{notice}"
        );
    }
}

#[tokio::test]
async fn a_sweeps_digests_keep_every_score_and_one_total_closes_it() {
    let mut world = World::new();
    let (mut pool, mut told) = (std::collections::VecDeque::new(), Vec::new());
    for run in 0..54 {
        if run >= 4 {
            let id = pool.pop_front().unwrap();
            world.succeed(&id, &format!("score={};", run - 4)).await;
        }
        if run < 50 {
            pool.push_back(
                world
                    .add(job(&format!("lr{run}"), DM).of_job("sweep"))
                    .await,
            );
        }
        told.extend(world.send_after(secs(1) / 10).await);
    }
    told.extend(world.send_for(10).await);
    let all = Vec::from_iter(told.iter().map(|call| call.text.as_str())).join("\n");
    assert!(told.len() < 15, "{all}");
    assert!(
        (0..50).all(|run| all.matches(&format!("score={run};")).count() == 1),
        "{all}"
    );
    assert_eq!(all.matches('🏁').count(), 1, "{all}");
    assert_has(
        &told[told.len() - 1].text,
        "🏁 sweep: 50 runs in 5s, 50 succeeded",
    );
}

#[tokio::test]
async fn a_job_that_merely_runs_often_is_no_sweep() {
    let mut world = World::new();
    for _ in 0..6 {
        world.done(job("poll", DM).of_job("poll")).await;
        assert_lacks(&only(world.send_after(secs(2)).await).text, "🏁");
    }
}

#[tokio::test]
async fn a_tree_is_one_row_and_its_cancel_one_message_but_another_chat_hears_for_itself() {
    let mut world = World::new();
    let parent = world.add(job("survey", DM)).await;
    let mut children = Vec::new();
    for part in 0..10 {
        children.push(
            world
                .add(job(&format!("part{part}"), DM).under(&parent))
                .await,
        );
    }
    world.succeed(&children[0], "ok").await;
    world.succeed(&children[1], "ok").await;
    world.fail(&children[2], "no data").await;
    world.send().await;
    let board = world.board_in(DM).await;
    assert_has(&board, "3/10 done, 1 failed");
    assert_lacks(&board, "part");

    world.add(job("elsewhere", OTHER_DM).under(&parent)).await;
    let within = task::Lookup::from(&parent).within(&world.scope_in(DM));
    let opened = world.chats().listing_of_children(within).await;
    let opened = opened.unwrap().page(0);
    assert_eq!(opened.tasks.len() + opened.more, 10);

    world.tasks().cancel_by(&parent, Some("Ada")).await.unwrap();
    let (here, there): (Vec<_>, _) = world
        .send_for(10)
        .await
        .into_iter()
        .partition(|call| call.to == DM);
    let here = only(here).text;
    assert_has(&here, "cancelled by Ada");
    assert_has(
        &here,
        "Also cancelled: part3, part4, part5, part6, part7, part8, part9\n",
    );
    assert_has(&only(there).text, "🛑 elsewhere");
}

#[tokio::test]
async fn a_parent_keeps_its_row_under_more_children_than_a_board_reads() {
    let world = World::new();
    let parent = world.add(job("survey", DM)).await;
    for _ in 0..210 {
        world.add(job("part", DM).under(&parent)).await;
    }
    let board = world.board_in(DM).await;
    assert_has(&board, "0/210 done");
    assert_lacks(&board, "part");
}

type Turn = (Vec<Event>, oneshot::Sender<Answer>);

/// Passes each wake to the test, which answers it.
struct Puppet {
    turns: mpsc::UnboundedSender<Turn>,
    takes_batches: bool,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[async_trait]
impl InboxHandler for Puppet {
    async fn wake(&self, event: &Event) -> Result<Answer, Failure> {
        self.wake_for_all(std::slice::from_ref(event)).await
    }

    fn batches(&self) -> Option<&dyn BatchHandler> {
        self.takes_batches.then_some(self)
    }
}

#[async_trait]
impl BatchHandler for Puppet {
    async fn wake_for_all(&self, events: &[Event]) -> Result<Answer, Failure> {
        let (answer, answered) = oneshot::channel();
        self.turns.send((events.to_vec(), answer))?;
        Ok(answered.await?)
    }
}

/// Starts a task for each chat in one session, leaves the last running, and then lets the agent be woken.
async fn fan_in(
    world: &mut World,
    chats: &[&str],
    takes_batches: bool,
) -> mpsc::UnboundedReceiver<Turn> {
    let (turns, woken) = mpsc::unbounded_channel();
    let waker = Waker::new(
        world,
        AgentId::default(),
        Arc::new(Puppet {
            turns,
            takes_batches,
        }),
        mins(30),
    );
    for (index, chat) in chats.iter().enumerate() {
        let new = task(RuntimeKind::Subagent, "part")
            .by("agent:main:main")
            .to(chat)
            .asked_by(41);
        let id = world
            .add(new.with(|new| new.via = Some(Via::Session)))
            .await;
        if index + 1 < chats.len() {
            world.succeed(&id, "done").await;
        }
    }
    assert_none(world.send().await);
    tokio::spawn(waker.run());
    woken
}

#[tokio::test]
async fn a_session_has_one_wake_at_a_time_and_hears_how_many_siblings_remain() {
    let mut world = World::new();
    let mut woken = fan_in(&mut world, &[GROUP; 4], false).await;
    for remaining in [3, 2, 1] {
        let (events, answer) = woken.recv().await.unwrap();
        assert_eq!(only(events).remaining, remaining);
        // Another session is not kept waiting, and by then a second wake of this one would have come.
        world
            .done(task(RuntimeKind::Subagent, "other").by(GROUP_KEY))
            .await;
        world.send().await;
        let (other, its_answer) = woken.recv().await.unwrap();
        assert_eq!(only(other).session_key.as_str(), GROUP_KEY);
        its_answer.send(Answer::Silence).unwrap();
        answer.send(Answer::Silence).unwrap();
    }
}

#[tokio::test]
async fn one_reply_answers_a_batch_and_no_batch_spans_two_chats() {
    let mut world = World::new();
    let mut woken = fan_in(&mut world, &[DM, OTHER_DM, DM, DM, DM], true).await;
    let (first, answer) = woken.recv().await.unwrap();
    assert_eq!(first.len(), 3);
    answer
        .send(Answer::Reply("All three are in.".into()))
        .unwrap();
    let (second, _unanswered) = woken.recv().await.unwrap();
    assert_eq!(
        only(second)
            .task
            .route
            .unwrap()
            .target()
            .unwrap()
            .to_string(),
        OTHER_DM
    );
    let reply = only(world.send().await);
    assert_eq!((&*reply.to, &*reply.text), (DM, "All three are in."));
    for event in first {
        assert_eq!(
            world.delivery(&event.task.task_id).await,
            DeliveryStatus::Delivered
        );
    }
}
