//! The delivery table, a test to a row, and the inbox behind it.

use std::sync::Arc;

use async_trait::async_trait;
use taskbell_core::DeliveryStatus::{Delivered, NotApplicable, ParentMissing, SessionQueued};
use taskbell_core::RuntimeKind::{Acp, Cli, Subagent};
use taskbell_core::audit::Code;
use taskbell_core::inbox::{Answer, Event, InboxHandler, Waker};
use taskbell_core::*;
use tokio::sync::mpsc;

use crate::world::*;

/// Names no one chat, and so is no route.
const SHARED_KEY: &str = "agent:main:main";
const DM_KEY: &str = "agent:main:telegram:direct:700";

async fn with_agent() -> World {
    let world = World::new();
    world.events().await;
    world
}

fn asked_in_group(runtime: RuntimeKind) -> NewTask {
    task(runtime, "research").by(GROUP_KEY).to(GROUP)
}

/// A world in which a group's result has just been handed to its agent.
async fn handed_off() -> (World, TaskId, Event) {
    let mut world = with_agent().await;
    let id = world.done(asked_in_group(Subagent)).await;
    assert_none(world.send().await);
    assert_eq!(world.delivery(&id).await, SessionQueued);
    let event = only(world.events().await);
    (world, id, event)
}

#[tokio::test]
async fn a_silent_task_tells_nobody() {
    let mut world = with_agent().await;
    let id = world
        .done(asked_in_group(Subagent).notifying(NotifyPolicy::Silent))
        .await;
    assert_none(world.send().await);
    assert_none(world.events().await);
    assert_eq!(world.delivery(&id).await, NotApplicable);
}

#[tokio::test]
async fn a_dm_is_told_directly_and_in_full_even_with_an_agent_attached() {
    let mut world = with_agent().await;
    world.done(task(Subagent, "a").by(DM_KEY).to(DM)).await;
    assert_has(&only(world.send().await).text, "the result");
    assert_none(world.events().await);
}

#[tokio::test]
async fn a_group_with_an_agent_attached_gets_the_agents_reply_once() {
    let (mut world, id, event) = handed_off().await;
    assert_has(&event.text, "the result");
    let say = async |reply: Option<&str>| {
        world
            .inbox()
            .acknowledge(event.id.clone(), reply.map(String::from))
            .await
    };
    for reply in [
        Some("Here is what I found."),
        Some("Here is what I found."),
        None,
    ] {
        say(reply).await.unwrap();
    }
    assert!(matches!(
        say(Some("Something else.")).await,
        Err(Error::Refused(_))
    ));
    let sent = only(world.send().await);
    assert_eq!(
        (sent.to.as_str(), sent.text.as_str()),
        (GROUP, "Here is what I found.")
    );
    assert_none(world.send_after(mins(5)).await);
    assert_eq!(world.delivery(&id).await, Delivered);
}

#[tokio::test]
async fn an_unanswered_hand_off_falls_back_to_title_and_status_and_a_late_reply_still_goes() {
    let (mut world, id, event) = handed_off().await;
    assert_none(world.send_after(secs(119)).await);
    let fallback = only(world.send_after(secs(1)).await);
    assert!(
        fallback.to == GROUP
            && fallback.text.contains("research")
            && !fallback.text.contains("the result")
    );
    assert_eq!(world.delivery(&id).await, Delivered);
    world
        .inbox()
        .acknowledge(event.id, Some("Sorry, late.".into()))
        .await
        .unwrap();
    assert_eq!(only(world.send().await).text, "Sorry, late.");
}

#[tokio::test]
async fn a_group_with_no_agent_is_told_directly_but_not_an_agents_output() {
    for (runtime, in_full) in [(Cli, true), (Acp, false), (Subagent, false)] {
        let mut world = with_agent().await;
        world.clock.advance(mins(2));
        world.done(asked_in_group(runtime)).await;
        assert_eq!(
            only(world.send().await).text.contains("the result"),
            in_full
        );
    }
}

#[tokio::test]
async fn a_subagent_with_no_origin_goes_by_its_filled_route() {
    let mut world = with_agent().await;
    for (chat, key) in [(DM, DM_KEY), (GROUP, GROUP_KEY)] {
        world.chats().remember(&message_from(chat)).await.unwrap();
        world.done(task(Subagent, "a").by(key)).await;
    }
    assert_eq!(only(world.send().await).to, DM);
    assert_eq!(only(world.events().await).session_key.as_str(), GROUP_KEY);
}

