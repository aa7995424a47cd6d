//! One ask, one answer: the tasks that one person's message started.

use taskbell_core::DeliveryStatus::{Delivered, Dismissed, Pending, SessionQueued};
use taskbell_core::RuntimeKind::Subagent;
use taskbell_core::channel::SendError;
use taskbell_core::inbox::Event;
use taskbell_core::outbox::Selection;
use taskbell_core::*;

use crate::world::*;

const ANN: u64 = 41;
const BOB: u64 = 42;

async fn with_agent() -> World {
    let world = World::new();
    world.events().await;
    world
}

fn asked(user: u64, label: &str) -> NewTask {
    task(Subagent, label).by(GROUP_KEY).to(GROUP).asked_by(user)
}

async fn three_of_anns(world: &World) -> [TaskId; 3] {
    [
        world.add(asked(ANN, "first")).await,
        world.add(asked(ANN, "second")).await,
        world.add(asked(ANN, "third")).await,
    ]
}

/// The one event that has come, while the chat has had nothing.
async fn next_event(world: &mut World) -> Event {
    assert_none(world.send().await);
    only(world.events().await)
}

async fn answer(world: &World, event: Event, reply: Option<&str>) {
    let reply = reply.map(String::from);
    world
        .registry
        .inbox()
        .acknowledge(event.id, reply)
        .await
        .unwrap();
}

async fn pass_over(world: &mut World) {
    let event = next_event(world).await;
    assert!(event.remaining > 0);
    answer(world, event, None).await;
}

/// The first has failed and the second has succeeded, and the agent has passed over both.
async fn two_passed_over() -> (World, [TaskId; 3]) {
    let mut world = with_agent().await;
    let ids = three_of_anns(&world).await;
    world.fail(&ids[0], "no data").await;
    pass_over(&mut world).await;
    world.succeed(&ids[1], "found").await;
    pass_over(&mut world).await;
    (world, ids)
}

async fn statuses(world: &World, ids: &[TaskId]) -> Vec<DeliveryStatus> {
    let mut statuses = Vec::new();
    for id in ids {
        statuses.push(world.delivery(id).await);
    }
    statuses
}

fn titles(tasks: &[Task]) -> Vec<String> {
    tasks.iter().map(|task| task.title().to_string()).collect()
}

#[tokio::test]
async fn two_peoples_tasks_are_no_siblings_even_under_one_parent() {
    for has_parent in [false, true] {
        let mut world = with_agent().await;
        let parent = world.add(task(Subagent, "agent").by(GROUP_KEY)).await;
        let new = |user| match has_parent {
            true => asked(user, "work").under(&parent),
            false => asked(user, "work"),
        };
        world.add(new(BOB)).await;
        world.done(new(ANN)).await;
        assert_eq!(next_event(&mut world).await.remaining, 0);
    }
}

#[tokio::test]
async fn only_siblings_that_the_agent_will_be_given_are_counted() {
    let mut world = with_agent().await;
    world.add(asked(ANN, "counted")).await;
    world
        .add(asked(ANN, "a").notifying(NotifyPolicy::Silent))
        .await;
    world
        .add(asked(ANN, "b").with(|new| new.via = Some(Via::Direct)))
        .await;
    world
        .add(asked(ANN, "c").to("telegram:-200").asked_by(ANN))
        .await;
    world.done(asked(ANN, "ends")).await;
    assert_eq!(next_event(&mut world).await.remaining, 1);
}

#[tokio::test]
async fn of_results_that_race_only_the_last_says_0_however_often_they_are_offered() {
    let mut world = with_agent().await;
    let [first, second, third] = three_of_anns(&world).await;
    world.succeed(&first, "a").await;
    world.send().await;
    // These have ended, but no sender has seen that yet.
    world.succeed(&second, "b").await;
    world.succeed(&third, "c").await;
    let remaining = |events: Vec<Event>| Vec::from_iter(events.iter().map(|it| it.remaining));
    assert_eq!(remaining(world.events().await), [2]);
    world.send().await;
    assert_eq!(remaining(world.events().await), [1, 0]);
    world.clock.advance(secs(30));
    assert_eq!(remaining(world.events().await), [2, 1, 0]);
}

