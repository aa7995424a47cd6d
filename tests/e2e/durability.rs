//! The ledger's file under damage, a full disk, contention and time.

use std::os::unix::fs::FileExt;
use std::process::Command;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use taskbell_loopback::{Platform, Server};

use crate::support::{Api, Daemon, Home, Ran, eventually};

#[test]
fn a_damaged_page_is_a_clear_error_and_the_backup_restores_the_ledger() {
    let home = Home::new("");
    let id = home.create("precious", &[]);
    home.ok(&["backup", "copy.sqlite"]);
    let root_of_tasks = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'task_runs'";
    let offset: u32 = rusqlite::Connection::open(home.ledger_file())
        .unwrap()
        .query_row(root_of_tasks, [], |row| row.get(0))
        .unwrap();
    for offset in [offset.into(), 0] {
        std::fs::File::options()
            .write(true)
            .open(home.ledger_file())
            .unwrap()
            .write_all_at(&[0xAB; 4096], offset)
            .unwrap();
        let damaged = std::fs::read(home.ledger_file()).unwrap();
        let commands: [&[&str]; 6] = [
            &["tasks", "list"],
            &["tasks", "show", &id],
            &["tasks", "audit"],
            &["status"],
            &["tasks", "create", "--task", "a"],
            &["backup", "bad.sqlite"],
        ];
        for command in commands {
            home.run(command).assert_refused(1, "the ledger is damaged");
        }
        let json = home.run(&["tasks", "list", "--json"]);
        assert!(
            json.code == Some(1)
                && serde_json::from_str::<serde_json::Value>(&json.stdout).is_err(),
            "{json:?}"
        );
        assert!(
            std::fs::read(home.ledger_file()).unwrap() == damaged
                && !home.path("bad.sqlite").exists()
        );
    }
    std::fs::rename(home.path("state/tasks"), home.path("state/damaged")).unwrap();
    std::fs::create_dir(home.path("state/tasks")).unwrap();
    std::fs::copy(home.path("copy.sqlite"), home.ledger_file()).unwrap();
    home.succeed(&id, "recovered");
    assert_eq!(home.show(&id)["task"], "precious");
}

#[tokio::test]
async fn while_writes_fail_the_caller_is_told_and_nothing_is_announced_and_then_it_works_again() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let id = home.create("job", &["--to", &dm.target()]);
    // With its signal ignored, a limit on file size fails writes as a full disk does.
    let (serve, mut shell) = (home.command(&[]), Command::new("sh"));
    shell.env_clear().envs(
        serve
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    shell
        .args(["-c", "trap '' XFSZ; exec \"$0\" serve"])
        .arg(serve.get_program());
    let daemon = Daemon::start(shell);
    let limit_files_to = |current| {
        prlimit(
            Pid::from_raw(daemon.pid().as_raw()),
            Resource::Fsize,
            Rlimit {
                current,
                maximum: None,
            },
        )
        .unwrap();
    };
    let api = Api::of(&home);
    let finish = || {
        let mut finish = home.command(&["tasks", "finish", &id, "--status", "succeeded"]);
        finish
            .env("TASKBELL_URL", &api.url)
            .env("TASKBELL_API_TOKEN", &api.token);
        Ran::from(finish.output().unwrap())
    };
    limit_files_to(Some(0));
    finish().assert_refused(1, "disk");
    assert_eq!(
        (&home.show(&id)["status"], server.message_count()),
        (&"running".into(), 0)
    );
    limit_files_to(None);
    assert_eq!(finish().code, Some(0));
    home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(server.message_count(), 1);
}

#[test]
fn thirty_two_writers_beside_the_daemon_never_find_the_ledger_locked_and_a_backup_is_whole() {
    let home = Home::new("");
    let _daemon = home.serve();
    std::thread::scope(|threads| {
        for _ in 0..32 {
            threads.spawn(|| (0..4).for_each(|_| home.succeed(&home.create("a", &[]), "ok")));
        }
        eventually("some writes", || {
            (home.json(&["status"])["tasks"]["total"] != 0).then_some(())
        });
        home.ok(&["backup", "copy.sqlite"]);
    });
    assert_eq!(
        home.json(&["status"])["tasks"]["byStatus"]["succeeded"],
        128
    );
    let is_whole =
        "SELECT integrity_check = 'ok' AND (SELECT count(*) FROM task_runs) = (SELECT sum(tasks) FROM task_counts)
                    FROM pragma_integrity_check";
    let copy = rusqlite::Connection::open(home.path("copy.sqlite")).unwrap();
    assert!(
        copy.query_row(is_whole, [], |row| row.get::<_, bool>(0))
            .unwrap()
    );
    home.run(&["backup", "copy.sqlite"])
        .assert_refused(1, "name a new file");
}

#[test]
fn many_first_users_make_one_ledger() {
    let home = Home::new("");
    std::thread::scope(|threads| {
        (0..16).for_each(|_| drop(threads.spawn(|| home.create("a", &[]))))
    });
    assert_eq!(home.json(&["status"])["tasks"]["total"], 16);
}