#[tokio::test]
async fn another_runtime_with_no_origin_goes_to_the_session_first_if_anyone_is_there() {
    let mut world = with_agent().await;
    world.chats().remember(&message_from(DM)).await.unwrap();
    world.done(task(Acp, "waits").by(DM_KEY)).await;
    assert_none(world.send().await);
    assert_has(&only(world.send_after(mins(2)).await).text, "the result");
    world
        .done(task(Acp, "nobody is attached now").by(DM_KEY))
        .await;
    assert_eq!(only(world.send().await).to, DM);
}

#[tokio::test]
async fn with_no_route_the_result_stays_in_the_session_and_is_flagged_when_old() {
    let mut world = World::with(|settings| settings.dm_scope = route::DmScope::Main);
    let id = world.done(task(Subagent, "orphan").by(SHARED_KEY)).await;
    world.send().await;
    assert_none(world.findings().await);
    assert_none(world.send_after(mins(120)).await);
    assert_eq!(
        (world.delivery(&id).await, world.findings().await),
        (SessionQueued, vec![Code::SessionStuck])
    );
    assert_has(&world.board_in(DM).await, "waiting for the agent");
}

#[tokio::test]
async fn with_no_route_and_no_open_session_the_parent_is_missing() {
    let mut world = World::new();
    world
        .sessions()
        .close(SHARED_KEY.parse().unwrap())
        .await
        .unwrap();
    let closed = world.done(task(Subagent, "a").by(SHARED_KEY)).await;
    let wanted = world
        .done(task(Cli, "b").notifying(NotifyPolicy::DoneOnly))
        .await;
    let unasked = world.done(task(Subagent, "c")).await;
    world.send().await;
    assert_eq!(
        [world.delivery(&closed).await, world.delivery(&wanted).await],
        [ParentMissing; 2]
    );
    assert_eq!(world.delivery(&unasked).await, NotApplicable);
}

#[tokio::test]
async fn via_overrides_the_first_step() {
    let mut world = with_agent().await;
    world
        .done(asked_in_group(Subagent).with(|new| new.via = Some(Via::Direct)))
        .await;
    assert_has(&only(world.send().await).text, "the result");
    world
        .done(job("a", DM).with(|new| new.via = Some(Via::Session)))
        .await;
    assert_none(world.send().await);
    assert_eq!(only(world.events().await).session_key.as_str(), DM_KEY);
}

#[tokio::test]
async fn silence_is_an_answer() {
    let (mut world, id, event) = handed_off().await;
    world.inbox().acknowledge(event.id, None).await.unwrap();
    assert_none(world.send_after(mins(60)).await);
    assert_none(world.events().await);
    assert_eq!(
        (world.delivery(&id).await, world.findings().await),
        (Delivered, vec![])
    );
}

#[tokio::test]
async fn an_event_that_was_read_and_not_acknowledged_comes_again_after_a_restart() {
    let (mut world, _, event) = handed_off().await;
    world.restart();
    assert_none(world.events().await);
    world.clock.advance(secs(30));
    assert_eq!(only(world.events().await).id, event.id);
}

#[tokio::test]
async fn a_long_reply_is_split_and_loses_no_word() {
    let (mut world, _, event) = handed_off().await;
    let reply = (0..1500)
        .map(|number| format!("w{number}"))
        .collect::<Vec<_>>()
        .join(" ");
    world
        .inbox()
        .acknowledge(event.id, Some(reply.clone()))
        .await
        .unwrap();
    let parts: Vec<_> = world
        .send_for(20)
        .await
        .into_iter()
        .map(|call| call.text)
        .collect();
    assert!(parts.len() > 1);
    assert_eq!(parts.join(" "), reply);
}

