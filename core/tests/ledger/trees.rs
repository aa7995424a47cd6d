//! Tasks that start other tasks: what is cancelled with what, and that no result is lost among them.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use taskbell_core::RuntimeKind::{Acp, Cli, Cron, Subagent};
use taskbell_core::*;

use crate::world::*;

const CHILD_KEY: &str = "agent:main:subagent:1";

#[tokio::test]
async fn a_cancelled_or_timed_out_task_takes_its_descendants_with_it_even_later_ones() {
    for (ending, fate) in [
        (Ending::Cancelled, "was cancelled"),
        (Ending::TimedOut, "timed out"),
    ] {
        let world = World::new();
        let parent = world.add(job("parent", DM)).await;
        let ended = world.done(task(Cli, "ended").under(&parent)).await;
        let grandchild = world.add(task(Cli, "grandchild").under(&ended)).await;
        world
            .tasks()
            .finish(&parent, Finish::new(ending))
            .await
            .unwrap();
        let late = world.add(task(Subagent, "late").under(&parent)).await;
        let later = world.add(task(Subagent, "later").under(&ended)).await;
        for id in [&grandchild, &late, &later] {
            let task = world.task(id).await;
            assert_eq!(task.status(), Status::Cancelled);
            assert_has(task.error().unwrap(), fate);
        }
        let farewell = world.done(job("cleaned up", DM).under(&parent)).await;
        assert_eq!(world.task(&farewell).await.status(), Status::Succeeded);
    }
}

/// A root with 300 children, each of which has a child: more than one commit cancels.
async fn large_tree(world: &World, root: NewTask) -> TaskId {
    let root = world.add(root).await;
    let under = |parent: &TaskId| {
        let (registry, new) = (world.registry.clone(), task(Subagent, "part").under(parent));
        async move { registry.tasks().create(new).await.unwrap().task.task_id }
    };
    let children = tokio::task::JoinSet::from_iter((0..300).map(|_| under(&root)))
        .join_all()
        .await;
    tokio::task::JoinSet::from_iter(children.iter().map(under))
        .join_all()
        .await;
    root
}

async fn active(world: &World) -> u64 {
    world.health().overview().await.unwrap().tasks.active
}

#[tokio::test]
async fn a_large_tree_is_cancelled_whole_with_one_notice() {
    for root in [job("root", DM), job("root", DM).gathering()] {
        let mut world = World::new();
        let root = large_tree(&world, root).await;
        let cancelled = world.tasks().cancel(&root).await.unwrap();
        assert_eq!((cancelled.stops.len(), active(&world).await), (601, 0));
        assert_has(&only(world.send_for(5).await).text, "300 cancelled");
        assert_none(world.send_after(mins(20)).await);
    }
}

#[tokio::test]
async fn a_cancel_that_was_cut_short_is_finished_by_the_sweeper_before_its_notice_goes() {
    let mut world = World::new();
    let root = large_tree(&world, job("root", DM)).await;
    let cut_short = "CREATE TRIGGER cut_short BEFORE DELETE ON to_cancel WHEN old.step = 2 BEGIN SELECT raise(ABORT, 'killed'); END";
    world.sql().execute_batch(cut_short).unwrap();
    // However long ago it began, one that has just got further is left to its process.
    let long_ago =
        "CREATE TRIGGER long_ago AFTER INSERT ON to_cancel BEGIN UPDATE to_cancel SET queued_at = 0
        WHERE (run, step, task) = (new.run, new.step, new.task); END";
    world.sql().execute_batch(long_ago).unwrap();
    world.tasks().cancel(&root).await.unwrap_err();
    world.sql().execute_batch("DROP TRIGGER cut_short").unwrap();
    world.restart();
    world.sweep_after(mins(0)).await;
    assert_eq!(active(&world).await, 400);
    assert_none(world.send().await);
    world.sweep_after(mins(1)).await;
    assert_eq!(active(&world).await, 0);
    assert_has(&only(world.send_for(5).await).text, "300 cancelled");
}

