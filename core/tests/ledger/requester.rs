//! The person who asked: lists, mentions and replies. And a host's metadata.

use serde_json::json;
use taskbell_core::base::Json;
use taskbell_core::channel::SendError;
use taskbell_core::outbox::{Redirect, Selection};
use taskbell_core::task::Filter;
use taskbell_core::*;

use crate::world::*;

fn asked_by(user: u64, chat: &str, mention: Option<Mention>) -> NewTask {
    job("render", chat).with(|new| {
        (new.requester_user_id, new.mention) = (Some(UserId::new(user)), mention);
    })
}

fn in_reply_to(message: &str, new: NewTask) -> NewTask {
    new.with(|new| {
        new.requester_origin.as_mut().unwrap().reply_to_id = Some(MessageId::new(message));
    })
}

fn pinged(call: &Call) -> Option<&str> {
    call.addressee.user.as_ref().map(UserId::as_str)
}

#[tokio::test]
async fn the_tasks_rule_for_mentions_comes_before_the_accounts() {
    use Mention::{Always, Failures, Never};
    for (of_account, of_task, chat, fails, pings) in [
        (Never, None, GROUP, true, false),
        (Never, Some(Always), GROUP, false, true),
        (Always, None, GROUP, false, true),
        (Always, Some(Never), GROUP, true, false),
        (Failures, None, GROUP, false, false),
        (Failures, None, GROUP, true, true),
        (Always, Some(Always), DM, true, false),
    ] {
        let mut world = World::with(|settings| settings.accounts[0].mention = of_account);
        let id = world.add(asked_by(7, chat, of_task)).await;
        if fails {
            world.fail(&id, "no").await;
        } else {
            world.succeed(&id, "yes").await;
        }
        assert_eq!(
            pinged(&only(world.send().await)),
            pings.then_some("7"),
            "{of_account} {of_task:?} {chat} {fails}"
        );
    }
}

#[tokio::test]
async fn a_card_answers_the_message_and_only_the_result_pings() {
    let mut world = World::new();
    let new = asked_by(7, GROUP, Some(Mention::Always)).notifying(NotifyPolicy::StateChanges);
    let id = world.add(in_reply_to("41", new)).await;
    let card = only(world.send().await);
    assert_eq!(card.addressee.reply_to, Some(MessageId::new(41)));
    assert_eq!(pinged(&card), None);
    world.succeed(&id, "done").await;
    let calls = world.send_for(20).await;
    let result = only(
        calls
            .into_iter()
            .filter(|call| pinged(call).is_some())
            .collect(),
    );
    assert!(result.nonce.is_some(), "an edit pings nobody");
    assert_eq!(result.addressee.reply_to, Some(MessageId::new(41)));
}

#[tokio::test]
async fn a_digest_loses_nobodys_ping() {
    let mut world = World::new();
    for user in [7, 7, 7, 7, 7, 8] {
        let new = asked_by(user, GROUP, Some(Mention::Always));
        world.done(in_reply_to("41", new)).await;
    }
    let calls = world.send_for(20).await;
    assert_eq!(
        calls.iter().map(pinged).collect::<Vec<_>>(),
        [Some("7"), Some("8")]
    );
    assert_eq!(calls[0].addressee.reply_to, None);
}

#[tokio::test]
async fn a_refused_reply_goes_as_an_ordinary_message() {
    let mut world = World::new();
    let new = asked_by(7, GROUP, Some(Mention::Always));
    let id = world.done(in_reply_to("41", new)).await;
    world.fail_next(SendError::Permanent("cannot reply".into()));
    let last = world.send().await.pop().unwrap();
    assert!(last.succeeded && last.addressee.reply_to.is_none() && pinged(&last) == Some("7"));
    assert_eq!(world.delivery(&id).await, DeliveryStatus::Delivered);
}

#[tokio::test]
async fn ids_do_not_follow_a_notice_to_where_they_mean_something_else() {
    for (elsewhere, pings) in [("telegram:-200", Some("7")), ("discord:channel:5", None)] {
        let mut world = World::new();
        world.fail_chat(GROUP, SendError::Permanent("kicked".into()));
        let new = asked_by(7, GROUP, Some(Mention::Always));
        world.done(in_reply_to("41", new)).await;
        world.send().await;
        let redirect = Redirect {
            to: Some(elsewhere.parse().unwrap()),
            ..Redirect::default()
        };
        world
            .outbox()
            .retry(Selection::All, redirect)
            .await
            .unwrap();
        let call = only(world.send_for(5).await);
        assert_eq!((pinged(&call), &call.addressee.reply_to), (pings, &None));
    }
}

