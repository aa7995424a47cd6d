//! What a scripted agent asks of the chat.

use serde_json::{Value, json};
use taskbell_loopback::{Chat, Platform, Seen, Server};

use super::acp::coder;
use super::acp_sessions::Hosting;
use crate::support::{Daemon, Home, on_every_platform};

on_every_platform!(each_press_chooses_the_agents_option_of_that_kind);

struct Asking {
    _daemon: Daemon,
    hosting: Hosting,
    dm: Chat,
    server: Server,
}

impl Asking {
    fn on(server: Server, keys: &str) -> Self {
        let home = Home::on(
            &server,
            &coder("modes", &format!(", permissions = \"ask\"{keys}")),
        );
        Self {
            _daemon: home.serve(),
            hosting: Hosting(home),
            dm: server.dm(0),
            server,
        }
    }

    fn on_telegram(keys: &str) -> Self {
        Self::on(Server::start(Platform::Telegram), keys)
    }

    /// Gives the agent `prompt`, and `json` in the file of that name.
    fn prompt(&self, prompt: &str, json: Value) {
        std::fs::write(self.hosting.0.path(prompt), json.to_string()).unwrap();
        self.server
            .act(self.dm.command(&format!("ask coder {prompt}")));
    }

    async fn question(&self, text: &str) -> Seen {
        let is_it = |seen: &Seen| seen.text.contains(text) && seen.text.contains("Open until");
        self.server.wait_for(&self.dm, is_it).await
    }

    async fn told(&self, text: &str) -> Seen {
        self.server.wait_for_text(&self.dm, text).await
    }

    /// What the agent was last answered.
    fn result(&self) -> Value {
        let heard = self.hosting.0.read("heard");
        serde_json::from_str::<Value>(heard.lines().last().unwrap()).unwrap()["result"].take()
    }
}

fn labels(question: &Seen) -> Vec<&str> {
    question
        .buttons
        .iter()
        .map(|button| &*button.label)
        .collect()
}

async fn each_press_chooses_the_agents_option_of_that_kind(server: Server) {
    // A persistent agent asks through its host, and the others' through their wrapper.
    let asking = Asking::on(server, ", persistent = true");
    for (label, chosen) in [("Allow", "once"), ("A", "always"), ("Deny", "no")] {
        asking.prompt("write", Value::Null);
        let question = asking.question("Edit").await;
        assert_eq!(labels(&question), ["Allow", "A", "Deny"]);
        asking.server.act(question.press(label));
        asking.told(&format!("Chose {chosen}.")).await;
        let is_closed = |seen: &Seen| seen.id == question.id && seen.buttons.is_empty();
        asking.server.wait_for(&asking.dm, is_closed).await;
    }
}

#[tokio::test]
async fn a_change_that_only_an_earlier_update_held_is_shown() {
    let asking = Asking::on_telegram("");
    let old = "line\n".repeat(5000);
    let change = json!({ "type": "diff", "path": "/etc/motd", "oldText": old.clone() + "hello\n", "newText": old + "bye\n" });
    asking.prompt("change", change);
    let question = asking.question("/etc/motd").await;
    assert!(
        question.text.contains("-hello\n+bye") && labels(&question).contains(&"Allow"),
        "{question:#?}"
    );
}

#[tokio::test]
async fn a_change_too_large_to_show_can_only_be_denied() {
    let asking = Asking::on_telegram("");
    asking.prompt(
        "change",
        json!({ "type": "diff", "path": "/big", "newText": "line\n".repeat(5000) }),
    );
    assert_eq!(labels(&asking.question("/big").await), ["Deny"]);
}

#[tokio::test]
async fn silence_is_a_refusal_and_the_notice_says_why() {
    let asking = Asking::on_telegram(", answer_wait = \"1s\"");
    asking.prompt("write", Value::Null);
    asking.told("Edit (nobody answered)").await;
    assert_eq!(asking.result()["outcome"]["optionId"], "no");
}

#[test]
fn with_no_chat_to_ask_permission_is_refused_at_once() {
    let home = Home::new(&coder("modes", ", permissions = \"ask\""));
    assert_eq!(home.ok(&["acp", "--agent", "coder", "write"]), "Chose no.");
    let task = home.newest_task();
    assert!(
        task["terminalSummary"]
            .to_string()
            .contains("could not be asked"),
        "{task}"
    );
}

#[tokio::test]
async fn a_cancel_while_it_waits_grants_nothing() {
    let asking = Asking::on_telegram("");
    asking.prompt("write", Value::Null);
    let question = asking.question("Edit").await;
    let home = &asking.hosting.0;
    home.ok(&["tasks", "cancel", &home.newest_id()]);
    asking.server.act(question.press("Allow"));
    asking.told("Too late").await;
    let heard = home.read("heard");
    assert!(
        heard.contains("session/cancel") && !heard.contains("selected"),
        "{heard}"
    );
}

#[tokio::test]
async fn a_form_is_filled_in_a_field_at_a_time() {
    let asking = Asking::on_telegram("");
    let kinds = json!([{ "const": "a", "title": "Apple", "description": "red" }, { "const": "p", "title": "Pear" }]);
    let properties = json!({
        "a": { "type": "string", "title": "Which kind?", "oneOf": kinds },
        "b": { "type": "integer", "title": "How many?", "minimum": 1, "maximum": 9 },
        "c": { "type": "array", "title": "Which others?", "items": { "anyOf": kinds } },
        "d": { "type": "string", "title": "Which soil?", "enum": ["clay"] },
        "d_custom": { "type": "string" },
        "e": { "type": "string", "title": "Any remark?" },
        "f": { "type": "boolean", "title": "Water them?" },
        "g": { "type": "number", "title": "How much?" },
    });
    asking.prompt(
        "form",
        json!({ "type": "object", "properties": properties, "required": ["a", "b"] }),
    );
    let first = asking
        .question("About the orchard.\nWhich kind?\n• Apple: red")
        .await;
    assert_eq!(labels(&first), ["Apple", "Pear"]);
    asking.server.act(first.press("Pear"));
    for (asked, answer) in [
        ("How many?", "many"),
        ("give a whole number", "12"),
        ("from 1 to 9", "3"),
        ("Which others?", "pear, Apple"),
        ("Which soil?", "sand"),
        ("Any remark?", "skip this question"),
        ("Water them?", "no"),
        ("How much?", "1,000"),
        ("without a comma", "1,5"),
    ] {
        asking
            .server
            .act(asking.question(asked).await.reply(answer));
    }
    asking.told("Chose").await;
    let content =
        json!({ "a": "p", "b": 3, "c": ["p", "a"], "d_custom": "sand", "f": false, "g": 1.5 });
    assert_eq!(
        asking.result(),
        json!({ "action": "accept", "content": content })
    );
}

#[tokio::test]
async fn a_form_with_no_field_is_a_request_for_permission() {
    let asking = Asking::on_telegram("");
    asking.prompt("form", json!({ "type": "object", "properties": {} }));
    asking
        .server
        .act(asking.question("About the orchard.").await.press("Deny"));
    asking.told("Chose").await;
    assert_eq!(asking.result(), json!({ "action": "decline" }));
}
