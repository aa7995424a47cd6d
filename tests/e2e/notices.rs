//! Results reach the right place once, whatever goes wrong: one contract, on all three platforms.

use std::time::Duration;

use taskbell_loopback::{CallKind, Chat, Fault, Platform, Server};

use crate::support::{Home, account, eventually, on_every_platform};

on_every_platform! {
    an_outage_and_a_killed_daemon_still_give_one_message,
    whoever_writes_next_under_the_same_key_is_not_told,
    tasks_that_end_together_each_reach_their_own_thread,
    the_same_finish_five_times_gives_one_message,
    restarts_send_nothing_again,
    awkward_text_arrives_literally_and_fits,
    no_fault_puts_a_token_in_a_log_a_record_or_a_message,
    a_missing_chat_is_held_after_one_try_and_delays_no_other,
    only_the_tasks_own_account_ever_sends,
    only_a_confirmed_message_is_delivered,
    a_lost_reply_gives_a_marked_repeat_or_with_a_nonce_none,
    nobody_is_pinged_by_a_send_or_an_edit,
    a_card_is_edited_in_place_obeys_a_retry_after_and_is_closed,
    forty_tasks_that_end_together_make_few_messages_that_name_them_all,
    with_no_daemon_the_command_sends_its_own_notice_or_says_that_it_stays,
}

fn task_for(home: &Home, label: &str, chat: &Chat) -> String {
    home.create("the prompt", &["--label", label, "--to", &chat.target()])
}

fn finish_together(home: &Home, ids: &[String]) {
    let finish = |id: &String| {
        home.command(&["tasks", "finish", id, "--status", "succeeded"])
            .output()
            .unwrap()
    };
    std::thread::scope(|threads| {
        for id in ids {
            threads.spawn(move || assert!(finish(id).status.success()));
        }
    });
}

async fn an_outage_and_a_killed_daemon_still_give_one_message(server: Server) {
    let (home, thread) = (Home::on(&server, ""), server.thread(&server.group(0), 0));
    server.inject(Fault::Unavailable.always().on_every_call());
    let daemon = home.serve();
    let id = task_for(&home, "backup", &thread);
    home.succeed(&id, "42 GB");
    eventually("a failed attempt", || {
        home.show(&id)["deliveries"][0]["lastError"]
            .as_str()
            .map(drop)
    });
    drop(daemon);
    let _daemon = home.serve();
    server.wait_for_calls(2, |call| call.chat.is_some()).await;
    server.clear_faults();
    home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(
        (server.messages(&thread).len(), server.message_count()),
        (1, 1)
    );
    if server.platform() == Platform::Slack {
        let mut posts = server
            .calls()
            .into_iter()
            .filter(|call| call.kind == CallKind::Send);
        assert!(posts.all(|post| post.body["thread_ts"] == "1700000000.000100"));
    }
}

async fn whoever_writes_next_under_the_same_key_is_not_told(server: Server) {
    let everyone = account(&server, "default", 0).replace("allow = [", "allow = [\"*\", ");
    let home = Home::new(&format!("dm_scope = \"main\"\n{everyone}"));
    let (first, second) = (server.dm(0), server.dm(1));
    let _daemon = home.serve();
    server.act(first.command("id"));
    server.wait_for_message(&first, 0).await;
    let flags = [
        "--session",
        "agent:main:main",
        "--runtime",
        "subagent",
        "--to",
        server.platform().name(),
    ];
    let ids = [
        home.create("no origin", &flags[..4]),
        home.create("no chat in its origin", &flags),
    ];
    server.act(second.command("id"));
    server.wait_for_message(&second, 0).await;
    for id in &ids {
        home.succeed(id, "for the first");
        home.wait_until(id, "deliveryStatus", "delivered");
    }
    assert_eq!(
        (
            server.messages(&first).len(),
            server.messages(&second).len()
        ),
        (3, 1)
    );
}

async fn tasks_that_end_together_each_reach_their_own_thread(server: Server) {
    let (home, group) = (Home::on(&server, ""), server.group(0));
    let chats = [
        server.thread(&group, 0),
        server.thread(&group, 1),
        server.dm(0),
    ];
    let _daemon = home.serve();
    let ids: Vec<_> = chats
        .iter()
        .enumerate()
        .map(|(number, chat)| task_for(&home, &format!("job{number}"), chat))
        .collect();
    finish_together(&home, &ids);
    for (number, chat) in chats.iter().enumerate() {
        assert!(
            server
                .wait_for_message(chat, 0)
                .await
                .text
                .contains(&format!("job{number}"))
        );
    }
    assert_eq!(server.message_count(), 3);
}

