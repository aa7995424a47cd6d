//! The main job: a parent agent serves two people in one group, who each fan out five tasks at the same time.

use serde_json::{Value, json};
use taskbell_loopback::{Chat, Platform, Seen, Server};

use crate::support::{Api, Daemon, Home};

const PEOPLE: [&str; 2] = ["Ann", "Bob"];
const INBOX: &str = "/v1/agents/main/inbox";

struct Group {
    server: Server,
    home: Home,
    api: Api,
    topic: Chat,
    /// The id of each person's message.
    asks: [String; 2],
    /// The people's tasks in turn, each with its title.
    tasks: Vec<(String, String)>,
    _daemon: Daemon,
}

impl Group {
    async fn ask(config: &str) -> Self {
        let server = Server::start(Platform::Telegram);
        let (home, topic) = (
            Home::on(&server, config),
            server.thread(&server.group(0), 0),
        );
        let (_daemon, api) = (home.serve(), Api::of(&home));
        api.get(INBOX).await.ok();
        let asks = [1, 2].map(|user| {
            let asked = server.act(topic.say("Look into it, please").by(&server.user(user)));
            asked.payload["message"]["message_id"].to_string()
        });
        let mut tasks = Vec::new();
        for number in 1..=5 {
            for (name, message) in PEOPLE.iter().zip(&asks) {
                let title = format!("{name}'s source {number}");
                let origin = json!({ "to": topic.target(), "replyToId": message });
                let session = "agent:main:telegram:group:team";
                let new = json!({ "label": title, "requesterOrigin": origin, "requesterSessionKey": session });
                tasks.push((api.create(new).await, title));
            }
        }
        Self {
            server,
            home,
            api,
            topic,
            asks,
            tasks,
            _daemon,
        }
    }

    /// Ends these tasks all at once. Each person's second one fails.
    async fn end(&self, which: std::ops::Range<usize>) {
        let end = async |(task, title): &(String, String)| {
            let report = match title.ends_with('2') {
                true => json!({ "status": "failed", "error": "no data" }),
                false => json!({ "status": "succeeded", "summary": "found" }),
            };
            self.api.post(&format!("{task}/finish"), report).await.ok();
        };
        futures_util::future::join_all(self.tasks[which].iter().map(end)).await;
    }

    /// The agent: it is silent until nothing remains, and then answers for all the results.
    async fn serve(&self, mut events: usize) {
        while events > 0 {
            let inbox = self.api.get(&format!("{INBOX}?wait=55s")).await.ok();
            for event in inbox["events"].as_array().unwrap() {
                let reply = (event["remaining"] == 0).then(|| reply_to(event));
                let path = format!("/v1/inbox/{}/ack", event["id"].as_str().unwrap());
                self.api.post(&path, json!({ "reply": reply })).await.ok();
                events -= 1;
            }
        }
    }

    /// What each person was told, once every task is delivered.
    fn answers(&self) -> [String; 2] {
        for (task, _) in &self.tasks {
            let id = task.trim_start_matches("/v1/tasks/");
            self.home.wait_until(id, "deliveryStatus", "delivered");
        }
        let messages = self.server.messages(&self.topic);
        for Seen {
            replies_to, text, ..
        } in &messages
        {
            println!("In reply to {replies_to:?}:\n{text}");
        }
        assert_eq!(messages.len(), 2);
        self.asks.each_ref().map(|message| {
            let is_theirs = |seen: &&Seen| seen.replies_to.as_ref() == Some(message);
            messages.iter().find(is_theirs).unwrap().text.clone()
        })
    }
}

fn reply_to(event: &Value) -> String {
    let results = event["results"]
        .as_array()
        .unwrap()
        .iter()
        .chain([&event["task"]]);
    let (found, failed): (Vec<_>, Vec<_>) = results.partition(|task| task["status"] == "succeeded");
    let failed = Vec::from_iter(failed.iter().filter_map(|task| task["label"].as_str()));
    format!(
        "{} sources answered; {} did not.",
        found.len(),
        failed.join(", ")
    )
}

#[tokio::test]
async fn each_person_gets_one_reply_to_their_own_message() {
    let group = Group::ask("").await;
    tokio::join!(group.end(0..10), group.serve(10));
    let expected = PEOPLE.map(|name| format!("4 sources answered; {name}'s source 2 did not."));
    assert_eq!(group.answers(), expected);
}

#[tokio::test]
async fn if_the_agent_is_killed_halfway_each_still_gets_one_true_message() {
    let group = Group::ask("[delivery]\nhandoff_deadline = \"2s\"").await;
    tokio::join!(group.end(0..5), group.serve(5));
    group.end(5..10).await;
    for (answer, name) in group.answers().iter().zip(PEOPLE) {
        let start = format!("❌ 4 of 5 tasks succeeded\n❌ {name}'s source 2 · failed");
        assert!(
            answer.starts_with(&start) && answer.lines().count() == 2,
            "{answer}"
        );
    }
}
