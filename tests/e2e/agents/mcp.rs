//! `taskbell mcp`, spoken to in raw JSON-RPC.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::{SESSION, Team};
use crate::support::{Api, Home, eventually};

struct Client {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    requests: u64,
}

impl Client {
    fn start(command: &mut Command) -> Self {
        Self::declaring(&json!({}), command)
    }

    /// One that can wait in the background.
    fn with_tasks(command: &mut Command) -> Self {
        Self::declaring(
            &json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } }),
            command,
        )
    }

    fn declaring(capabilities: &Value, command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut client = Self {
            lines: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
            requests: 0,
        };
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": { "name": "test", "version": "1" } });
        assert_eq!(
            client.request("initialize", hello)["serverInfo"]["name"],
            "taskbell"
        );
        client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        let answer = self.exchange(method, params);
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].clone()
    }

    /// Anything on stdout but the answer fails the test.
    fn exchange(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        self.send(
            &json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": params }),
        );
        let answer: Value = serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
        assert_eq!(answer["id"], self.requests, "{answer}");
        answer
    }

    /// Calls a tool that must answer with a task, and returns what names that.
    fn leave(&mut self, tool: &str, arguments: Value) -> Value {
        let task = self.request(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        );
        assert!(
            task["resultType"] == "task" && task["status"] == "working",
            "{task}"
        );
        json!({ "taskId": task["taskId"] })
    }

    fn outcome_of(&mut self, wait: &Value) -> Value {
        let completed = || {
            Some(self.request("tasks/get", wait.clone())).filter(|it| it["status"] == "completed")
        };
        eventually("the wait to end", completed)["result"]["structuredContent"].clone()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.request(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        );
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].clone()
    }

    fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.request(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        );
        assert_eq!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    fn close(mut self) {
        assert!(self.child.wait().unwrap().success());
        assert!(self.lines.next().is_none());
    }
}