async fn the_same_finish_five_times_gives_one_message(server: Server) {
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let id = task_for(&home, "once", &dm);
    finish_together(&home, &vec![id.clone(); 4]);
    home.succeed(&id, "again");
    assert_eq!(
        (&home.show(&id)["deliveryStatus"], server.message_count()),
        (&"delivered".into(), 1)
    );
}

async fn restarts_send_nothing_again(server: Server) {
    let home = Home::on(&server, "");
    let daemon = home.serve();
    for user in 0..20 {
        home.ok(&["send", "--to", &server.dm(user).target(), "news"]);
    }
    server.wait_for_total(20).await;
    daemon.stop();
    for restart in 0..3 {
        let daemon = home.serve();
        home.ok(&[
            "send",
            "--to",
            &server.group(restart).target(),
            "proof that it has looked at the outbox",
        ]);
        server.wait_for_message(&server.group(restart), 0).await;
        daemon.stop();
    }
    assert_eq!(server.message_count(), 23);
}

async fn awkward_text_arrives_literally_and_fits(server: Server) {
    let (home, dm, label) = (
        Home::on(&server, ""),
        server.dm(0),
        "db_backup #3 <a&b> v1.2 [x",
    );
    let summary: String = "Zażółć gęślą jaźń 👨‍👩‍👧 ```rust\nlet *a* = b_c;\n``` "
        .chars()
        .cycle()
        .take(20_000)
        .collect();
    let id = task_for(&home, label, &dm);
    home.succeed(&id, &summary);
    let text = server.wait_for_message(&dm, 0).await.text;
    assert!(
        text.contains(label) && text.contains("let *a* = b_c;") && text.contains("Cut to fit"),
        "{text}"
    );
    assert_eq!(
        (&home.show(&id)["terminalSummary"], server.message_count()),
        (&summary.into(), 1)
    );
}

async fn no_fault_puts_a_token_in_a_log_a_record_or_a_message(server: Server) {
    let (home, bot) = (Home::on(&server, ""), server.bot(0));
    let daemon = home.serve();
    let faults = [
        Fault::Refused("no"),
        Fault::Stall,
        Fault::ServerError,
        Fault::HtmlError,
        Fault::HtmlOk,
    ];
    let mut ids = Vec::new();
    for (group, fault) in (0..).map(|number| server.group(number)).zip(faults) {
        // Twice, since Discord's refusal may be of the markup, and then the plain text is tried.
        server.inject(fault.times(2).in_chat(&group));
        ids.push(task_for(&home, &bot.token, &group));
        home.succeed(&ids[ids.len() - 1], &format!("the token is {}", bot.token));
    }
    let mut written = String::new();
    for id in &ids {
        written += &eventually("the fault", || {
            Some(home.show(id).to_string()).filter(|task| task.contains("lastError"))
        });
    }
    written += &(daemon.log() + &home.ok(&["status"]));
    daemon.stop();
    written += &String::from_utf8_lossy(&std::fs::read(home.ledger_file()).unwrap());
    written.extend(server.all_messages().into_iter().map(|seen| seen.text));
    for token in [Some(bot.token), bot.app_token].into_iter().flatten() {
        assert!(!written.contains(&token[token.len() - 12..]));
    }
}

async fn a_missing_chat_is_held_after_one_try_and_delays_no_other(server: Server) {
    let (home, missing, healthy) = (Home::on(&server, ""), server.group(0), server.group(1));
    server.inject(Fault::ChatNotFound.always().in_chat(&missing));
    let _daemon = home.serve();
    let ids = [
        task_for(&home, "x", &missing),
        task_for(&home, "y", &healthy),
    ];
    finish_together(&home, &ids);
    server.wait_for_message(&healthy, 0).await;
    let held = &home.wait_until(&ids[0], "deliveryStatus", "failed")["deliveries"][0];
    assert!(
        held["state"] == "held"
            && held["lastError"].is_string()
            && server.sends(&missing).len() == 1,
        "{held}"
    );
    home.ok(&["tasks", "retry", &ids[0], "--to", &healthy.target()]);
    server.wait_for_message(&healthy, 1).await;
}

async fn only_the_tasks_own_account_ever_sends(server: Server) {
    let (home, group) = (
        Home::on(&server, &account(&server, "second", 1)),
        server.group(0),
    );
    let ids = ["sent", "held"]
        .map(|task| home.create(task, &["--to", &group.target(), "--account", "second"]));
    home.succeed(&ids[0], "ok");
    home.configure(&account(&server, "default", 0));
    let _daemon = home.serve();
    home.succeed(&ids[1], "ok");
    let held = home.wait_until(&ids[1], "deliveryStatus", "failed");
    assert!(
        held["deliveries"][0]["lastError"]
            .as_str()
            .unwrap()
            .contains("second")
    );
    assert_eq!(
        server
            .sends(&group)
            .iter()
            .map(|send| send.bot)
            .collect::<Vec<_>>(),
        [Some(1)]
    );
}

