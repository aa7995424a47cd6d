//! `/tasks`, `/status` and buttons: one contract, on all three platforms.

use std::time::Duration;

use taskbell_loopback::{Act, Chat, Fault, Platform, Seen, Server, User};

use crate::support::{Home, account, on_every_platform};

on_every_platform! {
    a_board_shows_its_own_conversation_and_only_counts_of_the_rest,
    a_stranger_learns_their_id_and_nothing_else,
    a_star_lets_people_look_but_not_act,
    under_a_star_a_task_is_shown_to_its_requester_and_to_moderators_in_private,
    the_id_command_gives_flags_that_reach_this_conversation,
    the_boards_buttons_page_refresh_and_stop,
    nobody_stops_a_task_without_being_allowed_in_its_own_chat,
    a_redelivered_command_acts_once,
    an_unknown_event_is_skipped_and_the_next_command_answered_once,
    a_write_locked_ledger_holds_up_neither_acknowledgement_nor_board,
}

/// Does `act`, and returns the next message in `chat`.
pub async fn answer(server: &Server, chat: &Chat, act: Act) -> Seen {
    let index = server.messages(chat).len();
    server.act(act);
    server.wait_for_message(chat, index).await
}

fn quiet_task(home: &Home, label: &str, chat: &Chat) -> String {
    home.create(
        "the prompt",
        &[
            "--label",
            label,
            "--to",
            &chat.target(),
            "--notify",
            "silent",
        ],
    )
}

async fn a_board_shows_its_own_conversation_and_only_counts_of_the_rest(server: Server) {
    let (home, group, dm) = (Home::on(&server, ""), server.group(0), server.dm(0));
    let (thread, other_thread) = (server.thread(&group, 0), server.thread(&group, 1));
    let id = quiet_task(&home, "rebuild the index", &thread);
    home.ok(&["tasks", "progress", &id, "shard 3 of 8"]);
    let _daemon = home.serve();
    for act in [thread.command(""), thread.status()] {
        let shown = answer(&server, &thread, act).await.text;
        assert!(
            ["rebuild the index", "running", "shard 3 of 8"]
                .iter()
                .all(|part| shown.contains(part)),
            "{shown}"
        );
    }
    for chat in [&other_thread, &dm] {
        let shown = answer(&server, chat, chat.command("")).await.text;
        assert!(
            shown.contains("1 active · 1 total")
                && !shown.contains("index")
                && !shown.contains("shard"),
            "{shown}"
        );
    }
    let in_group = answer(&server, &group, group.command("")).await.text;
    assert_eq!(
        in_group.contains("rebuild the index"),
        matches!(server.platform(), Platform::Slack | Platform::Matrix)
    );
}

async fn a_stranger_learns_their_id_and_nothing_else(server: Server) {
    let (home, dm, group, stranger) = (
        Home::on(&server, ""),
        server.dm(1),
        server.group(0),
        server.user(1),
    );
    quiet_task(&home, "secret plan", &dm);
    quiet_task(&home, "secret plan", &group);
    let _daemon = home.serve();
    let event = server.act(group.command("").by(&stranger));
    server.wait_for_acknowledgement(&event).await;
    let refusal = answer(&server, &dm, dm.command("")).await.text;
    assert!(
        refusal.contains(&stranger.id) && refusal.contains("allow"),
        "{refusal}"
    );
    assert!(
        server
            .all_messages()
            .iter()
            .all(|seen| !seen.text.contains("secret") && !seen.text.contains("active"))
    );
}

async fn a_star_lets_people_look_but_not_act(server: Server) {
    let home = Home::new(&account(&server, "default", 0).replace("allow = [", "allow = [\"*\", "));
    let dm = server.dm(1);
    let id = quiet_task(&home, "render", &dm);
    let _daemon = home.serve();
    assert!(
        answer(&server, &dm, dm.command(""))
            .await
            .text
            .contains("render")
    );
    for command in [
        format!("cancel {id}"),
        format!("notify {id} done_only"),
        "run backup".into(),
    ] {
        assert!(
            answer(&server, &dm, dm.command(&command))
                .await
                .text
                .contains("only a moderator")
        );
    }
    assert_eq!(home.show(&id)["status"], "running");
}

