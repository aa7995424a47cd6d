//! Who watches the watcher.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use crate::support::{Daemon, Home, eventually};

#[test]
fn the_watchdog_url_is_fetched_and_never_logged() {
    let watcher = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/ping/a-secret", watcher.local_addr().unwrap());
    let home = Home::new(&format!(
        "[server]\nlisten = \"127.0.0.1:0\"\nwatchdog_url = \"{url}\"\n"
    ));
    let daemon = home.serve();
    let request = BufReader::new(watcher.accept().unwrap().0).lines().next();
    assert_eq!(request.unwrap().unwrap(), "GET /ping/a-secret HTTP/1.1");
    eventually("a warning", || {
        daemon.log().find("cannot reach watchdog_url")
    });
    assert!(!daemon.log().contains("a-secret"));
}

#[test]
fn systemd_is_fed_only_while_the_sender_can_write() {
    let home = Home::new("");
    let systemd = UnixDatagram::bind(home.path("notify")).unwrap();
    let mut serve = std::process::Command::new("sh");
    let own = home.command(&[]);
    serve
        .args(["-c", "WATCHDOG_PID=$$ exec \"$0\" serve"])
        .arg(own.get_program());
    serve.env_clear().envs(
        own.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    serve
        .env("NOTIFY_SOCKET", home.path("notify"))
        .env("WATCHDOG_USEC", "600000");
    let _daemon = Daemon::start(serve);
    let hear = |patience| {
        let mut said = [0; 64];
        systemd
            .set_read_timeout(Some(Duration::from_secs(patience)))
            .unwrap();
        let length = systemd.recv(&mut said).ok()?;
        Some(String::from_utf8_lossy(&said[..length]).trim().to_owned())
    };
    assert_eq!(
        [(); 3].map(|()| hear(60).unwrap()),
        ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]
    );

    let ledger = rusqlite::Connection::open(home.ledger_file()).unwrap();
    ledger.execute_batch("BEGIN IMMEDIATE").unwrap();
    eventually("the feeding to stop", || hear(2).is_none().then_some(()));
    ledger.execute_batch("ROLLBACK").unwrap();
    assert_eq!(hear(60).unwrap(), "WATCHDOG=1");
}
