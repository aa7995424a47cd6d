//! Whether reading costs more as history grows.

use std::time::{Duration, Instant};

use taskbell_core::Registry;
use taskbell_core::view::Style;

use crate::goal;
use crate::history::{self, SESSION};
use crate::samples::Samples;
use crate::support::Home;

const SIZES: [u32; 2] = [1_000_000, 1_000];
const RUNS: usize = 100;

/// Adds tasks that the board shows, half of them ended, and returns the last one's id.
fn add_recent(home: &Home, count: usize) -> String {
    let add = |number: usize| {
        let id = home.create("recent", &["--session", SESSION]);
        if number.is_multiple_of(2) {
            home.succeed(&id, "done");
        }
        id
    };
    (0..count).map(add).collect::<Vec<_>>().pop().unwrap()
}

/// The board is no command, so it is timed in process, from the query to the finished message.
async fn board(home: &Home) -> Samples {
    let registry = Registry::builder(home.path("state")).build();
    let (scope, mut samples) = (
        registry
            .sessions()
            .scope(SESSION.parse().unwrap())
            .await
            .unwrap(),
        Samples::default(),
    );
    for _ in 0..RUNS * 10 {
        let started = Instant::now();
        std::hint::black_box(
            registry
                .chats()
                .board(scope.clone(), 0)
                .await
                .unwrap()
                .message(&Style::unrestricted(registry.now())),
        );
        samples.add(started.elapsed());
    }
    registry.close().await.unwrap();
    samples
}

/// From the tasks as they were read to the finished message.
async fn board_of_200() {
    let home = Home::new("");
    add_recent(&home, 200);
    let registry = Registry::builder(home.path("state")).build();
    let scope = registry.sessions().scope(SESSION.parse().unwrap()).await;
    let listing = registry
        .chats()
        .listing(scope.unwrap(), None)
        .await
        .unwrap();
    let (style, mut built) = (Style::unrestricted(registry.now()), Samples::default());
    for listing in std::iter::repeat_n(listing, RUNS * 10) {
        let started = Instant::now();
        std::hint::black_box(listing.page(0).message(&style));
        built.add(started.elapsed());
    }
    registry.close().await.unwrap();
    goal::at_most(
        "a board of 200 tasks, built, median ms",
        built.median(),
        1.0,
    );
    println!(
        "the same with its query, median ms: {:.2}",
        board(&home).await.median()
    );
}

pub async fn measure() {
    board_of_200().await;
    let ledgers = SIZES.map(|rows| {
        let home = Home::new("");
        history::add(&home, rows, Duration::from_hours(2));
        (add_recent(&home, 20), home)
    });
    let compare = |what: &str, [large, small]: &[Samples; 2]| {
        goal::ratio(
            &format!("{what}, 1,000,000 rows against 1,000"),
            large,
            small,
            1.5,
        );
    };
    for command in [
        "tasks show ID",
        "tasks list --limit 50",
        "status",
        "tasks audit --json",
    ] {
        let commands = ledgers.each_ref().map(|(id, home)| {
            home.command(&command.replace("ID", id).split(' ').collect::<Vec<_>>())
        });
        compare(command, &Samples::in_turns(RUNS, commands));
    }
    let [(id, large), (_, small)] = &ledgers;
    compare("the board", &[board(large).await, board(small).await]);

    let commands = [&["tasks", "show", id][..], &["--version"]].map(|args| large.command(args));
    let [show, version] = Samples::in_turns(RUNS, commands);
    goal::ratio("tasks show, against --version", &show, &version, 2.0);
}