#[test]
fn a_call_that_was_cut_inside_an_emoji_is_answered() {
    let team = Team::new("");
    let mut client = Client::start(&mut team.home.command(&["mcp", "--session", SESSION]));
    let params = r#"{"name":"create_task","arguments":{"task":"count \ud83d"}}"#;
    let call = format!(r#"{{"jsonrpc":"2.0","id":"cut","method":"tools/call","params":{params}}}"#);
    writeln!(client.child.stdin.as_ref().unwrap(), "{call}").unwrap();
    let answer: Value = serde_json::from_str(&client.lines.next().unwrap().unwrap()).unwrap();
    let id = answer["result"]["structuredContent"]["taskId"].as_str();
    assert_eq!(team.home.show(id.unwrap())["task"], "count \u{fffd}");
}

#[test]
fn work_is_recorded_and_announced_with_no_daemon() {
    let team = Team::new("");
    let mut client = Client::start(&mut team.home.command(&["mcp", "--to", &team.thread.target()]));
    let id = client.call(
        "create_task",
        json!({ "task": "count the sheep", "label": "census" }),
    )["taskId"]
        .clone();
    client.call(
        "report_progress",
        json!({ "id": id, "summary": "40 so far" }),
    );
    assert!(
        client.call("session_status", json!({}))["text"]
            .as_str()
            .unwrap()
            .contains("40 so far")
    );
    assert_eq!(
        client.call("wait_for_task", json!({ "id": id, "seconds": 0 }))["status"],
        "running"
    );
    let finished = client.call(
        "finish_task",
        json!({ "id": id, "status": "succeeded", "summary": "99 sheep" }),
    );
    assert_eq!(finished["deliveryStatus"], "delivered");
    assert!(matches!(&team.texts()[..], [only] if only.contains("99 sheep")));
    assert_eq!(
        client.call("list_tasks", json!({}))["tasks"][0]["title"],
        "census"
    );
    assert!(
        client
            .refusal("cancel_task", json!({ "id": id }))
            .contains("already ended")
    );
    assert!(
        client
            .refusal("finish_task", json!({ "id": id, "status": "done" }))
            .contains("succeeded")
    );

    // An idle server holds no lock, so another command can send.
    team.home
        .ok(&["send", "--to", &team.thread.target(), "from a terminal"]);
    assert_eq!(team.texts().len(), 2);
    client.close();
}

#[tokio::test]
async fn with_a_daemon_it_shows_what_the_chat_is_shown() {
    let team = Team::new("");
    let (_daemon, api) = (team.home.serve(), Api::of(&team.home));
    let mut client = Client::start(
        team.home
            .command(&["mcp", "--to", &team.thread.target()])
            .env("TASKBELL_SESSION", SESSION),
    );
    let id = client.call("create_task", json!({ "task": "count the sheep" }))["taskId"].clone();
    assert_eq!(
        client.call("cancel_task", json!({ "id": id }))["status"],
        "cancelled"
    );
    team.server
        .wait_for_text(&team.thread, "count the sheep")
        .await;
    team.home
        .wait_until(id.as_str().unwrap(), "deliveryStatus", "delivered");
    let over_http = api
        .get(&format!("/v1/sessions/{SESSION}/status"))
        .await
        .ok();
    assert_eq!(over_http["focus"]["taskId"], id);
    assert_eq!(
        client.call("session_status", json!({}))["focus"],
        over_http["focus"]
    );
    client.close();
}

#[test]
fn another_sessions_task_is_as_good_as_missing_here_or_from_another_machine() {
    let (home, elsewhere) = (Home::new(""), Home::new(""));
    let (_daemon, api) = (home.serve(), Api::of(&home));
    let theirs = home.create(
        "a secret plan",
        &["--session", "agent:main:other", "--run-id", "their-run"],
    );
    let ours = home.create("our own", &["--session", SESSION]);
    let before = home.show(&theirs);
    let mut remote = elsewhere.command(&["mcp", "--session", SESSION]);
    remote
        .env("TASKBELL_URL", &api.url)
        .env("TASKBELL_API_TOKEN", &api.token);
    for mut command in [home.command(&["mcp", "--session", SESSION]), remote] {
        let mut client = Client::start(&mut command);
        let listed = client.call("list_tasks", json!({}));
        assert_eq!(
            (&listed["tasks"][0]["taskId"], &listed["tasks"][1]),
            (&json!(ours), &Value::Null)
        );
        assert_eq!(client.call("session_status", json!({}))["active"], 1);
        assert_eq!(
            client.call(
                "report_progress",
                json!({ "id": &ours[..8], "summary": "on it" })
            )["taskId"],
            ours
        );
        assert!(
            client
                .refusal("cancel_task", json!({ "id": SESSION }))
                .contains("name the task by its id")
        );
        for id in [&theirs, &theirs[..8], "their-run", "agent:main:other"] {
            for (tool, arguments) in [
                ("show_task", json!({ "id": id })),
                ("wait_for_task", json!({ "id": id })),
                ("cancel_task", json!({ "id": id })),
                ("report_progress", json!({ "id": id, "summary": "x" })),
                ("finish_task", json!({ "id": id, "status": "failed" })),
                ("create_task", json!({ "task": "x", "parentId": id })),
            ] {
                assert!(
                    client
                        .refusal(tool, arguments)
                        .starts_with("no task matches"),
                    "{tool} {id}"
                );
            }
        }
        client.close();
    }
    assert_eq!(home.show(&theirs), before);
}

#[test]
fn a_task_lives_while_its_server_does_unless_it_has_a_lease_of_its_own() {
    let team = Team::new("[tasks]\nlost_grace = \"3s\"");
    let mut client = Client::start(&mut team.home.command(&["mcp", "--to", &team.thread.target()]));
    let mut create = |arguments| {
        client.call("create_task", arguments)["taskId"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let servers = create(json!({ "task": "count the sheep" }));
    let long = create(json!({ "task": "shear them", "leaseSeconds": 3600 }));
    let short = create(json!({ "task": "feed them", "leaseSeconds": 12 }));
    let sweep_until_lost = |id: &str| {
        eventually("a task to be lost", || {
            std::thread::sleep(std::time::Duration::from_millis(400));
            team.home.ok(&["tasks", "maintenance", "--apply"]);
            (team.home.show(id)["status"] == "lost").then_some(())
        });
    };
    // This takes longer than the server's lease and the grace together.
    sweep_until_lost(&short);
    assert_eq!(team.home.show(&servers)["status"], "running");
    client.child.kill().unwrap();
    client.child.wait().unwrap();
    sweep_until_lost(&servers);
    assert_eq!(team.home.show(&long)["status"], "running");
    assert!(
        team.texts()
            .iter()
            .any(|text| text.contains("count the sheep") && text.contains("lost"))
    );
}

#[test]
fn with_no_chat_named_it_serves_the_one_that_asked_its_agent_or_else_the_default() {
    let team = Team::new("default_to = \"slack:channel:C0DEFAULT\"");
    let home = &team.home;
    let private = home.create("a secret plan", &[]);
    let mut client = Client::start(&mut home.command(&["mcp"]));
    assert_eq!(
        client.call("list_tasks", json!({}))["tasks"][0]["taskId"],
        private
    );
    client.close();

    let session = "agent:coder:acp:1";
    let prompt = home.create(
        "a prompt",
        &["--to", &team.thread.target(), "--child", session],
    );
    let mut client = Client::start(home.command(&["mcp"]).env("TASKBELL_ACP_SESSION", session));
    assert!(
        client
            .refusal("show_task", json!({ "id": private }))
            .starts_with("no task matches")
    );
    assert_eq!(
        client.call("create_task", json!({ "task": "x" }))["route"],
        home.show(&prompt)["route"]
    );
    client.close();
}

#[test]
fn no_tool_claims_to_reach_the_open_world() {
    let home = Home::new("");
    let mut client = Client::start(&mut home.command(&["mcp", "--session", SESSION]));
    let tools = client.request("tools/list", json!({}));
    let tools = tools["tools"].as_array().unwrap();
    assert!(
        !tools.is_empty()
            && tools
                .iter()
                .all(|tool| tool["annotations"]["openWorldHint"] == false)
    );
    client.close();
}

#[test]
fn it_does_not_start_without_a_session_or_a_client() {
    let home = Home::new("");
    home.run(&["mcp"]).assert_refused(2, "--session");
    home.run(&["mcp", "--to", "telegram"])
        .assert_refused(2, "give a chat too");
    home.run(&["mcp", "--session", SESSION])
        .assert_refused(1, "no MCP client");
    let (_daemon, api) = (home.serve(), Api::of(&home));
    home.configure(&format!(
        "[remote]\nurl = '{}'\ntoken = '{}'",
        api.url, api.token
    ));
    home.run(&["mcp", "--to", "telegram:1"])
        .assert_refused(2, "pass the --session");
}

#[tokio::test]
async fn an_agent_asks_its_user_and_a_question_that_it_leaves_is_withdrawn() {
    let team = Team::new("");
    let _daemon = team.home.serve();
    let mut client = Client::start(&mut team.home.command(&["mcp", "--to", &team.thread.target()]));
    let refusal = client.refusal(
        "ask_user",
        json!({ "text": "Which?", "options": ["a", "a"], "seconds": 0 }),
    );
    assert!(refusal.contains("the same"), "{refusal}");
    let asked = client.call(
        "ask_user",
        json!({ "text": "Which?", "options": ["a", "b"], "seconds": 0 }),
    );
    assert_eq!(asked["status"], "open");
    team.server.act(
        team.server
            .wait_for_text(&team.thread, "Which?")
            .await
            .press("b"),
    );
    let closed = client.call(
        "wait_for_answer",
        json!({ "questionId": asked["questionId"], "seconds": 80 }),
    );
    assert_eq!(closed["answer"], "b");

    client.call("ask_user", json!({ "text": "And then?", "seconds": 0 }));
    team.server.wait_for_text(&team.thread, "And then?").await;
    client.close();
    team.server
        .wait_for_text(&team.thread, "the asker is gone")
        .await;
}

#[test]
fn an_agent_sends_files_from_its_own_folder_and_no_others() {
    let team = Team::new("");
    let (home, folder) = (&team.home, team.home.path("project"));
    std::fs::create_dir(&folder).unwrap();
    for file in ["project/report.txt", "project/.env", "private.txt"] {
        std::fs::write(home.path(file), file).unwrap();
    }
    std::fs::write(folder.join("key"), team.server.bot(0).token).unwrap();
    std::os::unix::fs::symlink(home.path("private.txt"), folder.join("link.txt")).unwrap();
    let mut command = home.command(&["mcp", "--to", &team.thread.target()]);
    let mut client = Client::start(command.current_dir(folder));
    let id = client.call("create_task", json!({ "task": "report" }))["taskId"].take();
    let attach = json!([
        "report.txt",
        "link.txt",
        ".env",
        "../priv*",
        "../absent",
        "key",
        home.path("config.toml")
    ]);
    client.call(
        "finish_task",
        json!({ "id": id, "status": "succeeded", "attach": attach }),
    );

    let seen = team.server.messages(&team.thread);
    let files: Vec<_> = seen
        .iter()
        .flat_map(|seen| &seen.file)
        .map(|file| &file.name)
        .collect();
    assert_eq!(files, ["report.txt"]);
    let left_out =
        "link.txt, .env, priv*, absent, key, config.toml (hidden, or outside the task's folder)";
    assert!(seen[0].text.contains(left_out), "{}", seen[0].text);
}

#[test]
fn a_wait_in_the_background_outlives_its_server_and_stopping_it_cancels_nothing() {
    let home = Home::new("");
    let start = |session| Client::with_tasks(&mut home.command(&["mcp", "--session", session]));
    let id = home.create("count the sheep", &["--session", SESSION]);
    let mut client = start(SESSION);
    assert_eq!(
        client.call("wait_for_task", json!({ "id": id, "seconds": 0 }))["status"],
        "running"
    );
    let wait = client.leave("wait_for_task", json!({ "id": id }));
    client.request("tasks/cancel", wait.clone());
    client.close();
    assert_eq!(home.show(&id)["status"], "running");

    let mut client = start(SESSION);
    assert_eq!(
        client.request("tasks/get", wait.clone())["status"],
        "working"
    );
    home.succeed(&id, "99 sheep");
    assert_eq!(client.outcome_of(&wait)["terminalSummary"], "99 sheep");
    assert_eq!(
        client.call("wait_for_task", json!({ "id": id }))["status"],
        "succeeded"
    );
    let mut stranger = start("agent:main:slack:channel:other");
    for wait in [wait, json!({ "taskId": "task:" }), json!({ "taskId": id })] {
        assert_eq!(
            stranger.exchange("tasks/get", wait)["error"]["code"],
            -32602
        );
    }
}

#[test]
fn claude_finds_what_its_own_shell_started_for_another_chat() {
    let home = Home::new("");
    let id = home.create(
        "build",
        &[
            "--to",
            "telegram:2",
            "--child",
            "agent:claude-code:shell:s1",
        ],
    );
    let mut command = home.command(&["mcp", "--session", SESSION]);
    Client::with_tasks(command.env("CLAUDE_CODE_SESSION_ID", "s1"))
        .leave("wait_for_task", json!({ "id": id }));
    Client::with_tasks(command.env("CLAUDE_CODE_SESSION_ID", "s2"))
        .refusal("wait_for_task", json!({ "id": id }));
}

#[tokio::test]
async fn a_question_in_the_background_outlives_its_server_until_the_wait_is_stopped() {
    let Team {
        server,
        home,
        thread,
    } = &Team::new("");
    let _daemon = home.serve();
    let start = || Client::with_tasks(&mut home.command(&["mcp", "--to", &thread.target()]));
    let mut client = start();
    let wait = client.leave(
        "ask_user",
        json!({ "text": "Which?", "options": ["a", "b"] }),
    );
    client.close();
    let mut stranger =
        Client::with_tasks(&mut home.command(&["mcp", "--session", "agent:other:main"]));
    for method in ["tasks/get", "tasks/cancel"] {
        assert_eq!(
            stranger.exchange(method, wait.clone())["error"]["code"],
            -32602
        );
    }
    server.act(server.wait_for_text(thread, "Which?").await.press("b"));
    let mut client = start();
    assert_eq!(client.outcome_of(&wait)["answer"], "b");

    let wait = client.leave("ask_user", json!({ "text": "And then?" }));
    client.request("tasks/cancel", wait.clone());
    assert_eq!(client.outcome_of(&wait)["status"], "withdrawn");
}