#[tokio::test]
async fn silence_is_delivery_only_once_the_reply_to_the_last_has_reached_the_chat() {
    let (mut world, ids) = two_passed_over().await;
    assert_none(world.send_after(mins(5)).await);
    assert_eq!(statuses(&world, &ids[..2]).await, [SessionQueued; 2]);
    world.events().await;
    world.succeed(&ids[2], "found").await;
    let last = next_event(&mut world).await;
    assert_eq!(
        (last.remaining, titles(&last.results)),
        (0, vec!["first".into(), "second".into()])
    );
    assert_has(&last.text, "no data");
    answer(&world, last, Some("Two of three.")).await;
    world.fail_next(SendError::Transient("503".into()));
    world.send().await;
    assert_eq!(statuses(&world, &ids).await, [Pending; 3]);
    let reply = only(world.send_for(600).await);
    assert_eq!(
        (&*reply.text, reply.addressee.reply_to),
        ("Two of three.", Some(MessageId::new(ANN)))
    );
    assert_eq!(statuses(&world, &ids).await, [Delivered; 3]);
}

#[tokio::test]
async fn if_the_agent_dies_the_group_gets_one_message_with_the_failure_in_it() {
    let (mut world, ids) = two_passed_over().await;
    world.succeed(&ids[2], "found").await;
    assert_none(world.send().await);
    let told = only(world.send_after(mins(2)).await);
    let expected = format!(
        "❌ 2 of 3 tasks succeeded\n❌ first · failed · {}",
        ids[0].short()
    );
    assert_eq!(
        (told.text, told.addressee.reply_to),
        (expected, Some(MessageId::new(ANN)))
    );
    assert_eq!(statuses(&world, &ids).await, [Delivered; 3]);
    assert_none(world.send_after(mins(60)).await);
}

#[tokio::test]
async fn siblings_stay_together_if_their_agent_died_before_any_had_ended() {
    let mut world = with_agent().await;
    let ids = three_of_anns(&world).await;
    for id in &ids {
        assert_none(world.send_after(mins(3)).await);
        world.fail(id, "no data").await;
    }
    assert_has(
        &only(world.send_for(2).await).text,
        "0 of 3 tasks succeeded",
    );
}

#[tokio::test]
async fn if_the_last_is_never_announced_the_agent_gets_an_event_for_those_that_wait() {
    for policy in [NotifyPolicy::Silent, NotifyPolicy::FailuresOnly] {
        let (mut world, ids) = two_passed_over().await;
        world.tasks().set_policy(&ids[2], policy).await.unwrap();
        world.succeed(&ids[2], "found").await;
        let event = next_event(&mut world).await;
        assert_eq!((event.remaining, &event.task.task_id), (0, &ids[1]));
        assert_eq!(titles(&event.results), ["first"]);
        answer(&world, event, Some("One of two.")).await;
        only(world.send().await);
        assert_eq!(statuses(&world, &ids[..2]).await, [Delivered; 2]);
    }
}

#[tokio::test]
async fn a_sibling_that_never_ends_keeps_a_failure_only_until_the_deadline() {
    let (mut world, _) = two_passed_over().await;
    let told = only(world.send_after(mins(10)).await).text;
    for part in ["1 of 2", "❌ first", "1 more still to come"] {
        assert_has(&told, part);
    }
}

#[tokio::test]
async fn silence_about_the_last_settles_them_all_if_they_all_succeeded() {
    let mut world = with_agent().await;
    let ids = three_of_anns(&world).await;
    for id in &ids {
        world.succeed(id, "found").await;
        let event = next_event(&mut world).await;
        answer(&world, event, None).await;
    }
    assert_eq!(statuses(&world, &ids).await, [Delivered; 3]);
    assert_none(world.send_after(mins(60)).await);
}

#[tokio::test]
async fn silence_about_the_last_hides_no_failure() {
    let (mut world, ids) = two_passed_over().await;
    world.succeed(&ids[2], "found").await;
    let last = next_event(&mut world).await;
    answer(&world, last, None).await;
    assert_eq!(statuses(&world, &ids).await, [Pending; 3]);
    let told = only(world.send().await).text;
    assert_has(&told, "2 of 3 tasks succeeded\n❌ first");
    assert_eq!(statuses(&world, &ids).await, [Delivered; 3]);
}

#[tokio::test]
async fn silence_hides_no_failure_when_the_last_is_acknowledged_first() {
    for endings in [
        [Ending::Failed, Ending::Succeeded],
        [Ending::Succeeded, Ending::Failed],
    ] {
        let mut world = with_agent().await;
        for ending in endings {
            let id = world.add(asked(ANN, "work")).await;
            world
                .tasks()
                .finish(&id, Finish::new(ending))
                .await
                .unwrap();
        }
        world.send().await;
        for event in world.events().await.into_iter().rev() {
            answer(&world, event, None).await;
        }
        assert_has(
            &only(world.send_for(700).await).text,
            "❌ 1 of 2 tasks succeeded",
        );
    }
}