async fn only_a_confirmed_message_is_delivered(server: Server) {
    let (home, refusing, proxied) = (Home::on(&server, ""), server.group(0), server.group(1));
    server.inject(
        Fault::Refused("restricted_action")
            .always()
            .in_chat(&refusing),
    );
    server.inject(Fault::HtmlOk.always().in_chat(&proxied));
    let _daemon = home.serve();
    let ids = [
        task_for(&home, "a", &refusing),
        task_for(&home, "b", &proxied),
    ];
    finish_together(&home, &ids);
    home.wait_until(&ids[0], "deliveryStatus", "failed");
    server
        .wait_for_calls(2, |call| {
            call.kind == CallKind::Send && call.chat.as_ref() == Some(&proxied)
        })
        .await;
    assert_eq!(home.show(&ids[1])["deliveryStatus"], "pending");
    server.clear_faults();
    let delivered = home.wait_until(&ids[1], "deliveryStatus", "delivered");
    assert!(
        delivered["deliveries"][0]["messageId"]
            .as_str()
            .unwrap()
            .ends_with(&server.messages(&proxied)[0].id)
    );
}

async fn a_lost_reply_gives_a_marked_repeat_or_with_a_nonce_none(server: Server) {
    let (home, group) = (Home::on(&server, ""), server.group(0));
    server.inject(Fault::DropReply.once());
    let _daemon = home.serve();
    let id = task_for(&home, "a", &group);
    home.succeed(&id, "ok");
    home.wait_until(&id, "deliveryStatus", "delivered");
    let marks: Vec<_> = server
        .messages(&group)
        .iter()
        .map(|seen| seen.text.contains("may be a repeat"))
        .collect();
    assert_eq!(
        marks,
        if server.platform().drops_repeats() {
            &[false][..]
        } else {
            &[false, true]
        }
    );
}

async fn nobody_is_pinged_by_a_send_or_an_edit(server: Server) {
    let (home, dm, mentions) = (
        Home::on(&server, ""),
        server.dm(0),
        "@everyone <@&1> <!channel>",
    );
    let _daemon = home.serve();
    let id = home.create(
        mentions,
        &["--to", &dm.target(), "--notify", "state_changes"],
    );
    server.wait_for_message(&dm, 0).await;
    home.ok(&["tasks", "progress", &id, &format!("edited {mentions}")]);
    assert!(!server.wait_for_text(&dm, "edited").await.pings);
    home.succeed(&id, mentions);
    server.wait_for_message(&dm, 1).await;
    assert!(server.all_messages().iter().all(|seen| !seen.pings));
}

async fn a_card_is_edited_in_place_obeys_a_retry_after_and_is_closed(server: Server) {
    let (home, dm, pause) = (Home::on(&server, ""), server.dm(0), Duration::from_secs(3));
    let _daemon = home.serve();
    let id = home.create(
        "encode",
        &["--to", &dm.target(), "--notify", "state_changes"],
    );
    let card = server.wait_for_message(&dm, 0).await;
    server.inject(Fault::RateLimited(pause).once());
    home.ok(&["tasks", "progress", &id, "frame 1 of 4"]);
    let limited = server
        .wait_for_calls(1, |call| call.fault.is_some())
        .await
        .remove(0);
    home.succeed(&id, "all frames");
    let notice = server.wait_for_message(&dm, 1).await;
    assert!(notice.text.contains("all frames"));
    // Slack's wait is for edits alone.
    assert!(server.platform() == Platform::Slack || notice.at >= limited.at + pause);
    let closed = server
        .wait_for(&dm, |seen| {
            seen.id == card.id && seen.text.contains("succeeded")
        })
        .await;
    assert!(closed.buttons.is_empty() && server.message_count() == 2);
    let calls = server.calls();
    let mut later_edits = calls
        .iter()
        .filter(|call| call.method == limited.method && call.at > limited.at);
    assert!(later_edits.all(|edit| edit.at >= limited.at + pause));
}

async fn forty_tasks_that_end_together_make_few_messages_that_name_them_all(server: Server) {
    let (home, group) = (Home::on(&server, ""), server.group(0));
    let _daemon = home.serve();
    let ids: Vec<_> = (0..40)
        .map(|number| task_for(&home, &format!("shard{number:02}"), &group))
        .collect();
    finish_together(&home, &ids);
    eventually("the outbox to empty", || {
        (home.json(&["status"])["outbox"]["pending"] == 0).then_some(())
    });
    let texts: Vec<_> = server
        .messages(&group)
        .into_iter()
        .map(|seen| seen.text)
        .collect();
    assert!(texts.len() <= 10, "{texts:#?}");
    assert!(
        (0..40).all(|number| texts.concat().matches(&format!("shard{number:02}")).count() == 1),
        "{texts:#?}"
    );
}