#[tokio::test]
async fn a_very_long_reply_is_its_start_and_a_file_and_holds_up_no_failure() {
    let reply = "A line of the report.\n".repeat(11_000);
    for (chat, has_files) in [(GROUP, true), ("slack:channel:C01", false)] {
        let mut world = with_agent().await;
        world
            .done(task(Subagent, "research").by(GROUP_KEY).to(chat))
            .await;
        world.send().await;
        let event = only(world.events().await);
        world
            .inbox()
            .acknowledge(event.id, Some(reply.clone()))
            .await
            .unwrap();
        let mut calls = world.send().await;
        world
            .fail(&world.add(job("deploy", chat)).await, "no disk")
            .await;
        assert_has(&world.send().await[0].text, "no disk");
        calls.extend(world.send_for(150).await);
        assert!(calls[0].text.starts_with("A line of the report."));
        if has_files {
            assert_has(&calls[0].text, "All of it follows as reply.txt");
            let (name, content) = only(calls.split_off(1)).file.unwrap();
            assert!(name == "reply.txt" && content.trim() == reply.trim());
        } else {
            let lines = calls
                .iter()
                .map(|call| call.text.matches("report.").count());
            assert_eq!(lines.sum::<usize>(), 11_000);
        }
    }
}

#[tokio::test]
async fn an_agent_that_has_just_read_its_inbox_is_still_attached_after_a_restart() {
    let mut world = with_agent().await;
    world.restart();
    world.done(asked_in_group(Subagent)).await;
    assert_none(world.send().await);
    only(world.events().await);
}

/// Reports each wake, and never acknowledges.
struct Forgetful(mpsc::UnboundedSender<EventId>);

#[async_trait]
impl InboxHandler for Forgetful {
    async fn wake(
        &self,
        event: &Event,
    ) -> Result<Answer, Box<dyn std::error::Error + Send + Sync>> {
        self.0.send(event.id.clone())?;
        Err("the agent crashed".into())
    }
}

#[tokio::test]
async fn a_failed_wake_comes_again_at_the_next_heartbeat() {
    let mut world = World::new();
    let (wakes, mut woken) = mpsc::unbounded_channel();
    tokio::spawn(
        Waker::new(
            &world,
            AgentId::default(),
            Arc::new(Forgetful(wakes)),
            mins(30),
        )
        .run(),
    );
    world.done(asked_in_group(Subagent)).await;
    assert_none(world.send().await);
    let first = woken.recv().await.unwrap();
    let next_wake = || {
        world
            .sql()
            .query_row("SELECT wake_at FROM inbox_events", [], |row| {
                row.get::<_, Timestamp>(0)
            })
    };
    while next_wake().unwrap() != START + mins(30) {
        tokio::task::yield_now().await;
    }
    assert!(woken.is_empty());
    world.clock.advance(mins(30));
    world.nudge();
    assert_eq!(woken.recv().await, Some(first));
}

/// Reports each wake, and never returns.
struct Hung(mpsc::UnboundedSender<EventId>);

#[async_trait]
impl InboxHandler for Hung {
    async fn wake(
        &self,
        event: &Event,
    ) -> Result<Answer, Box<dyn std::error::Error + Send + Sync>> {
        self.0.send(event.id.clone())?;
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_wake_hides_its_event_until_it_ends_even_by_a_restart() {
    let mut world = World::new();
    let (wakes, mut woken) = mpsc::unbounded_channel();
    let waking =
        tokio::spawn(Waker::new(&world, AgentId::default(), Arc::new(Hung(wakes)), mins(30)).run());
    world.done(asked_in_group(Subagent)).await;
    world.send().await;
    let event = woken.recv().await.unwrap();
    world.clock.advance(mins(1));
    assert_none(world.events().await);
    waking.abort();
    world.restart();
    world.residency().start_afresh().await.unwrap();
    assert_eq!(only(world.events().await).id, event);
}

#[tokio::test]
async fn dismissing_everything_spares_a_hand_off_that_is_under_way() {
    let (mut world, ..) = handed_off().await;
    assert_none(
        world
            .outbox()
            .dismiss(outbox::Selection::All)
            .await
            .unwrap(),
    );
    only(world.send_after(mins(2)).await);
}

#[tokio::test]
async fn a_reply_about_a_task_with_no_route_is_an_answer_too() {
    let mut world = World::new();
    let id = world.done(task(Subagent, "a").by("agent:main:main")).await;
    world.send().await;
    world
        .inbox()
        .acknowledge(only(world.events().await).id, Some("ok".into()))
        .await
        .unwrap();
    assert_eq!(
        (world.delivery(&id).await, world.findings().await),
        (Delivered, vec![])
    );
}
