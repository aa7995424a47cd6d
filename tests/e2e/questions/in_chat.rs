//! What people in a chat can do with a question, and what they cannot.

use serde_json::json;
use taskbell_loopback::{Act, Fault, Platform, Seen, Server};

use super::{Asker, Team, id_of};
use crate::support::{Api, eventually, on_every_platform};

on_every_platform! {
    of_two_presses_at_once_one_counts_and_the_other_is_told,
    a_stranger_another_chat_and_a_forged_button_answer_nothing,
    a_replayed_press_does_not_answer_the_next_question,
    free_text_comes_back_as_it_was_typed,
    a_command_answers_by_the_id_of_the_task,
    a_press_counts_though_its_acknowledgement_is_lost,
    a_question_outlives_a_killed_daemon,
    a_press_after_the_asker_was_killed_is_no_answer,
    a_long_command_is_shown_whole_and_a_longer_one_offers_no_allow,
    the_requester_answers_a_question_but_grants_no_permission,
}

/// Text in reply to `question`, given the way that its platform has for that.
async fn reply(server: &Server, question: &Seen, text: &str) -> Act {
    if !server.platform().has_sockets() {
        return question.reply(text);
    }
    server.act(question.press("Write an answer"));
    server.wait_for_form(0).await.submit(text)
}

async fn of_two_presses_at_once_one_counts_and_the_other_is_told(server: Server) {
    let team = Team::on(server).await;
    let thread = team.server.thread(&team.server.group(0), 0);
    let (asker, question) = team.ask(&thread, &["confirm", "Deploy?"]).await;
    team.server.act(question.press("Yes"));
    team.server.act(question.press("No"));
    let winner = match asker.exit().code {
        Some(0) => "answered: Yes",
        Some(1) => "answered: No",
        other => panic!("exit {other:?}"),
    };
    let closed = team.is_closed(&question, winner).await;
    assert!(closed.buttons.is_empty(), "{closed:?}");
    let late = team.server.wait_for_text(&thread, "Too late").await;
    let is_discreet = late.private || team.server.platform() == Platform::Matrix;
    assert!(is_discreet && late.text.contains(winner), "{late:?}");
}

async fn a_stranger_another_chat_and_a_forged_button_answer_nothing(server: Server) {
    let team = Team::on(server).await;
    let (here, elsewhere) = (team.server.group(0), team.server.group(1));
    let (asker, question) = team.ask(&here, &["confirm", "Deploy?"]).await;
    let (yes, id) = (&question.buttons[0].action, id_of(&question));
    let stranger = question.press("Yes").by(&team.server.user(1));
    team.is_told(&here, stranger, "not allowed").await;
    let command = elsewhere.command(&format!("answer {id} yes"));
    team.is_told(&elsewhere, command, "No such question").await;
    team.is_told_of_forgery(
        &elsewhere,
        question.press("Yes").in_chat(&elsewhere),
        "No such question",
    )
    .await;
    for (forged, refusal) in [
        (
            format!("{}3", yes.strip_suffix("1").unwrap()),
            "not one of the options",
        ),
        (
            yes.replace(id, "00000000-0000-4000-8000-000000000000"),
            "No such question",
        ),
    ] {
        team.is_told_of_forgery(&here, question.press_action(&forged), refusal)
            .await;
    }
    team.server.act(question.press("No"));
    assert_eq!(asker.exit().code, Some(1));
}

async fn a_replayed_press_does_not_answer_the_next_question(server: Server) {
    let team = Team::on(server).await;
    let (dm, script) = (
        team.server.dm(0),
        r#""$0" confirm First? && "$0" confirm Second?"#,
    );
    let run = [
        "run",
        "--to",
        &dm.target(),
        "--",
        "sh",
        "-c",
        script,
        env!("CARGO_BIN_EXE_taskbell"),
    ];
    let asker = super::Asker::start(&team.home, &run);
    let first = team.server.wait_for_text(&dm, "First?").await;
    team.server.act(first.press("Yes"));
    let second = team.server.wait_for_text(&dm, "Second?").await;
    team.is_told(&dm, first.press("Yes"), "Too late").await;
    team.server.act(second.press("No"));
    assert_eq!(asker.exit().code, Some(1));
    assert_eq!(team.home.json(&["tasks", "list"])["count"], 1);
}

