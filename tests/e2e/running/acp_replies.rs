//! A reply to an agent's result is the next prompt in its session.

use taskbell_loopback::{Chat, Platform, Seen, Server};

use super::acp::coder;
use super::acp_sessions::Hosting;
use crate::support::{Home, account, on_every_platform};

on_every_platform!(a_one_shot_session_is_loaded_again_for_each_reply);

/// The result, and not the card, which can show the same words as progress.
async fn result(server: &Server, chat: &Chat, text: &str) -> Seen {
    server
        .wait_for(chat, |seen| {
            seen.text.contains(text) && seen.earlier.is_empty() && !seen.text.contains("running")
        })
        .await
}

async fn reply(server: &Server, result: &Seen, nth: usize, text: &str) {
    if !server.platform().has_sockets() {
        server.act(result.reply(text));
    } else {
        server.act(result.press("Reply"));
        server.act(server.wait_for_form(nth).await.submit(text));
    }
}

async fn a_one_shot_session_is_loaded_again_for_each_reply(server: Server) {
    let (home, dm) = (Home::on(&server, &coder("loads", "")), server.dm(0));
    let _daemon = home.serve();
    server.act(dm.command("ask coder hello"));
    reply(
        &server,
        &result(&server, &dm, "This is turn 1.").await,
        0,
        "--and $(then)?",
    )
    .await;
    reply(
        &server,
        &result(&server, &dm, "This is turn 2.").await,
        1,
        "more",
    )
    .await;
    result(&server, &dm, "This is turn 3.").await;
    let (heard, tasks) = (home.read("heard"), home.all_tasks());
    assert!(
        heard.matches("session/new").count() == 1 && heard.contains("--and $(then)?"),
        "{heard}"
    );
    assert!(
        tasks
            .iter()
            .all(|task| task["childSessionKey"] == tasks[0]["childSessionKey"])
    );
}

#[tokio::test]
async fn a_persistent_session_goes_on_without_being_loaded() {
    let server = Server::start(Platform::Telegram);
    let (Hosting(home), dm) = (&Hosting(Home::on(&server, &coder("", ""))), server.dm(0));
    let _daemon = home.serve();
    home.ok(&[
        "acp",
        "--persistent",
        "--agent",
        "coder",
        "--to",
        &dm.target(),
        "hello",
    ]);
    server.act(result(&server, &dm, "This is turn 1.").await.reply("more"));
    result(&server, &dm, "This is turn 2.").await;
}

#[test]
fn an_agent_that_cannot_load_its_session_is_not_asked_without_it() {
    let home = Home::new(&coder("", ""));
    home.ok(&["acp", "--agent", "coder", "hello"]);
    home.run(&["acp", "--continue", &home.newest_id(), "more"])
        .assert_refused(1, "cannot take its earlier session up");
    assert!(!home.read("heard").contains("more"));
    let other = home.create("no agent's", &[]);
    home.run(&["acp", "--continue", &other, "more"])
        .assert_refused(1, "no agent's session");
}

#[test]
fn a_session_that_is_at_work_takes_no_second_agent() {
    let home = Home::new(&coder("loads", ""));
    let id = home.ask_to("wait", &[]);
    home.run(&["acp", "--continue", &id, "more"])
        .assert_refused(1, "still at work");
    home.ok(&["tasks", "cancel", &id]);
    assert!(
        home.ok(&["acp", "--continue", &id, "more"])
            .ends_with("This is turn 2.")
    );
}

#[tokio::test]
async fn only_someone_who_may_ask_the_agent_can_go_on() {
    let server = Server::start(Platform::Telegram);
    let [owner, colleague, onlooker] = [0, 1, 2].map(|number| server.user(number));
    let bot = account(&server, "default", 0).replace(
        "allow = [",
        &format!("allow = [\"*\", \"{}\", ", colleague.id),
    );
    let home = Home::new(&format!(
        "{}allow = [\"{}\"]\n{bot}",
        coder("loads", ""),
        owner.id
    ));
    let (_daemon, group) = (home.serve(), server.group(0));
    server.act(group.command("ask coder hello"));
    let first = result(&server, &group, "This is turn 1.").await;
    for (user, refusal) in [
        (&colleague, "no agent that you may start"),
        (&onlooker, "only a moderator"),
    ] {
        server.act(first.reply("more").by(user));
        server.wait_for_text(&group, refusal).await;
    }
    server.act(
        server
            .dm(0)
            .command(&format!("continue {} more", home.newest_id())),
    );
    server.wait_for_text(&server.dm(0), "no task matches").await;
    assert_eq!(home.all_tasks().len(), 1);
}
