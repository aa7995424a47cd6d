//! A sender that is about to exit must leave the outbox fit for the next one.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use taskbell_core::MessageId;
use taskbell_core::base::ManualClock;
use taskbell_core::channel::{Channel, SendError, Sent};
use taskbell_core::message::Message;
use taskbell_core::outbox::Sender;
use taskbell_core::route::{Account, Target};

use crate::world::*;

/// Each send takes three seconds of the ledger's clock.
struct SlowChannel(Arc<dyn Channel>, Arc<ManualClock>);

#[async_trait]
impl Channel for SlowChannel {
    fn account(&self) -> &Account {
        self.0.account()
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        self.1.advance(secs(3));
        self.0.send(to, message, nonce).await
    }

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        self.0.edit(at, id, message).await
    }
}

async fn passing(world: &World, channels: Vec<Arc<dyn Channel>>) -> Sender {
    Sender::passing(
        world,
        world
            .residency()
            .try_become_sender()
            .await
            .unwrap()
            .unwrap(),
        channels,
        None,
    )
}

#[tokio::test]
async fn out_of_time_it_finishes_the_sends_that_it_began_and_leaves_the_rest() {
    let mut world = World::new();
    for label in ["first", "second", "third"] {
        world.done(job(label, DM)).await;
    }
    let slow = Arc::new(SlowChannel(world.channels().remove(0), world.clock.clone()));
    passing(&world, vec![slow])
        .await
        .flush(secs(1))
        .await
        .unwrap();
    assert_eq!(world.outbox().depth().await.unwrap().pending, 1);

    let calls = world.send_after(secs(5)).await;
    assert_eq!(calls.len(), 3, "{calls:#?}");
    calls
        .iter()
        .for_each(|call| assert_lacks(&call.text, "repeat"));
}

/// Otherwise its claim could land after the next sender's take-over, and hold a notice that nobody is sending.
#[tokio::test]
async fn its_turn_lasts_until_its_queued_writes_have_landed() {
    let mut world = World::new();
    world.done(job("build", DM)).await;
    let other_process = world.sql();
    other_process.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut sender = passing(&world, world.channels()).await;
    tokio::time::timeout(Duration::ZERO, sender.flush(secs(4)))
        .await
        .unwrap_err();
    drop(sender);
    assert!(
        world
            .residency()
            .try_become_sender()
            .await
            .unwrap()
            .is_none()
    );

    drop(other_process);
    world.close().await.unwrap();
    assert_has(&only(world.send_after(secs(5)).await).text, "build");
}
