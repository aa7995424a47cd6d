//! `POST /v1/chat/commands`, for a bot that does its own polling.

use serde_json::{Value, json};
use taskbell_loopback::{Platform, Server};

use crate::support::{Api, Daemon, Home, account};

struct Relayed {
    api: Api,
    _daemon: Daemon,
    home: Home,
    server: Server,
}

impl Relayed {
    /// User 0 is listed, and anyone may look.
    fn new(receive: &str) -> Self {
        let server = Server::start(Platform::Telegram);
        let bot = account(&server, "default", 0).replace("allow = [", "allow = [\"*\", ");
        let home = Home::new(&format!(
            "[jobs.backup]\ncommand = [\"true\"]\n\
             [jobs.deploy]\ncommand = [\"true\"]\nallow = [\"{}\"]\n\
             {bot}receive = {receive}\n",
            server.user(2).id
        ));
        let daemon = home.serve();
        Self {
            api: Api::of(&home),
            _daemon: daemon,
            home,
            server,
        }
    }

    fn has_polled(&self) -> bool {
        self.server
            .calls()
            .iter()
            .any(|call| call.method == "getupdates")
    }

    fn body(&self, group: u64, user: u64, fields: Value) -> Value {
        let mut body = json!({ "channel": "telegram", "to": self.server.group(group).target(), "userId": self.server.user(user).id });
        body.as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        body
    }

    async fn ask(&self, group: u64, user: u64, fields: Value) -> Value {
        self.api
            .post("/v1/chat/commands", self.body(group, user, fields))
            .await
            .ok()
    }
}

#[tokio::test]
async fn the_board_and_its_buttons_keep_to_their_chat() {
    let bot = Relayed::new("false");
    let id = bot.home.create(
        "render",
        &[
            "--to",
            &bot.server.group(0).target(),
            "--metadata",
            r#"{"seed":"s3"}"#,
        ],
    );
    for text in ["", "/tasks", "/jobs@my_bot show ID", "/status"] {
        let answer = bot
            .ask(0, 1, json!({ "text": text.replace("ID", &id) }))
            .await;
        let text = answer["text"].as_str().unwrap();
        assert!(text.contains("render") && !text.contains("s3"), "{answer}");
    }
    let card = bot.ask(0, 0, json!({ "text": format!("show {id}") })).await;
    let stop = json!({ "button": card["buttons"][0][0]["action"] });
    assert_eq!(bot.ask(1, 0, stop.clone()).await["private"], true);
    assert_eq!(bot.home.show(&id)["status"], "running");
    bot.ask(0, 0, stop).await;
    assert_eq!(bot.home.show(&id)["status"], "cancelled");
    assert!(!bot.has_polled());
}

#[tokio::test]
async fn someone_who_may_only_look_can_cancel_their_own_task_and_do_no_more() {
    let bot = Relayed::new("false");
    let (group, asker) = (bot.server.group(0).target(), bot.server.user(1).id);
    let id = bot
        .home
        .create("render", &["--to", &group, "--requester", &asker]);
    for (group, user, command) in [
        (0, 2, "cancel ID"),
        (1, 1, "cancel ID"),
        (0, 1, "notify ID silent"),
    ] {
        let answer = bot
            .ask(group, user, json!({ "text": command.replace("ID", &id) }))
            .await;
        assert!(
            answer["private"] == true && bot.home.show(&id)["status"] == "running",
            "{answer}"
        );
    }
    bot.ask(0, 1, json!({ "text": format!("cancel {id}") }))
        .await;
    assert_eq!(bot.home.show(&id)["status"], "cancelled");
}

#[tokio::test]
async fn an_event_that_is_passed_on_twice_starts_one_job() {
    let bot = Relayed::new("\"api\"");
    let run = json!({ "text": "run backup", "eventId": "7" });
    assert_ne!(bot.ask(0, 0, run.clone()).await["text"], "");
    assert_eq!(bot.ask(0, 0, run).await["text"], "");
    assert_eq!(bot.home.json(&["tasks", "list"])["count"], 1);
}

