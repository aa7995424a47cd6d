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

/// A test cannot mount a share, so a preloaded `statfs` gives the answer that the kernel would.
#[cfg(target_os = "linux")]
#[test]
fn a_state_dir_on_a_network_file_system_is_named_by_serve_and_doctor() {
    const ON_NFS: &str = "#define _GNU_SOURCE\n#include <sys/vfs.h>
        int statfs(const char *path, struct statfs *it) { it->f_type = 0x6969; return 0; }
        int statfs64(const char *path, struct statfs64 *it) { it->f_type = 0x6969; return 0; }";
    let home = Home::new("");
    std::fs::write(home.path("nfs.c"), ON_NFS).unwrap();
    let mut compile = std::process::Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o", "nfs.so", "nfs.c"]);
    assert!(
        compile
            .current_dir(home.path(""))
            .status()
            .unwrap()
            .success()
    );
    let on_nfs = |word| {
        let mut command = home.command(&[word]);
        command.env("LD_PRELOAD", home.path("nfs.so"));
        command
    };
    let fault = "state is on a network file system (nfs)";
    let report = crate::support::Ran::from(on_nfs("doctor").output().unwrap()).stdout;
    assert!(
        report
            .lines()
            .any(|line| line.starts_with("FAULT") && line.contains(fault)),
        "{report}"
    );
    assert!(
        crate::support::Daemon::start(on_nfs("serve"))
            .log()
            .contains(fault)
    );
    assert!(!home.run(&["doctor"]).stdout.contains(fault));
}
