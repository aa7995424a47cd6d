//! A command behaves under `run` as it does without.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::getsid;
use taskbell_loopback::{Platform, Server};

use super::{TASKBELL, UNTIL_GO, is_running, pid_of, wait_for_exit};
use crate::support::{Home, Ran, eventually};

#[test]
fn every_byte_passes_through_on_its_own_stream() {
    let home = Home::new("");
    let bytes: Vec<u8> = (0..=255).collect();
    let mut command = home.script(&[], "tee copy; cat copy copy >&2; exit 3");
    let mut wrapper = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wrapper.stdin.take().unwrap().write_all(&bytes).unwrap();
    let output = wrapper.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout, output.stderr),
        (Some(3), &bytes, bytes.repeat(2))
    );
    let task = home.newest_task();
    assert!(
        task["status"] == "failed" && task["exitCode"] == 3 && task["program"] == "sh",
        "{task}"
    );
    assert!(task["host"].is_string());
}

#[test]
fn streams_that_share_a_file_keep_their_order() {
    let home = Home::new("");
    let file = File::create(home.path("both")).unwrap();
    let mut command = home.script(&[], "for n in $(seq 200); do echo $n; echo $n >&2; done");
    assert!(
        command
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        home.read("both"),
        (1..=200).map(|n| format!("{n}\n{n}\n")).collect::<String>()
    );
}

#[test]
fn a_missing_or_unrunnable_command_exits_as_in_a_shell() {
    let home = Home::new("");
    home.run(&["run", "--", "no-such-program --password hunter2"])
        .assert_refused(127, "not found");
    assert_eq!(home.newest_task()["program"], "no-such-program");
    home.run(&["run", "--", "./config.toml"])
        .assert_refused(126, "Permission denied");
    assert_eq!(home.newest_task()["exitCode"], 126);
}

#[test]
fn a_command_that_needs_a_shell_is_told_what_to_type_and_that_works() {
    let home = Home::new("");
    let mistakes: [(&[&str], &str, &str); 5] = [
        (&["echo 'private' && echo hi"], "one word", "echo"),
        (&["echo private", "it's"], "one word", "echo"),
        (
            &["FOO=private", "printenv", "FOO"],
            "a variable",
            "printenv",
        ),
        (&["FOO='a private' printenv FOO"], "one word", "printenv"),
        (
            &["cd", "/", "&&", "echo", "private"],
            "part of a shell",
            "cd",
        ),
    ];
    for (words, cause, program) in mistakes {
        let ran = home.run(&[&["run", "--"], words].concat());
        ran.assert_refused(127, cause);
        let task = home.newest_task();
        let error = task["error"].as_str().unwrap();
        assert!(
            task["program"] == program && error.contains(cause) && !error.contains("private"),
            "{task}"
        );
        let remedy = ran.stderr.split_once("type: taskbell").unwrap().1;
        let retyped = home
            .program("sh")
            .args(["-c", &format!("{TASKBELL}{remedy}")])
            .output();
        let retyped = Ran::from(retyped.unwrap());
        assert!(
            retyped.code == Some(0) && retyped.stdout.contains("private"),
            "{remedy}: {retyped:?}"
        );
    }
}

#[test]
fn a_script_with_windows_line_endings_is_not_called_missing() {
    let home = Home::new("");
    let script = format!(r"printf '#!/bin/sh\r\n' >job; chmod +x job; {TASKBELL} run ./job");
    Ran::from(home.program("sh").args(["-c", &script]).output().unwrap())
        .assert_refused(127, "line endings");
}

#[test]
fn bad_usage_runs_and_records_nothing() {
    let home = Home::new("");
    let long = "x".repeat(2000);
    for (flags, code, cause) in [
        (["--to", "nowhere"], 2, "\"nowhere\" is not a target"),
        (["--parent", "abc"], 1, "no task matches"),
        (["--label", &long], 1, "limit"),
    ] {
        for detach in [&[][..], &["--detach"]] {
            let ran = Ran::from(
                home.script(&[&flags, detach].concat(), "touch ran")
                    .output()
                    .unwrap(),
            );
            ran.assert_refused(code, cause);
        }
    }
    assert!(!home.path("ran").exists() && home.all_tasks().is_empty());
}

#[test]
fn a_signal_reaches_the_command() {
    let home = Home::new("");
    for signal in [Signal::SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2] {
        let mut wrapper = home.start(
            &[],
            &format!(
                "trap 'exit 7' {}; echo >{signal}; {UNTIL_GO}",
                signal as i32
            ),
        );
        home.line_in(signal.as_str());
        kill(pid_of(&wrapper), signal).unwrap();
        assert_eq!(wrapper.wait().unwrap().code(), Some(7));
    }
}

#[test]
fn death_by_a_signal_is_passed_on_and_named() {
    let home = Home::new("");
    assert_eq!(
        home.script(&[], "kill -9 $$").status().unwrap().signal(),
        Some(9)
    );
    let task = home.newest_task();
    assert!(
        task["status"] == "failed" && task["error"].as_str().unwrap().contains("SIGKILL"),
        "{task}"
    );
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let home = Home::new("");
    let script =
        format!("trap '' HUP; exec {TASKBELL} run -- sh -c 'kill -HUP $$ $PPID; echo survived'");
    assert_eq!(home.ok(&["run", "--", "sh", "-c", &script]), "survived");
}

#[test]
fn a_timeout_stops_the_tree_and_exits_124() {
    let home = Home::new("");
    let status = home
        .script(&["--timeout", "2s"], "sleep 300 & echo $! >pid; wait")
        .status()
        .unwrap();
    assert_eq!(status.code(), Some(124));
    assert_eq!(home.newest_task()["status"], "timed_out");
    assert!(!is_running(home.pid_in("pid")));
}

