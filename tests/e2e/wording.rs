//! What people can do from a notice, who sees every chat, and the account's language.

use taskbell_loopback::{Platform, Server};

use crate::support::{Home, account, on_every_platform};

on_every_platform! {
    a_failed_job_can_be_read_and_run_again_from_its_notice,
    a_result_that_was_cut_can_be_read_to_its_end,
    cancelling_a_tree_from_its_chat_is_one_message_that_says_who,
    only_an_operator_in_a_dm_sees_and_names_every_chats_tasks,
}

/// A home whose account has these further keys.
fn home_with(server: &Server, keys: &str) -> Home {
    Home::new(&format!("{}\n{keys}\n", account(server, "default", 0)))
}

async fn a_failed_job_can_be_read_and_run_again_from_its_notice(server: Server) {
    let script =
        "[ -e tried ] && echo all saved || { touch tried; echo early words; seq 20; exit 3; }";
    let home = home_with(
        &server,
        &format!("[jobs.backup]\ncommand = ['sh', '-c', '{script}']"),
    );
    let (_daemon, dm) = (home.serve(), server.dm(0));
    server.act(dm.command("run backup"));
    let notice = server.wait_for_text(&dm, "\n20\n").await;
    assert!(!notice.text.contains("early words"), "{}", notice.text);
    server.act(notice.press("Logs"));
    server.wait_for_text(&dm, "early words").await;
    server.act(notice.press("Run again"));
    server.wait_for_text(&dm, "all saved").await;
}

async fn a_result_that_was_cut_can_be_read_to_its_end(server: Server) {
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    home.ok(&[
        "send",
        "--to",
        &dm.target(),
        &format!("{}the very end", "word ".repeat(500)),
    ]);
    server.act(
        server
            .wait_for_text(&dm, "Cut to fit")
            .await
            .press("Read all"),
    );
    server.act(server.wait_for_message(&dm, 1).await.press("More"));
    assert!(
        server
            .wait_for_text(&dm, "the very end")
            .await
            .buttons
            .is_empty()
    );
}

async fn cancelling_a_tree_from_its_chat_is_one_message_that_says_who(server: Server) {
    let (home, group) = (Home::on(&server, ""), server.group(0));
    let parent = home.create("survey", &["--to", &group.target()]);
    for part in ["north", "south"] {
        home.create(part, &["--parent", &parent, "--notify", "done_only"]);
    }
    let _daemon = home.serve();
    server.act(group.command(&format!("cancel {parent}")));
    let notice = server
        .wait_for_text(&group, "Also cancelled: north, south")
        .await;
    let who = home.show(&parent)["cancelledBy"].clone();
    // Where the platform gives no name, the record has their id, and the chat is spared it.
    let who = who.as_str().unwrap();
    let is_a_name = !server.user(0).id.contains(who);
    assert_eq!(
        notice.text.contains(&format!("cancelled by {who}")),
        is_a_name,
        "{}",
        notice.text
    );
    server.act(group.command("status"));
    server.wait_for_text(&group, "none active").await;
    let messages = server.messages(&group);
    assert_eq!(
        messages.iter().filter(|seen| !seen.private).count(),
        2,
        "{messages:#?}"
    );
}

async fn only_an_operator_in_a_dm_sees_and_names_every_chats_tasks(server: Server) {
    let (dm, group, other) = (server.dm(0), server.group(0), server.dm(1));
    let config = account(&server, "default", 0).replace("allow = [", "allow = [\"*\", ");
    let home = Home::new(&format!(
        "{config}\noperators = [\"{}\"]\n",
        server.user(0).id
    ));
    let id = home.create(
        "secret plan",
        &["--to", &server.group(1).target(), "--notify", "silent"],
    );
    let _daemon = home.serve();
    for outsider in [&group, &other] {
        server.act(outsider.command("all"));
        server
            .wait_for_text(outsider, "for this bot's operators")
            .await;
        server.act(outsider.command(&format!("show {id}")));
        server.wait_for_text(outsider, "no task matches").await;
    }
    server.act(dm.command("all"));
    let board = server.wait_for_text(&dm, "secret plan").await;
    assert!(
        board.text.contains(&server.group(1).target()),
        "{}",
        board.text
    );
    server.act(board.press("Stop secret plan"));
    home.wait_until(&id, "status", "cancelled");
}

#[tokio::test]
async fn an_account_speaks_its_language_and_its_own_words() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (
        home_with(&server, "language = 'pl'\nwords_file = 'own.ftl'"),
        server.dm(0),
    );
    let as_notepad_saves_it = "\u{feff}standing-with-exit = { $standing }, wyjście { $code }\r\n";
    std::fs::write(home.path("own.ftl"), as_notepad_saves_it).unwrap();
    let _daemon = home.serve();
    home.run(&["run", "--to", &dm.target(), "--", "sh", "-c", "exit 3"]);
    assert!(
        server
            .wait_for_text(&dm, ", wyjście 3")
            .await
            .text
            .contains("błąd po")
    );
    server.act(dm.command("show zzz"));
    server
        .wait_for_text(&dm, "żadne zadanie nie pasuje do \"zzz\"")
        .await;
}

#[test]
fn a_fault_in_the_words_gets_one_line_and_costs_no_notice() {
    for (keys, line) in [
        (
            "language = 'klingon'",
            "no words in the language \"klingon\"; choose from: en, pl",
        ),
        ("words_file = 'missing.ftl'", "missing.ftl: cannot read it"),
        (
            "words_file = 'own.ftl'",
            "own.ftl: stored-message-from has no argument $machine",
        ),
    ] {
        let server = Server::start(Platform::Telegram);
        let (home, dm) = (home_with(&server, keys), server.dm(0));
        let own = home.path("own.ftl");
        std::fs::write(own, "stored-message-from = From { $machine }").unwrap();
        let sent = home.run(&["send", "--to", &dm.target(), "hello"]);
        assert!(
            sent.stderr.contains(line) && sent.stderr.lines().count() == 1,
            "{}",
            sent.stderr
        );
        assert!(server.messages(&dm)[0].text.contains("Message from"));
    }
}