#[tokio::test]
async fn a_failed_task_stops_nothing() {
    let world = World::new();
    let parent = world.add(job("parent", DM)).await;
    let before = world.add(task(Cli, "before").under(&parent)).await;
    world.fail(&parent, "no").await;
    let after = world.add(task(Cli, "after").under(&parent)).await;
    for id in [&before, &after] {
        assert_eq!(world.task(id).await.status(), Status::Running);
    }
}

#[tokio::test]
async fn work_that_a_tasks_own_session_asks_for_is_its_child() {
    let mut world = World::new();
    let in_session = |new: &mut NewTask| new.child_session_key = CHILD_KEY.parse().ok();
    let parent = world
        .add(task(Acp, "parent").to(GROUP).with(in_session))
        .await;
    let child = world.add(task(Subagent, "child").by(CHILD_KEY)).await;
    assert_eq!(
        world.task(&child).await.parent_task_id.as_ref(),
        Some(&parent)
    );
    world.tasks().cancel(&parent).await.unwrap();
    assert_eq!(world.task(&child).await.status(), Status::Cancelled);
    let sent = world.send_for(10).await;
    assert!(
        matches!(&sent[..], [one] if one.to == GROUP && one.text.contains("Also cancelled: child")),
        "{sent:?}"
    );
}

#[tokio::test]
async fn a_task_that_runs_in_the_chats_own_session_adopts_nothing() {
    let world = World::new();
    let in_session = |new: &mut NewTask| new.child_session_key = GROUP_KEY.parse().ok();
    world
        .add(task(Cli, "turn").by(GROUP_KEY).with(in_session))
        .await;
    let other = world.add(task(Subagent, "other").by(GROUP_KEY)).await;
    assert_eq!(world.task(&other).await.parent_task_id, None);
}

#[tokio::test]
async fn a_cron_task_that_never_ends_keeps_a_childs_failure_only_until_the_deadline() {
    let mut world = World::with(|settings| settings.retention = secs(1));
    let cron = world.add(task(Cron, "nightly").to(DM)).await;
    let child = world.add(task(Subagent, "fetch").under(&cron)).await;
    world.fail(&child, "no data").await;
    world.sweep_after(secs(599)).await;
    assert_none(world.send().await);
    assert_has(&only(world.send_after(secs(1)).await).text, "no data");
    world.succeed(&cron, "done").await;
    assert_lacks(&only(world.send_for(3).await).text, "fetch");
}

#[tokio::test]
async fn a_cron_task_does_not_wait_for_a_child_of_another_chat() {
    let mut world = World::new();
    let cron = world.add(task(Cron, "nightly").to(DM)).await;
    world.add(job("elsewhere", OTHER_DM).under(&cron)).await;
    world.succeed(&cron, "its own words").await;
    assert_has(&only(world.send().await).text, "its own words");
}

#[tokio::test]
async fn a_correction_keeps_the_results_that_the_unsent_notice_speaks_for() {
    let mut world = World::new();
    let cron = world.add(task(Cron, "nightly").to(DM)).await;
    world.done(task(Subagent, "fetch").under(&cron)).await;
    world.succeed(&cron, "ok").await;
    world.fail(&cron, "not ok").await;
    let sent = only(world.send_for(3).await).text;
    assert_has(&sent, "not ok");
    assert_has(&sent, "fetch: the result");
}

#[derive(Clone, Debug)]
enum Step {
    Create {
        parent: Option<Index>,
        runtime: RuntimeKind,
        policy: NotifyPolicy,
        chat: Option<&'static str>,
        timeout_mins: Option<u64>,
    },
    End(Index, Ending),
    Cancel(Index),
    Wait(u64),
}

fn step() -> impl Strategy<Value = Step> {
    let create = (
        option::weighted(0.85, any::<Index>()),
        select(&[Cron, Cron, Subagent, Acp, Cli][..]),
        select(NotifyPolicy::ALL),
        option::weighted(0.2, select(&[DM, OTHER_DM, GROUP][..])),
        option::weighted(0.2, 1..8u64),
    );
    let ending = select(
        &[
            Ending::Succeeded,
            Ending::Succeeded,
            Ending::Failed,
            Ending::Lost,
        ][..],
    );
    prop_oneof![
        6 => create.prop_map(|(parent, runtime, policy, chat, timeout_mins)| Step::Create { parent, runtime, policy, chat, timeout_mins }),
        4 => (any::<Index>(), ending).prop_map(|(task, ending)| Step::End(task, ending)),
        1 => any::<Index>().prop_map(Step::Cancel),
        2 => (1..12u64).prop_map(Step::Wait),
    ]
}

