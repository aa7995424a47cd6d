//! A seeded simulation of a busy group: several people and topics, trees that end in any order, an agent that replies,
//! stays silent, is slow or dies, and a daemon that is killed. It is judged by what the chat received.

use std::collections::VecDeque;

use fastrand::Rng;
use taskbell_core::RuntimeKind::Subagent;
use taskbell_core::inbox::Event;
use taskbell_core::*;

use crate::world::*;

const ASKS: u64 = 6;
/// Seconds between two looks at the world.
const STEP: u64 = 5;
/// Every ask begins, and every task ends, within this many seconds.
const BUSY_FOR: u64 = 420;
const REPLY: &str = "The agent says";

/// One person's message, and the work that it starts.
struct Ask {
    message: u64,
    chat: String,
    begins_at: u64,
    /// The agent decides that the last result needs no reply.
    is_met_with_silence: bool,
    work: Vec<Work>,
    has_had_silence: bool,
    has_had_reply: bool,
    /// How many of its tasks the agent has had an event for.
    events: usize,
    received: Vec<Call>,
}

struct Work {
    id: TaskId,
    title: String,
    ends_at: u64,
    ending: Ending,
    policy: NotifyPolicy,
    was_given: bool,
}

impl Work {
    fn is_announced(&self) -> bool {
        self.policy == NotifyPolicy::DoneOnly
            || self.policy == NotifyPolicy::FailuresOnly && self.has_failed()
    }

    fn has_failed(&self) -> bool {
        self.policy != NotifyPolicy::Silent && matches!(self.ending, Ending::Failed | Ending::Lost)
    }
}

impl Ask {
    fn new(message: u64, rng: &mut Rng) -> Self {
        Self {
            message,
            chat: format!("telegram:-100:topic:{}", rng.u8(2..5)),
            begins_at: rng.u64(..24) * STEP,
            is_met_with_silence: rng.u8(..6) == 0,
            work: Vec::new(),
            has_had_silence: false,
            has_had_reply: false,
            events: 0,
            received: Vec::new(),
        }
    }

    /// Its tasks answer the message themselves, or are one parent's children, or a tree under one that gathers.
    async fn begin(&mut self, world: &World, agent_is_there: bool, rng: &mut Rng) {
        let via = (!agent_is_there || rng.bool()).then_some(Via::Session);
        let (chat, message) = (self.chat.clone(), self.message);
        let asked = || {
            task(Subagent, "")
                .by(GROUP_KEY)
                .to(&chat)
                .asked_by(message)
                .with(|new| new.via = via)
        };
        let shape = rng.u8(..3);
        match shape {
            0 => {}
            1 => self.add(world, asked(), NotifyPolicy::Silent, rng).await,
            _ => {
                self.add(world, asked().gathering(), NotifyPolicy::DoneOnly, rng)
                    .await
            }
        }
        for _ in 0..rng.u8(1..6) {
            let new = match shape {
                0 => asked(),
                1 => task(Subagent, "").under(&self.work[0].id),
                _ => task(Subagent, "").under(&self.work[rng.usize(..self.work.len())].id),
            };
            let policy = match rng.u8(..8) {
                0 => NotifyPolicy::Silent,
                1 => NotifyPolicy::FailuresOnly,
                _ => NotifyPolicy::DoneOnly,
            };
            self.add(world, new, policy, rng).await;
        }
    }

    async fn add(&mut self, world: &World, new: NewTask, policy: NotifyPolicy, rng: &mut Rng) {
        let title = format!("job-{}-{}", self.message, self.work.len());
        let new = new
            .notifying(policy)
            .with(|new| new.label = Some(title.as_str().into()));
        let spread = if rng.bool() { 2 } else { 58 };
        self.work.push(Work {
            id: world.add(new).await,
            title,
            ends_at: self.begins_at + rng.u64(1..=spread) * STEP,
            ending: match rng.u8(..10) {
                0 | 1 => Ending::Failed,
                2 => Ending::Lost,
                _ => Ending::Succeeded,
            },
            policy,
            was_given: false,
        });
    }

    fn judge(&self) {
        let received = &self.received;
        let is_repeat = |call: &&Call| call.text.contains("may be a repeat");
        let answers = Vec::from_iter(received.iter().filter(|call| !is_repeat(call)));
        let (replies, ours): (Vec<&Call>, Vec<&Call>) =
            answers.iter().partition(|it| it.text.starts_with(REPLY));
        // Ours goes only if the agent is late, and a late reply is still posted after it.
        assert!(
            ours.len() <= 1 && replies.len() == usize::from(self.has_had_reply),
            "{received:#?}"
        );
        assert!(
            ours.is_empty() || !answers[0].text.starts_with(REPLY),
            "{received:#?}"
        );
        let is_owed = self.work.iter().any(Work::is_announced);
        // An agent may keep quiet about one result, or about successes. It cannot lose a failure among several.
        let several = self.events > 1 && self.work.iter().any(Work::has_failed);
        assert!(
            self.has_had_silence && !several || answers.is_empty() != is_owed,
            "{received:#?}"
        );
        assert!(received.iter().all(|call| call.to == self.chat));
        for failed in self.work.iter().filter(|work| work.has_failed()) {
            let names_it =
                |call: &&Call| call.text.contains(&failed.title) && !call.text.starts_with('✅');
            assert!(
                answers.iter().all(names_it),
                "{} is hidden: {received:#?}",
                failed.title
            );
        }
    }
}