async fn with_no_daemon_the_command_sends_its_own_notice_or_says_that_it_stays(server: Server) {
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    server.inject(Fault::Unavailable.always());
    let stuck = home.run(&["send", "--to", &dm.target(), "during the outage"]);
    assert!(
        stuck.code == Some(0) && stuck.stderr.contains("stays queued"),
        "{stuck:?}"
    );
    server.clear_faults();
    assert_eq!(
        home.run(&["send", "--to", &dm.target(), "after it"]).stderr,
        ""
    );
    let texts: Vec<_> = server
        .messages(&dm)
        .into_iter()
        .map(|seen| seen.text)
        .collect();
    assert!(
        matches!(&texts[..], [first, second] if first.contains("during") && second.contains("after")),
        "{texts:?}"
    );
}

#[tokio::test]
async fn slack_names_the_remedy_for_a_channel_that_the_bot_is_not_in() {
    let server = Server::start(Platform::Slack);
    server.inject(Fault::NotInChannel.always());
    let sent = Home::on(&server, "").run(&["send", "--to", &server.group(0).target(), "hello"]);
    assert!(
        sent.stderr.contains("not delivered") && sent.stderr.contains("invite"),
        "{sent:?}"
    );
}

#[tokio::test]
async fn a_notice_follows_a_telegram_group_that_became_a_supergroup() {
    let server = Server::start(Platform::Telegram);
    let (home, group) = (Home::on(&server, ""), server.chat("telegram:-5"));
    let id = task_for(&home, "a", &group);
    let supergroup = server.migrate(&group);
    home.succeed(&id, "moved along");
    server.wait_for_text(&supergroup, "moved along").await;
    assert_eq!(home.show(&id)["route"]["to"], supergroup.target());
}

#[tokio::test]
async fn a_notice_redirected_during_an_attempt_is_not_tried_in_its_old_chat_again() {
    let server = Server::start(Platform::Telegram);
    let (home, old, new) = (Home::on(&server, ""), server.dm(1), server.dm(0));
    server.inject(Fault::Stall.once().in_chat(&old));
    let id = task_for(&home, "a", &old);
    let daemon = home.serve();
    home.succeed(&id, "ok");
    server.wait_for_calls(1, |call| call.fault.is_some()).await;
    home.ok(&["tasks", "retry", &id, "--to", &new.target()]);
    drop(daemon);
    let _daemon = home.serve();
    server.wait_for_message(&new, 0).await;
    assert_eq!(server.sends(&old).len(), 1);
}

#[tokio::test]
async fn a_job_run_with_a_broken_config_is_announced_by_a_process_with_a_sound_one() {
    let server = Server::start(Platform::Telegram);
    let dm = server.dm(0);
    let home = Home::on(&server, &format!("default_to = \"{}\"", dm.target()));
    std::fs::write(home.path("broken.toml"), "default_too = 1").unwrap();
    let ran = home.run(&[
        "--config",
        "broken.toml",
        "run",
        "--label",
        "backup",
        "--",
        "false",
    ]);
    assert!(
        ran.code == Some(1) && ran.stderr.contains("stays queued"),
        "{ran:?}"
    );
    let _daemon = home.serve();
    server.wait_for_text(&dm, "backup").await;
}

#[tokio::test]
async fn a_matrix_session_key_is_a_route_before_anyone_has_written_there() {
    let server = Server::start(Platform::Matrix);
    let (home, room) = (Home::on(&server, ""), server.group(0));
    let key = room
        .target()
        .replace("matrix:room:", "agent:main:matrix:channel:");
    let survey = home.create("survey", &["--session", &key, "--notify", "done_only"]);
    home.succeed(&survey, "all done");
    server.wait_for_text(&room, "all done").await;

    for (key, to, thread) in [
        ("channel:!abc:example.org", "room:!abc:example.org", None),
        (
            "channel:!^ab^c:example.org:8448",
            "room:!AbC:example.org:8448",
            None,
        ),
        (
            "channel:!AbC:example.org:thread:$Xy",
            "room:!AbC:example.org",
            Some("$Xy"),
        ),
        ("direct:@ann:example.org", "user:@ann:example.org", None),
        (
            "default:direct:@ann:example.org",
            "user:@ann:example.org",
            None,
        ),
    ] {
        let id = home.create("x", &["--session", &format!("agent:main:matrix:{key}")]);
        let route = &home.show(&id)["route"];
        assert_eq!(
            (route["to"].as_str(), route["threadId"].as_str()),
            (Some(to), thread)
        );
    }
}