/// A ledger, and all that its chats have been told.
struct Forest {
    world: World,
    /// Each task with the chat that it should report to. Its title is its place here, like `<3>`.
    tasks: Vec<(TaskId, &'static str)>,
    told: Vec<(Timestamp, Call)>,
}

impl Forest {
    async fn take(&mut self, step: Step) {
        let Self { world, tasks, .. } = self;
        match step {
            Step::Create {
                parent,
                runtime,
                policy,
                chat,
                timeout_mins,
            } => {
                let mut new = task(runtime, &format!("<{}>", tasks.len())).notifying(policy);
                new.timeout_ms = timeout_mins.map(|minutes| minutes * 60_000);
                let parent = parent.filter(|_| !tasks.is_empty()).map(|at| at.get(tasks));
                new.parent_task_id = parent.map(|(id, _)| id.to_string());
                let own = chat.or(parent.is_none().then_some(DM));
                new.requester_origin = own.map(|chat| chat.parse().unwrap());
                let chat = own.or(parent.map(|(_, chat)| *chat)).unwrap();
                tasks.push((world.add(new).await, chat));
            }
            _ if tasks.is_empty() => {}
            Step::End(at, ending) => {
                let (id, _) = at.get(tasks);
                if world.task(id).await.is_active() {
                    world.tasks().finish(id, Finish::new(ending)).await.unwrap();
                }
            }
            Step::Cancel(at) => drop(world.tasks().cancel(&at.get(tasks).0).await),
            Step::Wait(minutes) => self.wait(minutes).await,
        }
    }

    async fn wait(&mut self, minutes: u64) {
        for _ in 0..minutes {
            self.world
                .sweeper()
                .sweep(registry::Mode::Apply)
                .await
                .unwrap();
            let now = self.world.now();
            self.told
                .extend(self.world.send().await.into_iter().map(|call| (now, call)));
            self.world.clock.advance(mins(1));
        }
    }

    /// When and where the task's end was posted. A card, or a line that says it still runs, is not that.
    fn announcements(&self, number: usize) -> Vec<(Timestamp, &str)> {
        let tells_its_end =
            |line: &&str| line.contains(&format!("<{number}>")) && !line.starts_with('⏳');
        let is_card = |call: &Call| call.buttons.iter().any(|(label, _)| label == "Refresh");
        let posts = (self.told.iter()).filter(|(_, call)| call.nonce.is_some() && !is_card(call));
        let of_post = |(at, call): &'_ (Timestamp, Call)| {
            (*at, call.text.lines().filter(tells_its_end).count())
        };
        posts
            .flat_map(|post| {
                std::iter::repeat_n((of_post(post).0, post.1.to.as_str()), of_post(post).1)
            })
            .collect()
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn every_owed_result_is_announced_once_in_its_own_chat_and_in_time(steps in vec(step(), 4..30)) {
        block_on(async {
            let mut forest = Forest { world: World::new(), tasks: Vec::new(), told: Vec::new() };
            for step in steps {
                forest.take(step).await;
            }
            forest.wait(25).await;
            // The sender runs once a minute here, and gets three messages to a chat each time.
            let deadline = forest.world.settings().drain_deadline + mins(3);
            for (number, (id, chat)) in forest.tasks.iter().enumerate() {
                let (task, told) = (forest.world.task(id).await, forest.announcements(number));
                let is_owed = match task.notify_policy {
                    NotifyPolicy::Silent => false,
                    NotifyPolicy::FailuresOnly => task.status().is_failure(),
                    _ => !task.is_active(),
                };
                assert!(told.iter().all(|(_, to)| to == chat), "<{number}> went astray: {:#?}", forest.told);
                if is_owed {
                    assert_eq!(told.len(), 1, "<{number}>: {:#?}", forest.told);
                    assert!(told[0].0 <= task.ended_at().unwrap() + deadline, "<{number}> was late");
                }
            }
        });
    }
}