async fn free_text_comes_back_as_it_was_typed(server: Server) {
    let team = Team::on(server).await;
    let thread = team.server.thread(&team.server.group(0), 0);
    let (asker, question) = team.ask(&thread, &["ask", "Which tag?"]).await;
    let text = "v2 <b> & $(touch ran) @everyone\nżółć";
    team.server.act(reply(&team.server, &question, text).await);
    assert_eq!(asker.exit().stdout, format!("{text}\n"));
    assert!(!team.is_closed(&question, "answered: v2 <b> &").await.pings);
    assert!(!team.home.path("ran").exists());
}

async fn a_command_answers_by_the_id_of_the_task(server: Server) {
    let team = Team::on(server).await;
    let dm = team.server.dm(0);
    let (asker, _) = team
        .ask(
            &dm,
            &[
                "ask", "--option", "staging", "--option", "eu west", "Where?",
            ],
        )
        .await;
    let task = team.home.json(&["tasks", "list"])["tasks"][0].clone();
    assert_eq!(task["waitingOn"]["options"], json!(["staging", "eu west"]));
    let answer = |text| {
        dm.command(&format!(
            "answer {} {text}",
            task["taskId"].as_str().unwrap()
        ))
    };
    team.is_told(&dm, answer("mars"), "staging, eu west").await;
    team.server.act(answer("EU West"));
    assert_eq!(asker.exit().stdout, "eu west\n");
}

async fn a_press_counts_though_its_acknowledgement_is_lost(server: Server) {
    let team = Team::on(server).await;
    let (asker, question) = team.ask(&team.server.dm(0), &["confirm", "Deploy?"]).await;
    team.server.inject(match team.server.platform() {
        Platform::Telegram => Fault::Stall.always().on("answercallbackquery"),
        Platform::Discord => Fault::Refused("Unknown interaction")
            .always()
            .on("POST interactions/*/*/callback"),
        // A reaction gets none.
        Platform::Matrix => Fault::Unavailable.once(),
        // Slack's travels over the socket, so here it is the first edit that fails.
        Platform::Slack => Fault::Refused("cant_update_message")
            .once()
            .on("chat.update"),
    });
    team.server.act(question.press("Yes"));
    assert_eq!(asker.exit().code, Some(0));
    team.is_closed(&question, "answered: Yes").await;
    team.server
        .wait_for_calls(1, |call| call.fault.is_some())
        .await;
}

async fn a_question_outlives_a_killed_daemon(server: Server) {
    let mut team = Team::on(server).await;
    let (asker, question) = team.ask(&team.server.dm(0), &["confirm", "Deploy?"]).await;
    team.daemon.stop_with(nix::sys::signal::SIGKILL);
    team.server.wait_for_open_sockets(0).await;
    team.daemon = team.home.serve();
    team.server.wait_until_connected().await;
    team.server.act(question.press("Yes"));
    assert_eq!(asker.exit().code, Some(0));
    team.is_closed(&question, "answered: Yes").await;
}

async fn a_press_after_the_asker_was_killed_is_no_answer(server: Server) {
    let team = Team::on(server).await;
    let dm = team.server.dm(0);
    let (asker, question) = team.ask(&dm, &["confirm", "Deploy?"]).await;
    drop(asker);
    team.is_told(&dm, question.press("Yes"), "the asker is gone")
        .await;
    team.is_closed(&question, "the asker is gone").await;
    assert_eq!(
        team.home.json(&["tasks", "list"])["tasks"][0]["status"],
        "cancelled"
    );
}

async fn request_permission(api: &Api, task: &str, command: &str) {
    let request = json!({
        "text": "Run this?", "detail": command, "permission": true, "options": ["Allow", "Deny"], "denials": ["Deny"],
    });
    assert_eq!(
        api.post(&format!("{task}/questions"), request).await.status,
        201
    );
}

async fn a_long_command_is_shown_whole_and_a_longer_one_offers_no_allow(server: Server) {
    let team = Team::on(server).await;
    let (api, dm) = (Api::of(&team.home), team.server.dm(0));
    let task = format!(
        "/v1/tasks/{}",
        team.home.create("fix", &["--to", &dm.target()])
    );
    let command: String = (0..90)
        .map(|n| format!("echo <@{n}> && ls *_{n}_* | wc\n"))
        .collect();
    request_permission(&api, &task, &command).await;
    let question = team
        .server
        .wait_for(&dm, |seen| !seen.buttons.is_empty())
        .await;
    let parts = team.server.messages(&dm);
    let lines = parts.iter().flat_map(|seen| seen.text.lines());
    assert_eq!(
        Vec::from_iter(lines.filter(|line| line.starts_with("echo"))),
        Vec::from_iter(command.lines())
    );
    assert!(parts.len() > 1 && !parts.iter().any(|seen| seen.pings));
    team.server.act(question.press("Allow"));
    team.is_closed(&question, "answered: Allow").await;

    request_permission(&api, &task, &command.repeat(100)).await;
    let cut = team.server.wait_for_text(&dm, "cannot be allowed").await;
    assert_eq!(
        Vec::from_iter(cut.buttons.iter().map(|it| &it.label)),
        ["Deny"]
    );
    let allow = question.buttons[0]
        .action
        .replace(id_of(&question), id_of(&cut));
    team.is_told_of_forgery(&dm, cut.press_action(&allow), "not one of the options")
        .await;
}