#[test]
fn a_timeout_does_not_wait_for_a_reader_that_is_stuck() {
    let home = Home::new("");
    let mut wrapper = home.start(&["--timeout", "1s"], "exec yes");
    assert_eq!(
        eventually("the wrapper to exit", || wrapper.try_wait().unwrap()).code(),
        Some(124)
    );
}

#[test]
fn a_closed_stdout_is_a_broken_pipe_for_the_command() {
    let home = Home::new("");
    let mut wrapper = home.start(&[], "exec yes");
    wrapper
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    let output = wrapper.wait_with_output().unwrap();
    assert_eq!(
        (output.status.signal(), output.stderr),
        (Some(Signal::SIGPIPE as i32), Vec::new())
    );
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let home = Home::new("");
    let full = File::options().write(true).open("/dev/full").unwrap();
    Ran::from(home.script(&[], "echo dump").stdout(full).output().unwrap())
        .assert_refused(1, "could not be written");
    assert_eq!(home.newest_task()["status"], "failed");
}

#[test]
fn what_the_command_leaves_running_neither_holds_it_up_nor_dies() {
    let home = Home::new("");
    let script = format!("({UNTIL_GO}; echo late; echo alive >after) & echo early");
    let mut wrapper = home.start(&[], &script);
    assert!(wrapper.wait().unwrap().success());
    home.go();
    assert_eq!(wrapper.wait_with_output().unwrap().stdout, b"early\nlate\n");
    assert_eq!(home.line_in("after"), "alive");
}

#[test]
fn an_overlong_command_line_is_cut() {
    let home = Home::new("");
    let word = "ż".repeat(50_000);
    assert_eq!(
        home.ok(&[
            "run", "--", "sh", "-c", "echo $#", "sh", &word, &word, &word, &word
        ]),
        "4"
    );
    assert!(home.newest_task()["task"].as_str().unwrap().ends_with("ż…"));
}

#[test]
fn the_last_line_is_the_progress_and_then_the_summary() {
    let home = Home::new("");
    let id = home.detach(
        &[],
        &format!(r"printf 'start\n10%%\r\033[1m50%%'; {UNTIL_GO}; printf '\rall done\n\n'"),
    );
    home.wait_until(&id, "progressSummary", "50%");
    home.go();
    let task = home.wait_until(&id, "status", "succeeded");
    assert_eq!(task["terminalSummary"], "all done");
    assert_eq!(
        task["logTail"].as_str().unwrap().trim_end(),
        "start\nall done"
    );
}

#[test]
fn a_detached_job_has_a_session_of_its_own_and_no_input() {
    let home = Home::new("");
    let id = home.detach(&[], &format!("cat; echo $PPID >wrapper; {UNTIL_GO}"));
    assert_eq!(home.show(&id)["status"], "running");
    let wrapper = home.pid_in("wrapper");
    assert_eq!(getsid(Some(wrapper)), Ok(wrapper));
    home.go();
    wait_for_exit(wrapper);
    assert_eq!(home.show(&id)["status"], "succeeded");
}

#[test]
fn nested_commands_are_descendants_in_the_ledger_that_the_flags_named() {
    let home = Home::new("");
    let script = format!("cd /; echo $TASKBELL_CONFIG; {TASKBELL} run -- true");
    let mut command = home.script(
        &["--state-dir", "state", "--config", "config.toml"],
        &script,
    );
    let ran = Ran::from(
        command
            .env_remove("TASKBELL_STATE_DIR")
            .env_remove("TASKBELL_CONFIG")
            .output()
            .unwrap(),
    );
    assert_eq!(
        std::fs::read_to_string(ran.stdout.trim()).unwrap(),
        home.read("config.toml")
    );
    let tasks = home.all_tasks();
    assert_eq!(tasks[0]["parentTaskId"], tasks[1]["taskId"]);
}

#[test]
fn a_task_id_from_another_ledger_is_no_parent() {
    let home = Home::new("");
    assert!(
        home.script(&[], "true")
            .env("TASKBELL_TASK_ID", "elsewhere")
            .status()
            .unwrap()
            .success()
    );
    assert!(home.newest_task()["parentTaskId"].is_null());
}

#[test]
fn a_cron_job_in_a_bare_environment_reports_its_failure_without_its_arguments() {
    let server = Server::start(Platform::Telegram);
    let dm = server.dm(0);
    let home = Home::on(&server, &format!("default_to = \"{}\"", dm.target()));
    std::fs::create_dir_all(home.path(".config/taskbell")).unwrap();
    std::fs::copy(
        home.path("config.toml"),
        home.path(".config/taskbell/config.toml"),
    )
    .unwrap();
    let token = server.bot(0).token;
    for (script, code) in [
        ("true".to_owned(), 0),
        (
            format!("echo no access for {token}; exit 4 # private-argument"),
            4,
        ),
    ] {
        let mut command = home.script(&["--runtime", "cron", "--job", "backup"], &script);
        let output = command
            .env_clear()
            .env("HOME", home.path(""))
            .env("PATH", "/usr/bin:/bin")
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), output.stderr),
            (Some(code), Vec::new())
        );
    }
    let [notice] = &server.messages(&dm)[..] else {
        panic!("wanted one notice")
    };
    for part in ["backup", "exit 4", "no access for [redacted]"] {
        assert!(notice.text.contains(part), "{}", notice.text);
    }
    assert!(!notice.text.contains("private-argument"));
}
