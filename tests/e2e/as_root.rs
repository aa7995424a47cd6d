//! Root with a user's `HOME`, as under `sudo -E`. When the tests are not run as root, one user plays both parts.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::{Gid, Uid};
use taskbell_loopback::{Platform, Server};

use crate::support::{Daemon, Home, Ran};

const STATE: &str = "user/.local/state/taskbell";

/// The user's uid and gid.
fn user() -> (u32, u32) {
    if Uid::effective().is_root() {
        (4242, 4343)
    } else {
        (Uid::effective().as_raw(), Gid::effective().as_raw())
    }
}

fn give_to_user(path: PathBuf) {
    lchown(path, Some(user().0), Some(user().1)).unwrap();
}

fn chmod(path: PathBuf, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// A machine with the user's empty home in `user`.
fn machine() -> Home {
    let machine = Home::new("");
    chmod(machine.path(""), 0o755);
    fs::create_dir(machine.path("user")).unwrap();
    give_to_user(machine.path("user"));
    machine
}

fn sudo(machine: &Home, args: &[&str]) -> Command {
    let mut command = machine.command(args);
    command
        .env("HOME", machine.path("user"))
        .env_remove("TASKBELL_STATE_DIR")
        .env_remove("TASKBELL_CONFIG");
    command
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let ran = Ran::from(command.output().unwrap());
    assert!(ran.code == Some(0) && ran.stderr.is_empty(), "{ran:?}");
    ran.stdout
}

/// Asserts that everything under `path` is the user's, and returns the names there.
fn users_files(path: &Path) -> Vec<String> {
    let found = path.symlink_metadata().unwrap();
    assert_eq!((found.uid(), found.gid()), user(), "{}", path.display());
    let inner = fs::read_dir(path).into_iter().flatten();
    inner
        .flat_map(|entry| users_files(&entry.unwrap().path()))
        .chain([path.file_name().unwrap().to_string_lossy().into_owned()])
        .collect()
}

#[test]
fn every_command_leaves_the_home_to_its_user() {
    let (machine, server) = (machine(), Server::start(Platform::Telegram));
    let (url, chat) = (server.api_url().to_string(), server.dm(0).target());
    let init = ["init", "--to", &chat, "--api-url", &url];
    succeeds(sudo(&machine, &init).env("TELEGRAM_BOT_TOKEN", server.bot(0).token));
    for args in [
        &["run", "--", "echo", "first"][..],
        &["run", "--", "echo", "later"],
        &["send", "hello"],
        &["tasks", "maintenance", "--apply"],
        &["backup", "user/copy.sqlite"],
        &["backup", "roots-copy.sqlite"],
        &["status"],
    ] {
        succeeds(&mut sudo(&machine, args));
        users_files(&machine.path("user"));
    }
    assert_eq!(server.messages(&server.dm(0)).len(), 4);

    // This config is root's and private, and a daemon that is killed tidies nothing away.
    chmod(machine.path("config.toml"), 0o600);
    let daemon = Daemon::start(sudo(&machine, &["serve", "--config", "config.toml"]));
    drop(daemon);
    let files = users_files(&machine.path("user"));
    for name in [
        "config.toml",
        "runs.sqlite-wal",
        "runs.sqlite-shm",
        "daemon.lock",
        "api-token",
        "logs",
    ] {
        assert!(files.iter().any(|file| file == name), "{name}: {files:?}");
    }
}

#[test]
fn a_receipt_is_the_users_too() {
    let machine = machine();
    succeeds(&mut sudo(&machine, &["run", "--", "true"]));
    fs::write(
        machine.path(STATE).join("tasks/runs.sqlite"),
        "not a ledger, but long enough",
    )
    .unwrap();
    assert!(
        sudo(&machine, &["run", "--", "true"])
            .output()
            .unwrap()
            .status
            .success()
    );
    let files = users_files(&machine.path("user"));
    assert!(
        files.iter().any(|file| file.ends_with(".json")),
        "{files:?}"
    );
}

#[test]
fn the_job_has_the_rights_that_it_would_have_alone() {
    let machine = machine();
    let script = "#!/bin/sh\nid; touch private/made; stat -c %u:%g private/made; rm private/made; grep ^Cap /proc/self/status";
    fs::create_dir(machine.path("private")).unwrap();
    fs::write(machine.path("private/job"), script).unwrap();
    chmod(machine.path("private"), 0o700);
    chmod(machine.path("private/job"), 0o700);
    let alone = succeeds(
        Command::new("sh")
            .arg("private/job")
            .current_dir(machine.path("")),
    );
    assert_eq!(
        succeeds(&mut sudo(&machine, &["run", "--", "private/job"])),
        alone
    );
}

#[test]
fn a_home_inside_a_folder_of_roots_works_too() {
    let machine = machine();
    chmod(machine.path(""), 0o700);
    succeeds(&mut sudo(&machine, &["run", "--", "echo", "hello"]));
    assert!(users_files(&machine.path("user")).contains(&"runs.sqlite".into()));
}

#[test]
fn a_symlink_leads_nowhere_that_the_user_cannot_write() {
    for link in [
        "user/.local".to_owned(),
        STATE.to_owned(),
        format!("{STATE}/tasks"),
        format!("{STATE}/tasks/logs"),
    ] {
        let machine = machine();
        let (link, protected) = (machine.path(link), machine.path("protected"));
        fs::create_dir(&protected).unwrap();
        chmod(protected.clone(), 0o555);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(&protected, &link).unwrap();
        let in_home = link
            .ancestors()
            .take_while(|path| *path != machine.path("user"));
        in_home.for_each(|path| give_to_user(path.into()));

        let ran = Ran::from(
            sudo(&machine, &["run", "--", "echo", "ran"])
                .output()
                .unwrap(),
        );
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(0), "ran\n"));
        assert_eq!(
            fs::read_dir(&protected).unwrap().count(),
            0,
            "{}",
            link.display()
        );
    }
}
