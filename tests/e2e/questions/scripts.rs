//! What a script sees of `confirm` and `ask` when no answer comes.

use taskbell_loopback::{Fault, Platform, Server};

use super::{Asker, Team, id_of};
use crate::support::{Home, account};

#[tokio::test]
async fn silence_is_124_and_a_press_after_it_is_told() {
    let team = Team::on_telegram().await;
    let dm = team.server.dm(0);
    let (asker, question) = team.ask(&dm, &["confirm", "--wait", "5s", "Deploy?"]).await;
    asker.exit().assert_refused(124, "nobody answered");
    team.is_closed(&question, "Expired").await;
    team.is_told(&dm, question.press("Yes"), "Expired").await;
    assert_eq!(
        team.home.json(&["tasks", "list"])["tasks"][0]["status"],
        "timed_out"
    );
}

#[tokio::test]
async fn a_cancel_while_waiting_is_125() {
    let team = Team::on_telegram().await;
    let (asker, question) = team.ask(&team.server.dm(0), &["ask", "Which tag?"]).await;
    let task = team.home.json(&["tasks", "list"])["tasks"][0]["taskId"].clone();
    team.home.ok(&["tasks", "cancel", task.as_str().unwrap()]);
    asker.exit().assert_refused(125, "its task ended");
    team.is_closed(&question, "its task ended").await;
    team.is_told(&question.chat, question.reply("v2"), "Too late")
        .await;
}

#[tokio::test]
async fn a_question_that_nobody_could_answer_is_125_without_its_wait() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(
        &server,
        &(account(&server, "mute", 1) + "receive = false\n"),
    );
    let confirm = |flags: &[&str]| home.run(&[&["confirm", "Deploy?"], flags].concat());
    let to = server.dm(0).target();
    confirm(&["--to", &to]).assert_refused(125, "no daemon");
    let _daemon = home.serve();
    confirm(&[]).assert_refused(125, "has no chat");
    confirm(&["--to", &to, "--account", "mute"]).assert_refused(125, "only sends");
    confirm(&["--to", &to, "--account", "unknown"])
        .assert_refused(125, "no account telegram.unknown");
    server.inject(Fault::ChatNotFound.always());
    confirm(&["--to", &to]).assert_refused(125, "could not be delivered");
    assert_eq!(home.json(&["status"])["tasks"]["active"], 0);
}

#[test]
fn no_failure_passes_for_a_no() {
    Home::new("not a config")
        .run(&["confirm", "Deploy?"])
        .assert_refused(125, "config");
    let home = Home::new("");
    home.run(&["confirm", " "]).assert_refused(2, "empty");
    assert!(!home.ledger_file().exists());
}

#[tokio::test]
async fn a_terminal_answers_but_not_from_inside_the_task() {
    let team = Team::on_telegram().await;
    let dm = team.server.dm(0);
    let script = r#""$0" confirm Deploy? & until [ -e asked ]; do sleep 0.1; done
                    "$0" tasks answer "$TASKBELL_TASK_ID" yes 2>refusal; wait $!"#;
    let run = [
        "run",
        "--notify",
        "silent",
        "--to",
        &dm.target(),
        "--",
        "sh",
        "-c",
        script,
    ];
    let job = Asker::start(
        &team.home,
        &[&run[..], &[env!("CARGO_BIN_EXE_taskbell")]].concat(),
    );
    let question = team.server.wait_for_text(&dm, "Deploy?").await;
    std::fs::write(team.home.path("asked"), "").unwrap();
    crate::support::eventually("the refusal", || {
        team.home
            .read("refusal")
            .contains("its own question")
            .then_some(())
    });
    team.home
        .ok(&["tasks", "answer", &id_of(&question)[..8], "no"]);
    assert_eq!(job.exit().code, Some(1));
    team.is_closed(&question, "outside the chat: No").await;
}
