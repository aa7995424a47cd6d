//! `/tasks run` and `/tasks ask`.

use taskbell_loopback::{Platform, Server};

use super::UNTIL_GO;
use super::acp::coder;
use super::acp_sessions::Hosting;
use crate::support::{Daemon, Home, account, on_every_platform};

on_every_platform!(
    a_job_outlives_the_daemon_and_ends_in_its_thread,
    an_agent_answers_where_it_was_asked,
    the_result_is_for_the_person_who_started_the_job
);

fn job(name: &str, script: &str) -> String {
    format!("[jobs.{name}]\ncommand = [\"sh\", \"-c\", {script:?}]\n")
}

async fn a_job_outlives_the_daemon_and_ends_in_its_thread(server: Server) {
    let home = Home::on(
        &server,
        &job(
            "backup",
            &format!("echo 1 of 4; {UNTIL_GO}; echo saved it all"),
        ),
    );
    let thread = server.thread(&server.group(0), 0);
    let daemon = home.serve();
    server.act(thread.command("run backup"));
    server.wait_for_text(&thread, "1 of 4").await;
    drop(daemon);
    let _daemon = home.serve();
    let id = home.newest_id();
    assert_eq!(home.show(&id)["status"], "running");
    home.go();
    server.wait_for_text(&thread, "saved it all").await;
    let task = home.wait_until(&id, "deliveryStatus", "delivered");
    assert!(
        task["sourceId"] == "backup" && task["via"] == "direct" && home.all_tasks().len() == 1,
        "{task}"
    );
}

async fn an_agent_answers_where_it_was_asked(server: Server) {
    let Hosting(home) = &Hosting(Home::on(&server, &coder("", ", persistent = true")));
    let thread = server.thread(&server.group(0), 0);
    let _daemon = home.serve();
    for turn in ["This is turn 1.", "This is turn 2."] {
        server.act(thread.command("ask coder --help $(touch ran)"));
        server.wait_for_text(&thread, turn).await;
    }
    assert!(home.read("heard").contains("--help $(touch ran)") && !home.path("ran").exists());
}

async fn the_result_is_for_the_person_who_started_the_job(server: Server) {
    let bot = account(&server, "default", 0) + "mention = \"always\"\n";
    let (home, group) = (
        Home::new(&(job("backup", "echo saved") + &bot)),
        server.group(0),
    );
    let _daemon = home.serve();
    let asked = server.act(group.command("run backup"));
    let result = server
        .wait_for(&group, |seen| !seen.mentioned().is_empty())
        .await;
    let user = server.user(0).id;
    assert!(
        result.text.contains("saved") && result.mentioned() == [user.as_str()],
        "{result:#?}"
    );
    // A slash command leaves no message to reply to.
    let message = asked.payload["message"]["message_id"]
        .as_u64()
        .map(|id| id.to_string());
    let event = asked.payload["event_id"].as_str().map(String::from);
    assert_eq!(result.replies_to, message.or(event));
    let listed = |user| home.json(&["tasks", "list", "--requester", user])["count"].clone();
    assert_eq!([listed(&user), listed("5")], [1, 0]);
}

#[tokio::test]
async fn the_stop_button_stops_the_job() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (
        Home::on(
            &server,
            &job("backup", "echo $$ >job; echo copying; exec sleep 300"),
        ),
        server.dm(0),
    );
    let _daemon = home.serve();
    server.act(dm.command("run Backup"));
    let card = server.wait_for_text(&dm, "copying").await;
    server.act(dm.command(&format!("logs {}", home.newest_id())));
    assert!(
        server
            .wait_for_text(&dm, "Output of backup")
            .await
            .text
            .contains("copying")
    );
    server.act(card.press("Stop"));
    server.wait_for_text(&dm, "stopped 1 process").await;
    assert!(!super::is_running(home.pid_in("job")));
}

#[tokio::test]
async fn a_user_is_offered_and_may_start_only_what_allows_them() {
    let server = Server::start(Platform::Telegram);
    let others = format!("allow = [\"{}\", \"*\"]\n", server.user(1).id);
    let config = [
        job("backup", "true"),
        job("deploy", "true"),
        others.clone(),
        coder("", ""),
        others,
    ]
    .concat();
    let (home, dm) = (Home::on(&server, &config), server.dm(0));
    let _daemon = home.serve();
    for (index, (command, answer)) in [
        ("run", "say which job: backup"),
        ("run deploy", "choose from: backup"),
        ("run $(id)", "choose from: backup"),
        ("ask coder hello", "no agent that you may start here"),
    ]
    .into_iter()
    .enumerate()
    {
        server.act(dm.command(command));
        let text = server.wait_for_message(&dm, index).await.text;
        assert!(text.ends_with(answer), "{text}");
    }
    assert!(home.all_tasks().is_empty());
}

#[tokio::test]
async fn work_gets_neither_the_daemons_tokens_nor_its_task_but_reports_with_the_daemon_down() {
    let server = Server::start(Platform::Telegram);
    let (token, dm) = (server.bot(0).token, server.dm(0));
    let bot = account(&server, "second", 0)
        .replace(&format!("token = \"{token}\""), "token_env = \"MY_BOT\"");
    let home = Home::new(
        &[
            job("backup", &format!("env >of-job; {UNTIL_GO}; echo saved")),
            coder("", ""),
            bot,
        ]
        .concat(),
    );
    let mut serve = home.command(&["serve"]);
    serve
        .env("MY_BOT", &token)
        .env("KEPT", "yes")
        .env("TASKBELL_TASK_ID", home.create("the daemon's own", &[]));
    let daemon = Daemon::start(serve);
    server.act(dm.command("ask coder hello"));
    server.wait_for_text(&dm, "This is turn 1.").await;
    server.act(dm.command("run backup"));
    server.wait_for_text(&dm, "backup").await;
    daemon.stop();
    home.go();
    server.wait_for_text(&dm, "saved").await;
    for environment in [home.read("of-job"), home.read("environment")] {
        assert!(
            environment.contains("KEPT=yes") && !environment.contains(&token),
            "{environment}"
        );
    }
    assert!(
        home.all_tasks()
            .iter()
            .all(|task| task["parentTaskId"].is_null())
    );
    assert_eq!(home.newest_task()["route"]["accountId"], "second");
}