async fn the_requester_answers_a_question_but_grants_no_permission(server: Server) {
    let team = Team::on(server).await;
    let (group, requester) = (team.server.group(0), team.server.user(1));
    let (asker, question) = team
        .ask(&group, &["confirm", "--requester", &requester.id, "Go on?"])
        .await;
    team.server.act(question.press("Yes").by(&requester));
    assert_eq!(asker.exit().code, Some(0));

    let task = team.home.create(
        "fix",
        &["--to", &group.target(), "--requester", &requester.id],
    );
    request_permission(
        &Api::of(&team.home),
        &format!("/v1/tasks/{task}"),
        "rm -r build",
    )
    .await;
    let request = team.server.wait_for_text(&group, "rm -r build").await;
    team.is_told(&group, request.press("Allow").by(&requester), "not allowed")
        .await;
    assert!(team.home.show(&task)["waitingOn"].is_object());
}

#[tokio::test]
async fn of_answers_that_queued_up_in_an_outage_the_earliest_wins() {
    let mut team = Team::on_telegram().await;
    let mut asked = Vec::new();
    for group in 0..6 {
        asked.push(
            team.ask(&team.server.group(group), &["confirm", "Deploy?"])
                .await,
        );
    }
    // A reply is known by the id of the message that it answers.
    for task in team.home.json(&["tasks", "list"])["tasks"]
        .as_array()
        .unwrap()
    {
        eventually("the message's id", || {
            let shown = team.home.show(task["taskId"].as_str().unwrap());
            shown["deliveries"][0]["messageId"]
                .is_string()
                .then_some(())
        });
    }
    team.daemon.stop_with(nix::sys::signal::SIGKILL);
    for (_, question) in &asked {
        // A reply takes more reading than a press, and so would lose a race.
        team.server.act(question.reply("no"));
        team.server.act(question.press("Yes"));
    }
    team.daemon = team.home.serve();
    for (asker, _) in asked {
        assert_eq!(asker.exit().code, Some(1));
    }
}

#[tokio::test]
async fn a_listed_option_is_chosen_by_its_number_and_show_repeats_the_question() {
    let team = Team::on_telegram().await;
    let (dm, long) = (team.server.dm(0), "the one that is too long for any button");
    let (asker, question) = team
        .ask(
            &dm,
            &["ask", "--option", long, "--option", "short", "Which?"],
        )
        .await;
    let task = &team.home.json(&["tasks", "list"])["tasks"][0]["taskId"];
    let show = dm.command(&format!("show {}", task.as_str().unwrap()));
    team.is_told(&dm, show, "Which?").await;
    team.server.act(question.reply("2"));
    assert_eq!(asker.exit().stdout, "short\n");
}

#[tokio::test]
async fn the_timeout_of_a_lone_question_is_its_deadline() {
    let team = Team::on_telegram().await;
    let to = team.server.dm(0).target();
    let asker = Asker::start(
        &team.home,
        &["confirm", "--to", &to, "--timeout", "1s", "Deploy?"],
    );
    assert_eq!(asker.exit().code, Some(124));
}

#[tokio::test]
async fn a_question_in_a_telegram_channel_is_answered_from_a_dm_by_someone_who_may() {
    let team = Team::on_telegram().await;
    let (server, channel) = (&team.server, team.server.channel());
    let (asker, _) = team.ask(&channel, &["ask", "Which tag?"]).await;
    let question = server
        .wait_for(&channel, |seen| !seen.buttons.is_empty())
        .await;
    for (user, told) in [(1, "not allowed"), (0, "was taken")] {
        let dm = server.dm(user);
        server.act(question.press("Write an answer").by(&server.user(user)));
        let prompt = server.wait_for_text(&dm, "Which tag?").await;
        team.is_told(&dm, prompt.reply(&format!("v{user}")), told)
            .await;
    }
    assert_eq!(asker.exit().stdout, "v0\n");
    team.is_closed(&question, "answered: v0").await;
}