#[tokio::test]
async fn a_question_is_answered_through_the_bot() {
    let bot = Relayed::new("\"api\"");
    let group = bot.server.group(0);
    let mut command = bot
        .home
        .command(&["ask", "--to", &group.target(), "Which branch?"]);
    let asker = command
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let question = bot.server.wait_for_text(&group, "Which branch?").await;
    bot.ask(0, 0, json!({ "text": "main", "replyToId": question.id }))
        .await;
    assert_eq!(asker.wait_with_output().unwrap().stdout, b"main\n");
    assert!(!bot.has_polled());
}

#[tokio::test]
async fn a_request_that_makes_no_sense_is_refused() {
    let bot = Relayed::new("false");
    for (fields, status) in [
        (json!({}), 400),
        (json!({ "text": "", "button": "list" }), 400),
        (json!({ "text": "", "userId": "*" }), 400),
        (json!({ "text": "", "role": "admin" }), 400),
        (json!({ "text": "", "to": "nowhere" }), 400),
        (json!({ "text": "", "accountId": "other" }), 404),
    ] {
        let answer = bot
            .api
            .post("/v1/chat/commands", bot.body(0, 0, fields))
            .await;
        assert_eq!(answer.status, status, "{answer:?}");
    }
}

#[tokio::test]
async fn a_role_decides_in_place_of_the_list_who_sees_a_task_and_answers_it() {
    let bot = Relayed::new("\"api\"");
    let (group, asker) = (bot.server.group(0), bot.server.user(1).id);
    // User 0 is the listed one.
    for (user, role, may) in [
        (0, "member", false),
        (1, "none", false),
        (1, "member", true),
        (2, "moderator", true),
    ] {
        let text = format!("Which branch, {role} {user}?");
        let id = (bot.home).create("render", &["--to", &group.target(), "--requester", &asker]);
        let path = format!("/v1/tasks/{id}/questions");
        bot.api.post(&path, json!({ "text": text })).await;
        let question = bot.server.wait_for_text(&group, &text).await;

        let board = bot.ask(0, user, json!({ "text": "", "role": role })).await;
        let is_shown = board["text"].as_str().unwrap().contains("render");
        assert_eq!(
            (is_shown, &board["private"]),
            (may, &json!(true)),
            "{board}"
        );
        let answer = json!({ "text": "main", "replyToId": question.id, "role": role });
        bot.ask(0, user, answer).await;
        assert_eq!(bot.home.show(&id)["waitingOn"].is_null(), may, "{role}");
    }
}

#[tokio::test]
async fn a_hosts_moderator_starts_only_work_that_lists_them() {
    let bot = Relayed::new("false");
    for (user, job, role, answer) in [
        (1, "backup", "moderator", "no job that you may start"),
        (2, "backup", "moderator", "choose from: deploy"),
        (2, "deploy", "member", "moderator"),
    ] {
        let command = json!({ "text": format!("run {job}"), "role": role });
        let said = bot.ask(0, user, command).await["text"].to_string();
        assert!(said.contains(answer), "{said}");
    }
    assert_eq!(bot.home.json(&["tasks", "list"])["count"], 0);

    let command = json!({ "text": "run deploy", "role": "moderator" });
    bot.ask(0, 2, command).await;
    assert_eq!(bot.home.json(&["tasks", "list"])["count"], 1);
}

#[tokio::test]
async fn a_host_with_keys_of_its_own_names_the_session() {
    let bot = Relayed::new("false");
    let session = "agent:main:main";
    bot.home.create("render", &["--session", session]);
    let named = json!({ "text": "/tasks", "sessionKey": session });
    let shows_it = |answer: Value| answer["text"].as_str().unwrap().contains("render");
    assert!(!shows_it(bot.ask(0, 0, json!({ "text": "/tasks" })).await));
    assert!(shows_it(bot.ask(0, 0, named.clone()).await));

    let narrow = super::holder(&bot.home, "bot", &["bot:telegram"]);
    let refused = narrow.post("/v1/chat/commands", bot.body(0, 0, named));
    refused.await.problem(403, "forbidden", "");
}
