//! A new result, while many other chats wait out a rate limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::join_all;
use serde_json::json;
use taskbell_core::channel::{Capabilities, Channel, Pace, SendError, Sent};
use taskbell_core::message::Message;
use taskbell_core::outbox::Sender;
use taskbell_core::route::{Account, Platform, Target};
use taskbell_core::{AccountId, Finish, MessageId, Registry};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::goal;
use crate::samples::Samples;
use crate::support::Home;

const WAITING: u32 = 20_000;
const RESULTS: u32 = 300;
/// Long enough for the last send to be recorded.
const GAP: Duration = Duration::from_millis(5);

pub async fn measure() {
    let mut sides = [Outbox::start(WAITING).await, Outbox::start(0).await];
    let mut samples: [Samples; 2] = Default::default();
    for chat in WAITING..WAITING + RESULTS {
        for (outbox, samples) in sides.iter_mut().zip(&mut samples) {
            sleep(GAP).await;
            let started = Instant::now();
            outbox.record(chat).await;
            samples.add(outbox.sent.recv().await.unwrap() - started);
        }
    }
    let depth = sides[0].registry.outbox().depth().await.unwrap();
    assert!(depth.pending >= WAITING.into());
    let [crowded, empty] = &samples;
    goal::ratio(
        "a result while 20,000 chats wait, against none",
        crowded,
        empty,
        1.5,
    );
    sides.iter().for_each(|outbox| outbox.stop.cancel());
}

/// A ledger with a resident sender.
struct Outbox {
    registry: Registry,
    sent: mpsc::UnboundedReceiver<Instant>,
    stop: CancellationToken,
    _home: Home,
}

impl Outbox {
    /// Returns once that many chats have been told to wait.
    async fn start(waiting: u32) -> Self {
        let (home, stop) = (Home::new(""), CancellationToken::new());
        let registry = Registry::builder(home.path("state")).build();
        let (arrivals, sent) = mpsc::unbounded_channel();
        let platform = Arc::new(RateLimiter {
            account: Account::new(Platform::TELEGRAM, AccountId::default()),
            to_refuse: waiting.into(),
            arrivals,
        });
        let lock = registry.residency().try_become_sender().await.unwrap();
        let sender = Sender::resident(&registry, lock.unwrap(), vec![platform.clone()]);
        tokio::spawn(sender.run(stop.clone()));
        let outbox = Self {
            registry,
            sent,
            stop,
            _home: home,
        };
        for first in (0..waiting).step_by(200) {
            join_all((first..waiting).take(200).map(|chat| outbox.record(chat))).await;
        }
        while platform.to_refuse.load(Ordering::Relaxed) > 0 {
            sleep(GAP).await;
        }
        outbox
    }

    async fn record(&self, chat: u32) {
        let origin = json!({"to": format!("telegram:{}", chat + 1), "accountId": "default"});
        let new = json!({"runtime": "cli", "task": "make", "requesterOrigin": origin});
        let (new, finish) = (
            serde_json::from_value(new).unwrap(),
            Finish::succeeded("done"),
        );
        self.registry.tasks().record(new, finish).await.unwrap();
    }
}

/// Answers the first sends with a 429 for their chat, and notes when each later one arrives.
struct RateLimiter {
    account: Account,
    to_refuse: AtomicU32,
    arrivals: mpsc::UnboundedSender<Instant>,
}

#[async_trait]
impl Channel for RateLimiter {
    fn account(&self) -> &Account {
        &self.account
    }

    async fn send(&self, _: &Target, _: &Message, _: &str) -> Result<Sent, SendError> {
        if self.to_refuse.load(Ordering::Relaxed) > 0 {
            self.to_refuse.fetch_sub(1, Ordering::Relaxed);
            return Err(SendError::Wait(Duration::from_mins(10)));
        }
        self.arrivals.send(Instant::now()).unwrap();
        Ok(Sent::new("1".parse().unwrap()))
    }

    async fn edit(&self, _: &Target, _: &MessageId, _: &Message) -> Result<(), SendError> {
        unreachable!("no task here has a card")
    }

    /// At a real platform's pace it would take a quarter of an hour to refuse them all.
    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        can.account_pace = Pace::UNLIMITED;
        can
    }
}