async fn under_a_star_a_task_is_shown_to_its_requester_and_to_moderators_in_private(
    server: Server,
) {
    let home = Home::new(&account(&server, "default", 0).replace("allow = [", "allow = [\"*\", "));
    let (group, [listed, asker, other]) = (server.group(0), [0, 1, 2].map(|it| server.user(it)));
    let flags = [
        "--label",
        "payroll",
        "--to",
        &group.target(),
        "--requester",
        &asker.id,
        "--notify",
        "silent",
    ];
    let script = [
        "--",
        "sh",
        "-c",
        "echo salaries; echo error: salaries >&2; exit 1",
    ];
    assert_eq!(
        home.run(&[&["run"][..], &flags, &script].concat()).code,
        Some(1)
    );
    let id = home.json(&["tasks", "list"])["tasks"][0]["taskId"]
        .as_str()
        .unwrap()
        .to_owned();
    let _daemon = home.serve();
    server.promote_bot();
    let child = home.create("bonus", &["--parent", &id]);
    home.ok(&["tasks", "progress", &child, "reading salaries"]);
    let board = answer(&server, &group, group.command("").by(&asker)).await;
    for (user, sees) in [(&other, false), (&asker, true), (&listed, true)] {
        let commands = ["logs", "read", "show", "children"].map(|verb| format!("{verb} {id}"));
        let commands = commands.into_iter().chain(["".into(), "status".into()]);
        for act in (commands.map(|it| group.command(&it))).chain([board.press("Logs payroll")]) {
            let shown = answer(&server, &group, act.by(user)).await;
            assert_eq!(shown.text.contains("salaries"), sees, "{shown:?}");
            assert!(sees || !shown.text.contains("payroll"), "{shown:?}");
            assert_eq!(shown.private, server.platform() != Platform::Matrix);
        }
    }
}

async fn the_id_command_gives_flags_that_reach_this_conversation(server: Server) {
    let (home, thread) = (Home::on(&server, ""), server.thread(&server.group(0), 0));
    let _daemon = home.serve();
    let shown = answer(&server, &thread, thread.command("id")).await.text;
    let value = |flag| {
        shown
            .split_whitespace()
            .skip_while(|word| *word != flag)
            .nth(1)
            .unwrap()
            .trim_matches('\'')
    };
    assert_eq!(value("--to"), thread.target());
    // The session alone is enough: the command stored its route.
    home.succeed(
        &home.create(
            "by session",
            &["--session", value("--session"), "--notify", "done_only"],
        ),
        "arrived",
    );
    server.wait_for_text(&thread, "arrived").await;
}

async fn the_boards_buttons_page_refresh_and_stop(server: Server) {
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let ids: Vec<_> = (0..7)
        .map(|number| quiet_task(&home, &format!("job{number}"), &dm))
        .collect();
    let _daemon = home.serve();
    let board = answer(&server, &dm, dm.command("")).await;
    assert!(
        board.text.contains("and 2 more") && !board.text.contains("job0"),
        "{}",
        board.text
    );
    server.act(board.press("More"));
    let second_page = server.wait_for_text(&dm, "job0").await;
    assert_eq!(second_page.id, board.id);
    server.act(second_page.press("Stop job0"));
    let stopped = server.wait_for_text(&dm, "nothing was stopped").await;
    assert!(stopped.id == board.id && stopped.text.contains("🛑 job0"));
    assert_eq!(home.show(&ids[0])["status"], "cancelled");
    server.act(second_page.press("Refresh"));
    assert_eq!(server.wait_for_text(&dm, "job6").await.id, board.id);
}

