//! A result that cannot be written down still reaches its chat. A limit on file size stands in for the full disk.

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use taskbell_loopback::{Platform, Server};

use super::{TASKBELL, UNTIL_GO};
use crate::support::{Home, Ran};

const CAVEAT: &str = "could not be recorded";
const FAIL: &str = "echo the cause; exit 3";

/// Runs `script` where no file can grow past this many blocks.
fn run_within(blocks: u16, home: &Home, flags: &[&str], script: &str) -> Ran {
    let mut shell = home.program("sh");
    shell.args([
        "-c",
        &format!("ulimit -f {blocks}; exec \"$@\""),
        "sh",
        TASKBELL,
        "run",
    ]);
    shell
        .args(flags)
        .args(["--", "sh", "-c", script])
        .output()
        .unwrap()
        .into()
}

#[test]
fn the_chat_is_told_whether_or_not_a_receipt_fits_or_a_daemon_runs() {
    for (platform, blocks, has_daemon) in [
        (Platform::Telegram, 0, false),
        (Platform::Slack, 0, true),
        (Platform::Discord, 4, false),
    ] {
        let server = Server::start(platform);
        let (home, dm) = (Home::on(&server, ""), server.dm(0));
        let _daemon = has_daemon.then(|| home.serve());
        // The limit does not reach the daemon, which would write for a run that had its settings.
        home.configure(&(home.read("config.toml") + "\n[tasks]\nretention = \"1d\""));
        let ran = run_within(
            blocks,
            &home,
            &["--to", &dm.target(), "--label", "backup"],
            FAIL,
        );
        assert!(
            ran.code == Some(3) && ran.stderr.contains("the chat was told"),
            "{ran:?}"
        );
        let [notice] = &server.messages(&dm)[..] else {
            panic!("wanted one notice")
        };
        for part in ["backup", "exit 3", "the cause", CAVEAT] {
            assert!(notice.text.contains(part), "{}", notice.text);
        }
        assert!(notice.buttons.is_empty(), "{notice:?}");
    }
}

#[test]
fn a_disk_that_fills_meanwhile_leaves_the_recorded_route_and_policy_in_force() {
    let server = Server::start(Platform::Telegram);
    let (dm, other) = (server.dm(0), server.dm(1));
    let home = Home::on(&server, &format!("default_to = \"{}\"", other.target()));
    let parent = home.create("parent", &["--to", &dm.target()]);
    for policy in ["silent", "done_only"] {
        let script = format!("echo $TASKBELL_TASK_ID >{policy}; {UNTIL_GO}; {FAIL}");
        let wrapper = home.start(&["--parent", &parent], &script);
        home.ok(&["tasks", "notify", &home.line_in(policy), policy]);
        let nothing = Rlimit {
            current: Some(0),
            maximum: None,
        };
        prlimit(Some(Pid::from_child(&wrapper)), Resource::Fsize, nothing).unwrap();
        home.go();
        assert_eq!(wrapper.wait_with_output().unwrap().status.code(), Some(3));
        std::fs::remove_file(home.path("go")).unwrap();
    }
    assert_eq!(server.message_count(), 1);
    assert!(server.messages(&dm)[0].text.contains(CAVEAT));
}

#[test]
fn a_parents_chat_is_told_and_the_default_never_takes_its_place() {
    let server = Server::start(Platform::Telegram);
    let (dm, other) = (server.dm(0), server.dm(1));
    let home = Home::on(&server, &format!("default_to = \"{}\"", other.target()));
    let parent = home.create("parent", &["--runtime", "cron", "--to", &dm.target()]);
    for (parent, via) in [
        (&*parent, "direct"),
        (&parent, "session"),
        ("unknown", "direct"),
    ] {
        let flags = ["--parent", parent, "--via", via, "--notify", "done_only"];
        assert_eq!(run_within(0, &home, &flags, FAIL).code, Some(3));
    }
    assert_eq!((server.messages(&dm).len(), server.message_count()), (2, 2));
}

#[test]
fn the_accounts_detail_and_the_jobs_policy_hold() {
    let server = Server::start(Platform::Telegram);
    let dm = server.dm(0);
    let account = crate::support::account(&server, "default", 0);
    let home = Home::new(&format!(
        "default_to = \"{}\"\n{account}detail = \"status\"",
        dm.target()
    ));
    let job = ["--runtime", "cron", "--job", "backup"];
    run_within(0, &home, &job, "true");
    run_within(0, &home, &["--notify", "silent"], FAIL);
    assert_eq!(server.message_count(), 0);
    run_within(0, &home, &job, FAIL);
    let [notice] = &server.messages(&dm)[..] else {
        panic!("wanted one notice")
    };
    assert!(
        notice.text.contains(CAVEAT) && !notice.text.contains("the cause"),
        "{}",
        notice.text
    );
}

#[test]
fn a_file_that_does_not_fit_is_named_and_leaves_no_part_of_itself_behind() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    std::fs::write(home.path("large.bin"), vec![7; 9 << 20]).unwrap();
    std::fs::write(home.path("small.txt"), "fits").unwrap();
    let flags = [
        "--to",
        &dm.target(),
        "--attach",
        "large.bin",
        "--attach",
        "small.txt",
    ];
    let ran = run_within(6000, &home, &flags, "true");
    assert_eq!(ran.code, Some(0), "{ran:?}");
    let [notice] = &server.messages(&dm)[..] else {
        panic!("wanted one notice")
    };
    assert!(
        notice.text.contains("large.bin (no copy could be made"),
        "{notice:?}"
    );
    assert_eq!(notice.file.as_ref().unwrap().name, "small.txt");
    let large = home
        .program("find")
        .args(["state", "-size", "+2000k"])
        .output()
        .unwrap();
    assert_eq!(Ran::from(large).stdout, "");
    assert_eq!(
        std::fs::read_dir(home.path("state/tasks/receipts"))
            .unwrap()
            .count(),
        0
    );
}