#[tokio::test]
async fn an_agent_that_works_through_a_queue_is_given_time_for_each_event() {
    let mut world = with_agent().await;
    for user in 1..=4 {
        world.done(asked(user, "work")).await;
    }
    world.send().await;
    let mut events = world.events().await;
    let never_answered = events.pop().unwrap();
    for event in events {
        assert_none(world.send_after(secs(90)).await);
        answer(&world, event, Some("Done.")).await;
        assert_eq!(only(world.send().await).text, "Done.");
    }
    let told = only(world.send_after(mins(2)).await).text;
    assert_has(&told, never_answered.task.task_id.short());
}

#[tokio::test]
async fn a_failure_below_a_sibling_is_in_the_last_event_and_in_our_message() {
    let mut world = with_agent().await;
    let survey = world.add(asked(ANN, "survey").gathering()).await;
    let other = world.add(asked(ANN, "other")).await;
    let source = world.add(task(Subagent, "source").under(&survey)).await;
    world.fail(&source, "no data").await;
    world.succeed(&survey, "done").await;
    pass_over(&mut world).await;
    world.succeed(&other, "done").await;
    let last = next_event(&mut world).await;
    assert_eq!(titles(&last.results), ["survey", "source"]);
    assert_has(&only(world.send_after(mins(2)).await).text, "❌ source");
}

#[tokio::test]
async fn a_notice_that_brings_no_files_says_that_there_are_some() {
    let mut world = with_agent().await;
    let id = world.add(asked(ANN, "plot")).await;
    let files = world.attachments();
    files.add(&id, "secret.png", &b"bytes"[..]).await.unwrap();
    world.succeed(&id, "done").await;
    world.send().await;
    let told = only(world.send_after(mins(2)).await).text;
    assert_has(&told, "1 file was kept");
    assert_lacks(&told, "secret.png");
}

#[tokio::test]
async fn results_that_pile_up_in_a_group_still_answer_each_ask() {
    let mut world = World::new();
    for message in 1..=6 {
        let new = job("work", GROUP).asked_by(message);
        world
            .done(new.with(|new| new.requester_user_id = None))
            .await;
    }
    let calls = world.send_for(60).await.into_iter();
    assert_eq!(
        Vec::from_iter(calls.map(|call| call.addressee.reply_to)),
        Vec::from_iter((1..=6).map(|message| Some(MessageId::new(message))))
    );
}

#[tokio::test]
async fn an_agent_that_tries_again_in_silence_still_owes_an_answer_for_the_failure() {
    let mut world = with_agent().await;
    world
        .fail(&world.add(asked(ANN, "first")).await, "no data")
        .await;
    let event = next_event(&mut world).await;
    let again = world.add(asked(ANN, "again")).await;
    answer(&world, event, None).await;
    world.succeed(&again, "found").await;
    world.send().await;
    assert_has(&only(world.send_after(mins(2)).await).text, "❌ first");
}

#[tokio::test]
async fn events_may_be_answered_in_any_order() {
    let mut world = with_agent().await;
    let ids = three_of_anns(&world).await;
    for id in &ids {
        world.succeed(id, "found").await;
    }
    world.send().await;
    let mut calls = Vec::new();
    for event in world.events().await.into_iter().rev() {
        let reply = (event.remaining == 0).then_some("All three.");
        answer(&world, event, reply).await;
        calls.extend(world.send().await);
    }
    calls.extend(world.send_after(mins(60)).await);
    only(calls);
    assert_eq!(statuses(&world, &ids).await, [Delivered; 3]);
}

#[tokio::test]
async fn a_reply_settles_no_sibling_that_the_agent_never_acknowledged() {
    let mut world = with_agent().await;
    let [failed, other] = [
        world.add(asked(ANN, "failed")).await,
        world.add(asked(ANN, "other")).await,
    ];
    world.fail(&failed, "no data").await;
    world.succeed(&other, "found").await;
    world.send().await;
    answer(&world, world.events().await.remove(1), Some("Found it.")).await;
    only(world.send().await);
    let told = only(world.send_after(mins(2)).await).text;
    assert!(
        told.starts_with("❌ failed") && told.contains("may be a repeat"),
        "{told}"
    );
}

