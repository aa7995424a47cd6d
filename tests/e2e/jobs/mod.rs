//! Jobs that should run, through the real binary.

mod declaring;
mod pings;
mod watchdog;

use reqwest::Method;
use serde_json::json;
use taskbell_loopback::{Chat, Platform, Server};

use crate::support::{Answer, Api, Home, eventually, on_every_platform};

on_every_platform!(a_late_job_is_paused_from_its_notice_and_seen_only_in_its_own_chat);

/// A home whose `default_to` is a DM, with any other `config`.
fn reporting(config: &str) -> (Server, Home, Chat) {
    let server = Server::start(Platform::Telegram);
    let dm = server.dm(0);
    let home = Home::on(
        &server,
        &format!("default_to = \"{}\"\n{config}", dm.target()),
    );
    (server, home, dm)
}

async fn a_late_job_is_paused_from_its_notice_and_seen_only_in_its_own_chat(server: Server) {
    let (group, dm) = (server.group(0), server.dm(0));
    let job = format!(
        "[jobs.backup]\nexpect = \"1s\"\ngrace = \"1s\"\nto = \"{}\"\n",
        group.target()
    );
    let home = Home::on(&server, &job);
    let _daemon = home.serve();
    let late = server.wait_for_text(&group, "backup is late").await;

    server.act(dm.command("jobs"));
    server.wait_for_text(&dm, "No job reports here").await;
    server.act(dm.command("pause backup"));
    server.wait_for_text(&dm, "no job \"backup\"").await;
    server.act(late.press("Pause").by(&server.user(1)));
    server.wait_for_text(&group, "not allowed").await;
    assert_eq!(home.json(&["jobs", "show", "backup"])["state"], "late");

    server.act(late.press("Pause"));
    server.wait_for_text(&group, "backup is paused").await;
    server.act(group.command("jobs"));
    server.act(
        server
            .wait_for_text(&group, "Jobs: 1")
            .await
            .press("Resume backup"),
    );
    server.wait_for_text(&group, "watched again").await;
}

#[test]
fn with_no_daemon_one_crontab_line_and_maintenance_find_a_late_job() {
    let (server, home, dm) = reporting("");
    let mut run = home.command(&[
        "run", "--job", "backup", "--expect", "1s", "--grace", "1ms", "--", "true",
    ]);
    assert!(run.env("TZ", "Asia/Tokyo").status().unwrap().success());
    assert_eq!(home.show("backup")["notifyPolicy"], "failures_only");
    let late = eventually("the job to be late", || {
        home.ok(&["tasks", "maintenance", "--apply"]);
        server
            .messages(&dm)
            .into_iter()
            .map(|it| it.text)
            .find(|text| text.contains("is late"))
    });
    assert!(late.contains("every 1s (Asia/Tokyo)"), "{late}");
    assert!(home.ok(&["status"]).contains("Jobs: 1 late") && home.ok(&["jobs"]).contains("late"));
    let audit = home.run(&["tasks", "audit", "--check"]);
    assert!(
        audit.code == Some(1) && audit.stdout.contains("error late: job backup"),
        "{audit:?}"
    );

    home.ok(&["jobs", "forget", "backup"]);
    assert_eq!(home.json(&["jobs"]), json!({ "jobs": [] }));
}

#[test]
fn a_bad_schedule_is_refused_but_does_not_stop_a_run() {
    let home = Home::new("");
    home.run(&["jobs", "expect", "backup", "0 0 30 2 *"])
        .assert_refused(2, "never fires");
    home.run(&["jobs", "expect", "backup", "1d", "--timezone", "Warsaw"])
        .assert_refused(2, "not a time zone");
    let ran = home.run(&[
        "run",
        "--job",
        "backup",
        "--expect",
        "61 * * * *",
        "--",
        "echo",
        "ran",
    ]);
    assert!(
        ran.code == Some(0) && ran.stdout == "ran\n" && ran.stderr.contains("minute takes 0 to 59"),
        "{ran:?}"
    );
    home.configure("\n[jobs.backup]\nexpect = \"daily\"\n");
    home.run(&["jobs"])
        .assert_refused(1, "line 2: in [jobs.backup], \"daily\" is not a schedule");
}

#[tokio::test]
async fn a_program_and_another_machine_declare_pause_and_forget() {
    let (_server, home, _) = reporting("[jobs.fixed]\nexpect = \"1d\"\n");
    let _daemon = home.serve();
    let api = Api::of(&home);
    let put = |name: &str, body| {
        Answer::to(
            api.request(Method::PUT, &format!("/v1/jobs/{name}"))
                .json(&body),
        )
    };
    let job = put(
        "nightly%20build",
        json!({ "expect": "0 3 * * *", "timezone": "UTC" }),
    )
    .await
    .ok();
    assert!(job["state"] == "new" && job["nextDue"].as_i64().unwrap() % 86_400_000 == 10_800_000);
    put("bad", json!({ "expect": "* *" }))
        .await
        .problem(400, "invalid", "5 fields");
    put("bad", json!({ "to": "irc:room:x" }))
        .await
        .problem(400, "invalid", "not a target");

    let worker = Home::new(&format!(
        "[remote]\nurl = \"{}\"\ntoken = \"{}\"\n",
        api.url, api.token
    ));
    worker.ok(&["run", "--job", "sync", "--expect", "1h", "--", "true"]);
    assert_eq!(
        api.get("/v1/jobs/sync").await.ok()["expectation"],
        json!({ "expect": "1h", "timezone": "UTC" })
    );
    assert!(
        worker
            .ok(&["jobs", "pause", "nightly build", "--for", "2h"])
            .contains("paused until")
    );
    assert_eq!(
        worker.json(&["jobs", "resume", "nightly build"])["state"],
        "new"
    );
    worker.ok(&["jobs", "forget", "nightly build"]);
    worker
        .run(&["jobs", "forget", "fixed"])
        .assert_refused(1, "in the config");
    assert_eq!(worker.json(&["jobs"])["jobs"].as_array().unwrap().len(), 2);
}