/// It keeps nothing from one event to the next, and works on one at a time.
struct Agent {
    in_hand: VecDeque<Event>,
    /// Seconds for each event.
    pace: u64,
    free_at: u64,
    dead: std::ops::Range<u64>,
}

impl Agent {
    fn new(rng: &mut Rng) -> Self {
        let dies_at = rng.u64(1..BUSY_FOR);
        Self {
            in_hand: VecDeque::new(),
            pace: [0, 0, 10, 50][rng.usize(..4)],
            free_at: 0,
            dead: dies_at..dies_at + [0, 20, 200, 10_000, 10_000][rng.usize(..5)],
        }
    }

    async fn act(&mut self, world: &World, now: u64, asks: &mut [Ask]) {
        if self.dead.contains(&now) {
            return self.in_hand.clear();
        }
        while now >= self.free_at
            && let Some(event) = self.in_hand.pop_front()
        {
            let is_its_own =
                |ask: &&mut Ask| ask.work.iter().any(|work| work.id == event.task.task_id);
            let ask = asks.iter_mut().find(is_its_own).unwrap();
            let is_last = event.remaining == 0;
            let reply = (is_last && !ask.is_met_with_silence).then(|| {
                let all = event.results.iter().chain([&event.task]);
                let failed = all.filter(|task| task.status().is_failure());
                format!(
                    "{REPLY}: {:?} failed",
                    Vec::from_iter(failed.map(|task| task.title().to_string()))
                )
            });
            ask.has_had_silence |= is_last && reply.is_none();
            ask.has_had_reply |= reply.is_some();
            let own = ask.work.iter_mut().find(|it| it.id == event.task.task_id);
            ask.events += usize::from(!std::mem::replace(&mut own.unwrap().was_given, true));
            world
                .registry
                .inbox()
                .acknowledge(event.id, reply)
                .await
                .unwrap();
            self.free_at = now + self.pace;
        }
        if self.in_hand.is_empty() {
            self.in_hand = world.events().await.into();
        }
    }
}

/// Returns what the chat received.
async fn simulate(seed: u64) -> Vec<Call> {
    let (mut rng, mut world) = (Rng::with_seed(seed), World::new());
    let mut asks = Vec::from_iter((1..=ASKS).map(|message| Ask::new(message, &mut rng)));
    let mut agent = Agent::new(&mut rng);
    for now in (0..BUSY_FOR)
        .step_by(STEP as usize)
        .chain((BUSY_FOR..2400).step_by(30))
    {
        world.clock.jump_to(START + secs(now));
        agent.act(&world, now, &mut asks).await;
        for ask in &mut asks {
            if ask.begins_at == now {
                let is_there = !agent.dead.contains(&now) && agent.pace == 0;
                ask.begin(&world, is_there, &mut rng).await;
            }
            for work in ask.work.iter().filter(|work| work.ends_at == now) {
                world
                    .tasks()
                    .finish(&work.id, Finish::new(work.ending))
                    .await
                    .unwrap();
            }
        }
        let calls = match now < 2000 && rng.u8(..8) == 0 {
            true => world.send_and_die().await,
            false => world.send().await,
        };
        for call in calls {
            let answers =
                |ask: &&mut Ask| call.addressee.reply_to == Some(MessageId::new(ask.message));
            let ask = asks.iter_mut().find(answers);
            ask.unwrap_or_else(|| panic!("it answers nobody: {call:?}"))
                .received
                .push(call);
        }
        let delivered = "SELECT count(*) FROM task_runs WHERE delivery_status = 'delivered' AND requester_user_id = ?1";
        let (ledger, untold) = (world.sql(), |ask: &&Ask| {
            ask.received.is_empty() && !ask.has_had_silence
        });
        for ask in asks.iter().filter(untold) {
            let count = ledger.query_row(delivered, [ask.message.to_string()], |row| row.get(0));
            assert_eq!(count, Ok(0), "delivered, though nobody was told");
        }
    }
    for ask in &asks {
        ask.judge();
        for work in &ask.work {
            let status = world.delivery(&work.id).await;
            assert!(
                matches!(
                    status,
                    DeliveryStatus::Delivered | DeliveryStatus::NotApplicable
                ),
                "{status}"
            );
        }
    }
    asks.into_iter().flat_map(|ask| ask.received).collect()
}

async fn simulate_all(runs: u64) {
    let mut received = Vec::new();
    for seed in 0..runs {
        println!("seed {seed}");
        received.extend(simulate(seed).await);
    }
    for kind in [REPLY, "tasks succeeded", "🚧", "may be a repeat"] {
        let count = received
            .iter()
            .filter(|call| call.text.contains(kind))
            .count();
        println!("{count} of {} messages have {kind:?}", received.len());
        assert!(count > 0, "no run came to {kind:?}");
    }
}

#[tokio::test]
async fn each_ask_gets_one_answer_that_hides_no_failure() {
    simulate_all(12).await;
}

#[tokio::test]
#[ignore = "takes some minutes"]
async fn the_long_simulation() {
    simulate_all(500).await;
}