async fn nobody_stops_a_task_without_being_allowed_in_its_own_chat(server: Server) {
    let (home, group, dm) = (Home::on(&server, ""), server.group(0), server.dm(0));
    let _daemon = home.serve();
    let id = home.create(
        "payroll",
        &["--to", &group.target(), "--notify", "state_changes"],
    );
    let card = server.wait_for_text(&group, "payroll").await;
    let refusal = answer(&server, &group, card.press("Stop").by(&server.user(1))).await;
    assert!(
        refusal.private == (server.platform() != Platform::Matrix)
            && refusal.text.contains("not allowed"),
        "{refusal:?}"
    );
    for command in [
        format!("cancel {id}"),
        format!("show {id}"),
        format!("logs {id}"),
        format!("notify {id} silent"),
    ] {
        let refusal = answer(&server, &dm, dm.command(&command)).await.text;
        assert!(
            refusal.contains("no task matches") && !refusal.contains("payroll"),
            "{refusal}"
        );
    }
    let task = home.show(&id);
    assert_eq!(
        (&task["status"], &task["notifyPolicy"]),
        (&"running".into(), &"state_changes".into())
    );
}

async fn a_redelivered_command_acts_once(server: Server) {
    let (home, thread) = (Home::on(&server, ""), server.thread(&server.group(0), 0));
    let id = quiet_task(&home, "job", &thread);
    let command = || {
        thread
            .command(&format!("notify {id} done_only"))
            .with_id(77)
    };
    let daemon = home.serve();
    answer(&server, &thread, command()).await;
    assert_eq!(home.show(&id)["notifyPolicy"], "done_only");
    daemon.stop();
    home.ok(&["tasks", "notify", &id, "silent"]);
    let _daemon = home.serve();
    server.act(command());
    server.act(
        thread
            .command(&format!("cancel {id}"))
            .aged(Duration::from_mins(3)),
    );
    server.wait_for_text(&thread, "over two minutes ago").await;
    let task = home.show(&id);
    assert_eq!(
        (&task["status"], &task["notifyPolicy"]),
        (&"running".into(), &"silent".into())
    );
}

async fn an_unknown_event_is_skipped_and_the_next_command_answered_once(server: Server) {
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    server.wait_until_connected().await;
    server.send_unknown_events();
    answer(&server, &dm, dm.command("")).await;
    assert!(
        answer(&server, &dm, dm.command("id"))
            .await
            .text
            .contains("--to")
    );
    assert_eq!(server.messages(&dm).len(), 2);
}

async fn a_write_locked_ledger_holds_up_neither_acknowledgement_nor_board(server: Server) {
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    quiet_task(&home, "visible", &dm);
    let _daemon = home.serve();
    server.wait_until_connected().await;
    let other_writer = rusqlite::Connection::open(home.ledger_file()).unwrap();
    other_writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    // The servers refuse an acknowledgement that comes after the platform's three seconds.
    server
        .wait_for_acknowledgement(&server.act(dm.command("")))
        .await;
    server.wait_for_text(&dm, "visible").await;
}

#[tokio::test]
async fn start_and_help_get_a_short_answer() {
    let server = Server::start(Platform::Telegram);
    let (home, dm, stranger) = (Home::on(&server, ""), server.dm(0), server.dm(1));
    let _daemon = home.serve();
    for name in ["start", "help"] {
        let help = answer(&server, &dm, dm.command_named(name, "")).await.text;
        assert!(help.contains("/tasks cancel ID"), "{help}");
    }
    let refusal = answer(&server, &stranger, stranger.command_named("start", "")).await;
    assert!(refusal.text.contains(&server.user(1).id), "{refusal:?}");
}

#[tokio::test]
async fn whoever_starts_work_where_the_bot_cannot_post_is_told_and_can_fetch_the_result() {
    let jobs = "jobs.quick = { command = [\"echo\", \"saved\"] }\n\
        jobs.slow = { command = [\"sh\", \"-c\", \"while [ -e config.toml ]; do sleep 0.2; done\"] }";
    for (platform, remedy) in [
        (Platform::Slack, "/invite"),
        (Platform::Discord, "invite the bot"),
    ] {
        let server = Server::start(platform);
        let (home, closed, open) = (Home::on(&server, jobs), server.group(0), server.group(1));
        server.inject(Fault::NotInChannel.always().in_chat(&closed));
        let _daemon = home.serve();
        let mut hint = String::new();
        for command in ["run slow", "run quick"] {
            let told = answer(&server, &closed, closed.command(command)).await;
            assert!(told.private && told.text.contains(remedy), "{told:?}");
            // Discord keeps a pasted command's words only under their field's name.
            let lead = match platform {
                Platform::Discord => "/tasks args:",
                _ => "/tasks ",
            };
            hint = told.text.rsplit_once(lead).unwrap().1.into();
        }
        home.wait_until(hint.trim_start_matches("show "), "status", "succeeded");
        let shown = answer(&server, &closed, closed.command(&hint)).await.text;
        assert!(shown.contains("saved"), "{shown}");

        server.act(open.command("run quick"));
        let told = server.wait_for(&open, |seen| seen.private).await.text;
        assert!(
            told.starts_with("Started") && !told.contains("cannot"),
            "{told}"
        );
    }
}

