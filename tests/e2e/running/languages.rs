//! taskbell's sentences reach a chat in its language by every way that a result can take, and the work's stay its own.

use taskbell_loopback::{Platform, Server};

use super::acp::coder;
use super::acp_sessions::Hosting;
use crate::api::worker_of;
use crate::support::{Home, account};

const NOT_FOUND: &str = "nie można uruchomić";

pub(super) fn polish(server: &Server, config: &str) -> Home {
    Home::new(&format!(
        "{config}\n{}language = 'pl'\n",
        account(server, "default", 0)
    ))
}

#[tokio::test]
async fn what_a_job_prints_is_not_taken_for_ours() {
    let server = Server::start(Platform::Telegram);
    let home = polish(&server, "");
    let repeated = "write it as: ".repeat(4000);
    for (chat, words) in [(0, "cannot run migrations: locked"), (1, &repeated)] {
        let dm = server.dm(chat);
        home.ok(&["send", "--to", &dm.target(), "--status", "failed", words]);
        server.wait_for_text(&dm, &words[..25]).await;
    }
}

#[tokio::test]
async fn ours_are_translated_after_a_receipt_or_the_way_to_a_remote_ledger() {
    let server = Server::start(Platform::Telegram);
    let home = polish(&server, "");
    let run =
        |home: &Home, chat| home.run(&["run", "--to", &server.dm(chat).target(), "--", "nowhere"]);
    home.create("earlier", &[]);
    let lock = home.open_ledger();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(run(&home, 0).stderr.contains("kept in a receipt"));
    drop(lock);
    home.sweep();
    let _daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    run(&worker, 1);
    for chat in [0, 1] {
        let notice = server.wait_for_text(&server.dm(chat), NOT_FOUND).await;
        assert!(!notice.text.contains("not found"), "{}", notice.text);
    }
    assert_eq!(
        home.newest_task()["error"],
        "cannot run \"nowhere\": command not found"
    );
}

#[tokio::test]
async fn what_we_say_of_an_agent_is_translated() {
    let server = Server::start(Platform::Telegram);
    let Hosting(home) = &Hosting(polish(&server, &coder("modes", "")));
    for (chat, prompt) in [(0, "edit"), (1, "insist")] {
        let dm = server.dm(chat);
        home.run(&[
            "acp",
            "--persistent",
            "--agent",
            "coder",
            "--to",
            &dm.target(),
            prompt,
        ]);
        let notice = server.wait_for_text(&dm, ": Edit").await;
        assert!(!notice.text.contains("refused"), "{}", notice.text);
        assert!(home.newest_task().to_string().contains("refused"));
    }
}

#[tokio::test]
async fn a_request_for_permission_is_put_and_answered_in_the_chats_words() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (
        polish(&server, &coder("modes", ", permissions = 'ask'")),
        server.dm(0),
    );
    let _daemon = home.serve();
    let id = home.ok(&[
        "acp",
        "--detach",
        "--agent",
        "coder",
        "--to",
        &dm.target(),
        "edit",
    ]);
    let question = server.wait_for_text(&dm, "Agent prosi").await;
    assert_eq!(home.show(&id)["waitingOn"]["options"][0], "Allow");
    server.act(question.press("Zezwól"));
    server.wait_for_text(&dm, "Chose once").await;
}
