//! One row that cannot be read costs no other.

use taskbell_core::audit::{AuditFilter, Code};
use taskbell_core::channel::SendError;
use taskbell_core::outbox::{Redirect, Selection};
use taskbell_core::*;

use crate::world::*;

#[tokio::test]
async fn an_unreadable_notice_is_named_by_the_audit_and_can_be_retried_and_the_next_one_goes() {
    for damage in [
        "message = '{'",
        "target = 'nowhere'",
        "state = 'unheard of'",
        "kind = 'unheard of'",
        "attempts = 'many', state = 'new'",
        "attempts = 'many', state = 'sending'",
    ] {
        let mut world = World::new();
        let damaged = world.done(job("first", DM)).await;
        world.fail_next(SendError::Transient("503".into()));
        only(world.send().await);
        world
            .sql()
            .execute(&format!("UPDATE deliveries SET {damage}"), [])
            .unwrap();
        world.restart();
        world.done(job("second", DM)).await;
        assert_has(&only(world.send_for(3).await).text, "second");
        let findings = world
            .health()
            .audit(AuditFilter::default())
            .await
            .unwrap()
            .findings;
        assert_eq!(
            (findings[0].code, findings[0].token.as_str()),
            (Code::Unreadable, damaged.as_str()),
            "{damage}"
        );
        world
            .outbox()
            .retry(
                Selection::These(vec![(&damaged).into()]),
                Redirect::default(),
            )
            .await
            .unwrap();
        assert_has(&only(world.send_for(3).await).text, "first");
        assert_none(world.findings().await);
    }
}

#[tokio::test]
async fn an_unreadable_session_alias_or_pace_stops_no_notice() {
    let mut world = World::new();
    world.chats().remember(&message_from(DM)).await.unwrap();
    world.done(job("first", DM)).await;
    only(world.send().await);
    let damage = "UPDATE sessions SET route = '{'; UPDATE pacing SET drained_at = 'soon';
                  INSERT INTO chat_aliases VALUES ('telegram:700', 'nowhere')";
    world.sql().execute_batch(damage).unwrap();
    world
        .done(task(RuntimeKind::Subagent, "second").by("agent:main:telegram:direct:700"))
        .await;
    assert_eq!(only(world.send().await).to, DM);
}