#[tokio::test]
async fn an_anonymous_sender_is_nobody_though_listed() {
    let server = Server::start(Platform::Telegram);
    let ids = ["1087968824", "136817688", "777000"];
    let listed = format!("allow = [\"*\", \"{}\", ", ids.join("\", \""));
    let bot = account(&server, "default", 0).replace("allow = [", &listed);
    let (home, group) = (
        Home::new(&format!("jobs.backup = {{ command = [\"true\"] }}\n{bot}")),
        server.group(0),
    );
    let _daemon = home.serve();
    for id in ids {
        let task = home.create("payroll", &["--to", &group.target(), "--requester", id]);
        assert!(home.show(&task)["requesterUserId"].is_null());
        for command in [String::new(), "run backup".into(), format!("cancel {task}")] {
            let act = group.command(&command).by(&User { id: id.into() });
            let refusal = answer(&server, &group, act).await.text;
            assert!(
                refusal.contains("as yourself") && !refusal.contains(id),
                "{refusal}"
            );
        }
        assert_eq!(home.show(&task)["status"], "running");
    }
    assert_eq!(home.json(&["tasks", "list"])["count"], ids.len());
}

#[tokio::test]
async fn a_pause_takes_a_name_and_a_length_that_both_have_spaces() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    for job in ["backup", "backup 2"] {
        home.ok(&[
            "run",
            "--job",
            job,
            "--to",
            &dm.target(),
            "--notify",
            "silent",
            "--",
            "true",
        ]);
    }
    let _daemon = home.serve();
    for (typed, said) in [
        ("backup 1h 30m", "backup is paused: for 1h "),
        ("backup 7 days", "backup is paused: for "),
        ("backup for 2 hours", "backup is paused: for "),
        ("backup 2 1h 30m", "backup 2 is paused: for 1h "),
        ("backup 2", "backup 2 is paused: until"),
        ("backup 30M", "does not say for how long"),
        ("restore 1h 30m", "\"restore\""),
    ] {
        let shown = answer(&server, &dm, dm.command(&format!("pause {typed}")))
            .await
            .text;
        assert!(shown.contains(said), "{typed}: {shown}");
    }
}

#[tokio::test]
async fn discords_help_can_be_pasted() {
    let server = Server::start(Platform::Discord);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    let help = answer(&server, &dm, dm.command("help")).await.text;
    let mut commands = help.split("/tasks ").skip(2).peekable();
    assert!(
        commands.peek().is_some() && commands.all(|it| it.starts_with("args:")),
        "{help}"
    );
}

#[tokio::test]
async fn a_channels_direct_messages_get_their_results_and_keep_their_boards_apart() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(&server, "jobs.quick = { command = [\"echo\", \"saved\"] }");
    let [own, other] = [0, 1].map(|user| server.direct_topic(&server.user(user)));
    let _daemon = home.serve();
    server.act(own.command("run quick"));
    server.wait_for_text(&own, "saved").await;
    let board = answer(&server, &other, other.command("")).await.text;
    assert!(!board.contains("quick"), "{board}");
    let session = format!("agent:main:{}", other.target().replacen(':', ":group:", 1));
    let task = home.create(
        "by session",
        &["--session", &session, "--notify", "done_only"],
    );
    home.succeed(&task, "arrived");
    server.wait_for_text(&other, "arrived").await;
}
