//! Rules that hold for any input. The seed is fixed, so a failure repeats.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use taskbell_core::route::{Origin, Target};
use taskbell_core::*;

use crate::world::*;

const CHATS: &[&str] = &[
    "telegram:7",
    "telegram:70",
    "telegram:7:topic:2",
    "telegram:-100",
    "telegram:-100:topic:2",
    "telegram:-100:topic:22",
    "discord:user:7",
    "discord:channel:7",
    "slack:user:U7",
    "slack:channel:C7",
    "slack:channel:C70",
    "slack:channel:C7:thread:1.1",
    "slack:channel:C7:thread:1.10",
];

#[derive(Clone, Copy, Debug)]
enum Signal {
    Start,
    Progress,
    Cancel,
    End(Ending),
}

/// A task's status and how many notices it has earned, written from the manual and not from the code.
#[derive(Debug, PartialEq)]
struct Model {
    status: &'static str,
    notices: usize,
}

impl Model {
    fn apply(&mut self, signal: Signal) {
        let reported = match signal {
            Signal::Start if self.status == "queued" => return self.status = "running",
            Signal::Cancel if matches!(self.status, "queued" | "running") => "cancelled",
            Signal::End(Ending::Aborted) => "timed_out",
            Signal::End(ending) => ending.as_str(),
            _ => return,
        };
        match (self.status, reported) {
            ("queued" | "running", _) | ("succeeded", "failed" | "timed_out" | "cancelled") => {
                *self = Self {
                    status: reported,
                    notices: self.notices + 1,
                };
            }
            ("lost", "succeeded" | "failed" | "timed_out" | "cancelled" | "ended") => {
                self.notices = 2
            }
            _ => {}
        }
    }
}

fn signal() -> impl Strategy<Value = Signal> {
    prop_oneof![
        select(&[Signal::Start, Signal::Progress, Signal::Cancel][..]),
        select(Ending::ALL).prop_map(Signal::End)
    ]
}

fn route() -> impl Strategy<Value = Origin> {
    let account =
        proptest::option::of(select(&["one", "two"][..]).prop_map(|id| id.parse().unwrap()));
    (select(CHATS), account)
        .prop_map(|(chat, account)| Origin::new(&chat.parse().unwrap(), account))
}

/// A route as a caller might give it: whole, with no chat, or with no platform either.
fn partial_route() -> impl Strategy<Value = Origin> {
    (route(), 0..3).prop_map(|(mut origin, dropped)| {
        if dropped > 0 {
            (origin.to, origin.thread_id) = (None, None);
        }
        origin.channel = origin.channel.filter(|_| dropped < 2);
        origin
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_state_machine_agrees_with_a_simple_model(signals in vec(signal(), 1..8)) {
        block_on(async {
            let (mut world, mut notices) = (World::new(), 0);
            let id = world.add(job("a", DM).with(|new| new.status = Some(Status::Queued))).await;
            let mut model = Model { status: "queued", notices: 0 };
            for signal in signals {
                match signal {
                    Signal::Start => drop(world.tasks().start(&id).await.unwrap()),
                    Signal::Progress => drop(world.tasks().progress(&id, "step").await.unwrap()),
                    Signal::Cancel => drop(world.tasks().cancel(&id).await),
                    Signal::End(ending) => drop(world.tasks().finish(&id, Finish::new(ending)).await.unwrap()),
                }
                model.apply(signal);
                notices += world.send_after(secs(5)).await.len();
                let task = world.task(&id).await;
                assert_eq!(Model { status: task.status().as_str(), notices }, model);
                assert_eq!(task.ended_at().is_none(), task.is_active());
                assert_eq!(world.health().overview().await.unwrap().tasks.count(task.status()), 1);
            }
        });
    }

    #[test]
    fn no_board_shows_another_conversations_text(placed in vec((select(CHATS), any::<bool>()), 1..6)) {
        block_on(async {
            let world = World::new();
            for (number, (chat, has_ended)) in placed.iter().enumerate() {
                let id = world.add(job(&format!("<{number}>"), chat)).await;
                if *has_ended {
                    world.fail(&id, &format!("<{number}>")).await;
                }
            }
            for viewer in CHATS {
                let board = world.board_in(viewer).await;
                for (number, (chat, _)) in placed.iter().enumerate() {
                    let is_own = chat == viewer || chat.starts_with(&format!("{viewer}:thread:"));
                    assert_eq!(board.contains(&format!("<{number}>")), is_own, "{chat} seen from {viewer}");
                }
            }
        });
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn filling_never_mixes_two_routes(own in partial_route(), stored in route()) {
        let filled = own.clone().filled_from(&stored);
        let chat = |origin: &Origin| origin.target().as_ref().map(Target::chat);
        if filled != own {
            assert_eq!(filled.channel, stored.channel);
            assert!(stored.account_id.is_none() || filled.account_id == stored.account_id);
        }
        if own.to.is_some() {
            assert_eq!(chat(&filled), chat(&own));
        }
        assert!(filled.target() == own.target() || filled.target() == stored.target());
        assert!(own.account_id.is_none() || filled.account_id == own.account_id);
    }
}
