//! The daemon's own life.

use nix::sys::signal::Signal;
use taskbell_loopback::{Platform, Server};

use crate::support::Home;

#[test]
fn either_signal_stops_it_cleanly_and_leaves_no_wal() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let home = Home::new("");
        assert!(home.serve().stop_with(signal).success());
        assert_eq!(
            home.ledger_file()
                .with_extension("sqlite-wal")
                .metadata()
                .map_or(0, |wal| wal.len()),
            0
        );
    }
}

#[test]
fn a_second_daemon_on_one_state_dir_is_refused() {
    let home = Home::new("");
    let _first = home.serve();
    home.run(&["serve"]).assert_refused(1, "already running");
}

#[tokio::test]
async fn an_empty_board_gives_the_agents_counts() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    server.act(dm.command(""));
    server.wait_for_text(&dm, "0 active · 0 total").await;
}
