//! Managed and mirrored flows.

use serde_json::json;
use taskbell_core::RuntimeKind::{Cli, Subagent};
use taskbell_core::flow::{Flow, FlowAction, FlowStatus, FlowStep, NewFlow};
use taskbell_core::*;

use crate::world::*;

async fn flows(world: &World, status: Option<FlowStatus>) -> Vec<flow::FlowDetail> {
    let filter = flow::FlowFilter {
        status,
        ..flow::FlowFilter::default()
    };
    world.task_flows().list(filter).await.unwrap().flows
}

async fn managed(world: &World) -> String {
    let new: NewFlow =
        serde_json::from_value(json!({"goal": "release", "requesterOrigin": {"to": GROUP}}))
            .unwrap();
    world
        .task_flows()
        .create(new)
        .await
        .unwrap()
        .flow_id
        .to_string()
}

fn step(fields: serde_json::Value) -> FlowStep {
    serde_json::from_value(fields).unwrap()
}

fn step_of(flow: &str) -> NewTask {
    task(Cli, "step").with(|new| new.parent_flow_id = Some(flow.into()))
}

#[tokio::test]
async fn a_waiting_flow_shows_on_its_own_board_with_what_it_waits_for() {
    let world = World::new();
    let wait = step(
        json!({"expectedRevision": 0, "currentStep": "approve", "waitJson": {"reply": "the owner"}}),
    );
    world
        .task_flows()
        .advance(&managed(&world).await, FlowAction::Wait, wait)
        .await
        .unwrap();
    assert_has(&world.board_in(GROUP).await, "waiting at approve");
    assert_has(&world.board_in(GROUP).await, "Waiting for: reply the owner");
    assert_lacks(&world.board_in(DM).await, "release");
}

#[tokio::test]
async fn a_stale_revision_is_a_conflict_that_returns_the_current_record() {
    let world = World::new();
    let flow = managed(&world).await;
    world
        .task_flows()
        .advance(
            &flow,
            FlowAction::Wait,
            step(json!({"expectedRevision": 0, "stateJson": 7})),
        )
        .await
        .unwrap();
    let stale = world
        .task_flows()
        .advance(
            &flow,
            FlowAction::Finish,
            step(json!({"expectedRevision": 0})),
        )
        .await;
    let Err(Error::Conflict(current)) = stale else {
        panic!("{stale:?}")
    };
    let current: Flow = serde_json::from_value(current.0).unwrap();
    assert_eq!(
        (
            current.revision,
            current.status,
            current.state_json.unwrap().0
        ),
        (1, FlowStatus::Waiting, json!(7))
    );
}

#[tokio::test]
async fn cancel_ends_the_children_and_refuses_new_ones_after_a_restart() {
    let mut world = World::new();
    let flow = managed(&world).await;
    let child = world.add(step_of(&flow)).await;
    assert_eq!(
        world.task(&child).await.owner_key.unwrap().as_str(),
        GROUP_KEY
    );
    assert_eq!(
        world
            .task_flows()
            .cancel(&flow)
            .await
            .unwrap()
            .flow
            .flow
            .status,
        FlowStatus::Cancelled
    );
    world.restart();
    assert_eq!(world.task(&child).await.status(), Status::Cancelled);
    assert!(matches!(
        world.tasks().create(step_of(&flow)).await,
        Err(Error::Refused(_))
    ));
}

#[tokio::test]
async fn a_mirrored_flow_follows_its_task_and_is_pruned_with_it() {
    let mut world = World::new();
    world
        .add(
            task(Subagent, "silent")
                .to(DM)
                .notifying(NotifyPolicy::Silent),
        )
        .await;
    let id = world.add(task(Subagent, "research").to(DM)).await;
    assert_eq!(
        only(flows(&world, None).await).flow.status,
        FlowStatus::Running
    );
    world
        .tasks()
        .finish(&id, Finish::new(Ending::Aborted))
        .await
        .unwrap();
    assert_eq!(
        only(flows(&world, Some(FlowStatus::Failed)).await).tasks[0].status(),
        Status::TimedOut
    );
    world.send().await;
    assert_eq!(
        world.sweep_after(mins(8 * 24 * 60)).await.task_flows.pruned,
        1
    );
    assert_none(flows(&world, None).await);
}

#[tokio::test]
async fn an_ended_flow_is_pruned_and_a_blocked_one_stays() {
    let world = World::new();
    for action in [FlowAction::Finish, FlowAction::Block] {
        world
            .task_flows()
            .advance(&managed(&world).await, action, FlowStep::default())
            .await
            .unwrap();
    }
    world.sweep_after(mins(8 * 24 * 60)).await;
    assert_eq!(
        only(flows(&world, None).await).flow.status,
        FlowStatus::Blocked
    );
}

#[tokio::test]
async fn a_step_takes_its_flows_route_and_not_its_controllers() {
    let world = World::new();
    let flow = managed(&world).await;
    for controller in [task(Cli, "controller"), job("controller", DM)] {
        let step = world
            .add(step_of(&flow).under(&world.add(controller).await))
            .await;
        assert_eq!(world.task(&step).await.route.unwrap().to.unwrap(), GROUP);
    }
}
