//! OpenClaw's rules, case by case.

use serde_json::{Map, Value, json};
use taskbell_core::route::{Origin, SessionKey, Target};
use taskbell_core::session::LastRoute;
use taskbell_core::{NewTask, RuntimeKind, Timestamp};

use super::recorded;
use crate::shell::Shell;
use crate::source::{Layout, Source};

fn cases(table: &str) -> Vec<Value> {
    let cases: Vec<Value> =
        serde_json::from_value(recorded(&format!("cases/{table}.json"))).unwrap();
    assert!(!cases.is_empty());
    cases
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[tokio::test]
#[ignore = "needs TASKBELL_OPENCLAW_FIXTURES"]
async fn a_signal_leaves_the_same_status() {
    let shell = Shell::new();
    for case in cases("precedence") {
        let id = shell.ok(&["create", "--task", "x", "--queued"]).await;
        let signal = async |name| {
            let args: &[&str] = match name {
                "queued" => return,
                "running" => &["start", &id],
                "progress" => &["progress", &id, "half"],
                "operator:cancel" => &["cancel", &id],
                status => &["finish", &id, "--status", status],
            };
            // Some are refused; what counts is the status that they leave.
            let _ = shell.run(args, &mut Vec::new()).await;
        };
        signal(text(&case["current"])).await;
        assert_eq!(shell.json(&["show", &id]).await["status"], case["current"]);
        signal(text(&case["signal"])).await;
        assert_eq!(
            shell.json(&["show", &id]).await["status"],
            case["status"],
            "{case}"
        );
    }
}

#[tokio::test]
#[ignore = "needs TASKBELL_OPENCLAW_FIXTURES"]
async fn an_origin_is_filled_to_the_same_route() {
    let Shell { registry, .. } = &Shell::new();
    for (number, case) in cases("origin-fill").into_iter().enumerate() {
        let session: SessionKey = format!("agent:main:case{number}").parse().unwrap();
        let stored: Option<LastRoute> = serde_json::from_value(case["stored"].clone()).unwrap();
        registry
            .sessions()
            .open(
                session.clone(),
                stored.map(Origin::from).unwrap_or_default(),
            )
            .await
            .unwrap();
        let mut new = NewTask::new(RuntimeKind::Subagent, "x");
        new.requester_session_key = Some(session);
        new.requester_origin = serde_json::from_value(case["origin"].clone()).unwrap();
        assert_eq!(
            json!(registry.tasks().create(new).await.unwrap().task.route),
            case["route"],
            "{case}"
        );
    }
}

#[test]
#[ignore = "needs TASKBELL_OPENCLAW_FIXTURES"]
fn a_session_key_names_the_same_agent_and_kind_of_chat() {
    for case in cases("session-keys") {
        let key: SessionKey = text(&case["key"]).parse().unwrap();
        assert_eq!(
            json!({ "key": case["key"], "agentId": key.agent(), "chatKind": key.chat_kind() }),
            case
        );
    }
}

#[test]
#[ignore = "needs TASKBELL_OPENCLAW_FIXTURES"]
fn a_conversation_gets_the_same_session_key() {
    for case in cases("session-key-build") {
        let field = |name: &str| case["conversation"][name].as_str();
        let [agent, scope, channel, kind, peer] =
            ["agentId", "dmScope", "channel", "peerKind", "peerId"]
                .map(|name| field(name).unwrap());
        let infix = match (channel, kind) {
            ("telegram", _) => "",
            (_, "direct") => "user:",
            _ => "channel:",
        };
        let target: Target = format!("{channel}:{infix}{peer}").parse().unwrap();
        let account = field("accountId")
            .map(|id| id.parse().unwrap())
            .unwrap_or_default();
        let key = SessionKey::of(
            &agent.parse().unwrap(),
            scope.parse().unwrap(),
            &account,
            &target,
        );
        assert_eq!(key.as_str(), case["key"], "{case}");
    }
}

#[tokio::test]
#[ignore = "needs TASKBELL_OPENCLAW_FIXTURES"]
async fn a_task_gets_the_same_findings() {
    let column = |field: &str| -> String {
        field
            .chars()
            .flat_map(|c| {
                c.is_uppercase()
                    .then_some('_')
                    .into_iter()
                    .chain(c.to_lowercase())
            })
            .collect()
    };
    for case in cases("audit") {
        let (shell, source) = (Shell::new(), Source::new(Layout::OneFile));
        source.task(
            "t1",
            case["task"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(k, v)| (column(k), v.clone()))
                .collect(),
        );
        shell
            .clock
            .jump_to(Timestamp::from_millis(case["now"].as_i64().unwrap()));
        shell.import(source.path()).await;
        let mut findings: Vec<Map<_, _>> =
            serde_json::from_value(shell.json(&["audit"]).await["findings"].take()).unwrap();
        for finding in &mut findings {
            finding.retain(|field, _| ["severity", "code", "ageMs"].contains(&field.as_str()));
        }
        assert_eq!(json!(findings), case["findings"], "{case}");
    }
}