#[tokio::test]
async fn giving_up_a_held_reply_gives_up_those_that_it_stands_for() {
    let (mut world, ids) = two_passed_over().await;
    world.fail_chat(GROUP, SendError::Permanent("kicked".into()));
    world.succeed(&ids[2], "found").await;
    let last = next_event(&mut world).await;
    answer(&world, last, Some("Two of three.")).await;
    world.send().await;
    world.outbox().dismiss(Selection::All).await.unwrap();
    assert_eq!(statuses(&world, &ids).await, [Dismissed; 3]);
}

#[tokio::test]
async fn the_reply_to_a_parents_children_answers_the_message_that_asked_for_the_parent() {
    let mut world = with_agent().await;
    let parent = world
        .add(asked(ANN, "plan").notifying(NotifyPolicy::Silent))
        .await;
    world.done(task(Subagent, "child").under(&parent)).await;
    let event = next_event(&mut world).await;
    answer(&world, event, Some("Done.")).await;
    assert_eq!(
        only(world.send().await).addressee.reply_to,
        Some(MessageId::new(ANN))
    );
}

/// Thirty children have ended, of which the eighth has failed, after the parent that gathers them.
async fn gathered() -> (World, Event) {
    let mut world = with_agent().await;
    let parent = world.add(asked(ANN, "survey").gathering()).await;
    let mut children = Vec::new();
    for number in 0..30 {
        children.push(
            world
                .add(task(Subagent, &format!("source {number}")).under(&parent))
                .await,
        );
    }
    world.succeed(&parent, "started them").await;
    world.fail(&children.remove(7), "no data").await;
    for child in &children {
        assert_none(world.send().await);
        assert_none(world.events().await);
        world.succeed(child, "found").await;
    }
    let event = next_event(&mut world).await;
    (world, event)
}

#[tokio::test]
async fn a_task_that_gathers_is_one_event_with_its_descendants_and_one_reply() {
    let (mut world, event) = gathered().await;
    assert_eq!((event.remaining, event.results.len()), (0, 30));
    assert_eq!(titles(&event.results)[0], "source 7");
    answer(&world, event, Some("29 of 30.")).await;
    assert_eq!(only(world.send_for(700).await).text, "29 of 30.");
}

#[tokio::test]
async fn if_nobody_answers_for_a_task_that_gathers_its_one_notice_names_the_failure() {
    let (mut world, _) = gathered().await;
    let told = only(world.send_after(mins(2)).await).text;
    assert!(told.starts_with("🚧 survey\n❌ source 7"), "{told}");
    assert_lacks(&told, "no data");
}

#[tokio::test]
async fn a_cron_task_can_be_told_not_to_gather() {
    let mut world = World::new();
    let new = task(RuntimeKind::Cron, "nightly").to(DM);
    let cron = world.add(new.with(|new| new.gather = Some(false))).await;
    world.done(job("step", DM).under(&cron)).await;
    assert_has(&only(world.send().await).text, "step");
}

#[tokio::test]
async fn a_command_that_gathers_tells_of_the_commands_that_it_waited_for() {
    let mut world = World::new();
    let script = world.add(job("release", DM).gathering()).await;
    let step = world
        .add(task(RuntimeKind::Cli, "upload").under(&script))
        .await;
    world.fail(&step, "no route").await;
    assert_none(world.send_after(secs(5)).await);
    world.succeed(&script, "done").await;
    let told = only(world.send().await).text;
    assert!(
        told.starts_with("🚧 release\n❌ upload: failed. no route"),
        "{told}"
    );
}

#[tokio::test]
async fn a_task_that_gathers_has_no_success_mark_over_any_failure() {
    let steps = [
        task(RuntimeKind::Cli, "upload"),
        task(RuntimeKind::Cli, "upload").notifying(NotifyPolicy::Silent),
    ];
    let parents = [
        job("release", DM).gathering(),
        task(RuntimeKind::Cron, "release").to(DM),
    ];
    for (step, parent) in (steps.iter()).flat_map(|step| parents.iter().map(move |it| (step, it))) {
        for goes_on_for in [secs(5), mins(30)] {
            let mut world = World::new();
            let parent = world.add(parent.clone()).await;
            let step = world.add(step.clone().under(&parent)).await;
            world.fail(&step, "no route").await;
            let mut told = world.send_after(goes_on_for).await;
            world.succeed(&parent, "done").await;
            told.extend(world.send_for(5).await);
            assert_has(&told[0].text, "❌ upload");
            assert!(told.pop().unwrap().text.starts_with("🚧 release"));
        }
    }
}