#[tokio::test]
async fn a_group_that_moved_left_the_message_behind() {
    let mut world = World::new();
    world
        .done(in_reply_to("41", job("render", "telegram:-5")))
        .await;
    world.fail_next(SendError::Moved("telegram:-1005".parse().unwrap()));
    let last = world.send_for(5).await.pop().unwrap();
    assert_eq!(
        (last.to.as_str(), last.addressee.reply_to),
        ("telegram:-1005", None)
    );
}

#[tokio::test]
async fn the_thread_that_a_reply_opens_sees_the_task() {
    let world = World::new();
    let new = in_reply_to("17.01", job("render", "slack:channel:C1"));
    let task = world.task(&world.add(new).await).await;
    assert!(world.scope_in("slack:channel:C1:thread:17.01").shows(&task));
    assert!(!world.scope_in("slack:channel:C1:thread:17.02").shows(&task));
    let task = world
        .task(
            &world
                .add(in_reply_to("5", job("render", "telegram:-100")))
                .await,
        )
        .await;
    assert!(
        !world.scope_in(GROUP).shows(&task),
        "a topic is no thread of replies"
    );
}

#[tokio::test]
async fn a_list_finds_what_one_person_asked_for_and_what_that_started_there() {
    let world = World::new();
    let own = world.add(in_reply_to("41", asked_by(7, GROUP, None))).await;
    let step = world.add(task(RuntimeKind::Cli, "step").under(&own)).await;
    world.add(job("elsewhere", DM).under(&own)).await;
    world.add(asked_by(8, GROUP, None)).await;
    let filter = Filter {
        requester_user_id: Some(UserId::new(7)),
        ..Filter::default()
    };
    let found = world.tasks().list(filter).await.unwrap().tasks;
    assert_eq!(found[0].route.as_ref().unwrap().reply_to_id, None);
    assert_eq!(
        found
            .into_iter()
            .map(|task| task.task_id)
            .collect::<Vec<_>>(),
        [step, own]
    );
}

#[tokio::test]
async fn metadata_is_kept_up_to_its_limit_and_reaches_no_chat() {
    let mut world = World::new();
    let of_size = |bytes: usize| Json(json!("m".repeat(bytes - 2)));
    let with = |bytes| job("render", DM).with(|new| new.metadata = Some(of_size(bytes)));
    let refused = world.tasks().create(with(limits::METADATA + 1)).await;
    assert!(matches!(refused, Err(Error::TooLarge(_))), "{refused:?}");
    let id = world.done(with(limits::METADATA)).await;
    assert_eq!(
        world.task(&id).await.metadata,
        Some(of_size(limits::METADATA))
    );
    assert_lacks(&only(world.send().await).text, "mmm");
    assert_lacks(&world.board_in(DM).await, "mmm");
}

#[tokio::test]
async fn ids_come_as_numbers_or_text_and_nonsense_is_refused() {
    let world = World::new();
    let create = async |user, origin| {
        let new = json!({ "runtime": "cli", "task": "t", "requesterUserId": user, "requesterOrigin": origin });
        world
            .tasks()
            .create(serde_json::from_value(new).unwrap())
            .await
    };
    let task = create(json!(7), json!({ "to": DM, "replyToId": 41 }))
        .await
        .unwrap()
        .task;
    assert_eq!(json!(task)["requesterUserId"], "7");
    assert_eq!(json!(task)["requesterOrigin"]["replyToId"], "41");
    for (user, origin) in [
        (json!(""), json!({ "to": DM })),
        (json!("Ann Lee"), json!({ "to": DM })),
        (json!("7"), json!({ "replyToId": "41" })),
        (
            json!("7"),
            json!({ "to": DM, "replyToId": "4".repeat(300) }),
        ),
    ] {
        assert!(matches!(create(user, origin).await, Err(Error::Invalid(_))));
    }
}
