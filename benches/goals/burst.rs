//! How long a command and its notice wait while other commands write, on a slow disk.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use taskbell_loopback::{Platform, Server};

use crate::goal;
use crate::samples::Samples;
use crate::support::{Daemon, Home, account};

const DELAY_MS: u32 = 40;
const PRODUCERS: u64 = 4;
const RESULTS_EACH: u64 = 20;
/// Between the starts of one producer's commands, at least. Together they then stay inside Telegram's pace.
const GAP: Duration = Duration::from_millis(200);

pub async fn measure() {
    println!("recorded by the daemon, faster than Telegram takes them:");
    let (commands, _) = burst(true, Duration::ZERO).await;
    goal::at_most("the slowest `send`, ms", commands.percentile(100), 500.0);
    println!("the same inside Telegram's pace:");
    let (_, notices) = burst(true, GAP).await;
    goal::at_most("the slowest notice, ms", notices.percentile(100), 500.0);
    println!("each command writing for itself:");
    let (_, notices) = burst(false, Duration::ZERO).await;
    goal::at_most("the slowest notice, ms", notices.percentile(100), 500.0);
}

/// The times of the commands, and of their notices from then on.
async fn burst(has_daemons_config: bool, gap: Duration) -> (Samples, Samples) {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(&server, "");
    let shim = build_shim(&home);
    let slowed = |args: &[&str]| {
        let mut command = home.command(args);
        command.env("LD_PRELOAD", &shim).stdout(Stdio::null());
        command
    };
    let _daemon = Daemon::start(slowed(&["serve"]));
    server.wait_until_connected().await;
    if !has_daemons_config {
        let bot = account(&server, "default", 0);
        home.configure(&format!("default_to = \"telegram:1\"\n{bot}"));
    }

    let send = |user| {
        let (chat, started) = (server.dm(user), Instant::now());
        let status = slowed(&["send", "--to", &chat.target(), "done"]).status();
        assert!(status.unwrap().success());
        let returned = Instant::now();
        std::thread::sleep(gap.saturating_sub(returned - started));
        (chat, started, returned)
    };
    let produce = |producer| -> Vec<_> {
        (0..RESULTS_EACH)
            .map(|result| send(producer * RESULTS_EACH + result))
            .collect()
    };
    let sent: Vec<_> = std::thread::scope(|scope| {
        let producers: Vec<_> = (0..PRODUCERS)
            .map(|producer| scope.spawn(move || produce(producer)))
            .collect();
        producers
            .into_iter()
            .flat_map(|producer| producer.join().unwrap())
            .collect()
    });

    let (mut commands, mut notices) = (Samples::default(), Samples::default());
    for (chat, started, returned) in sent {
        commands.add(returned - started);
        notices.add(server.wait_for_message(&chat, 0).await.at - returned);
    }
    assert!(
        commands.percentile(1) > DELAY_MS.into(),
        "syncs were not slowed"
    );
    println!("`send`, four at a time: {commands}\nfrom its return to the platform: {notices}");
    (commands, notices)
}

fn build_shim(home: &Home) -> PathBuf {
    let (source, shim) = (home.path("slow_sync.c"), home.path("slow_sync.so"));
    std::fs::write(&source, include_str!("slow_sync.c")).unwrap();
    let built = Command::new("cc")
        .args(["-shared", "-fPIC", &format!("-DDELAY_MS={DELAY_MS}"), "-o"])
        .args([&shim, &source])
        .status();
    assert!(built.unwrap().success());
    shim
}
