//! Two ledgers, imported and read at the time of the recording, against what OpenClaw printed for them.

use std::mem::discriminant;

use serde_json::{Value, json};

use super::{fixture, recorded};
use crate::shell::Shell;
use crate::source::contents;

const OLDER: &str = "2026.5.28";
const VERSIONS: [&str; 2] = [OLDER, "2026.9.6"];

async fn imported(version: &str) -> Shell {
    let (shell, dir) = (Shell::new(), fixture(&format!("{version}/state")));
    let before = contents(&dir);
    assert_eq!(shell.import(&dir).await["skipped"], json!([]));
    assert!(contents(&dir) == before);
    shell
}

#[derive(Clone, Copy, PartialEq)]
enum Compare {
    Values,
    Shapes,
}

/// The values that may differ, each with its reason.
fn is_excepted(path: &str, theirs: &Value, ours: &Value) -> bool {
    // The wording is our own.
    let is_wording = path.ends_with("/detail") && ours.is_string();
    // 2026.5 makes up an owner for a cron task that has none; we follow 2026.9, which prints it empty.
    let is_made_up_owner = path.ends_with("/ownerKey")
        && ours == ""
        && theirs
            .as_str()
            .is_some_and(|key| key.starts_with("system:cron:"));
    is_wording || is_made_up_owner
}

/// Asserts that all that OpenClaw printed is in ours, which may have more keys.
fn assert_covers(path: &str, theirs: &Value, ours: &Value, compare: Compare) {
    assert_eq!(
        discriminant(ours),
        discriminant(theirs),
        "{path}: ours is {ours}, theirs is {theirs}"
    );
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => {
            for (key, value) in theirs {
                let path = format!("{path}/{key}");
                assert_covers(
                    &path,
                    value,
                    ours.get(key).unwrap_or_else(|| panic!("{path} is missing")),
                    compare,
                );
            }
        }
        (Value::Array(theirs), Value::Array(ours)) => {
            assert!(
                compare == Compare::Shapes || ours.len() == theirs.len(),
                "{path} has {} items",
                ours.len()
            );
            for (index, (theirs, ours)) in theirs.iter().zip(ours).enumerate() {
                assert_covers(&format!("{path}/{index}"), theirs, ours, compare);
            }
        }
        _ if compare == Compare::Shapes || is_excepted(path, theirs, ours) => {}
        _ => assert_eq!(ours, theirs, "{path}"),
    }
}

/// 2026.5 also calls a blocked flow stale when it has ended. We follow 2026.9, so that finding and its counts go.
fn without_the_ended_blocked_flow(mut audit: Value) -> Value {
    let findings = audit["findings"].as_array_mut().unwrap();
    findings.retain(|finding| {
        finding["code"] != "stale_blocked" || finding["flow"]["endedAt"].is_null()
    });
    for count in [
        "/count",
        "/filteredCount",
        "/displayed",
        "/summary/taskFlows/total",
        "/summary/taskFlows/warnings",
        "/summary/taskFlows/byCode/stale_blocked",
        "/summary/combined/total",
        "/summary/combined/warnings",
    ] {
        let count = audit.pointer_mut(count).unwrap();
        *count = json!(count.as_u64().unwrap() - 1);
    }
    audit
}

#[tokio::test]
#[ignore = "needs TASKBELL_OPENCLAW_FIXTURES"]
async fn list_audit_and_flow_list_have_every_key_and_value() {
    for version in VERSIONS {
        let shell = imported(version).await;
        for (name, command) in [
            ("list", &["list"][..]),
            ("audit", &["audit"]),
            ("flow-list", &["flow", "list"]),
        ] {
            let file = format!("{version}/{name}.json");
            let theirs = match (version, name) {
                (OLDER, "audit") => without_the_ended_blocked_flow(recorded(&file)),
                _ => recorded(&file),
            };
            assert_covers(&file, &theirs, &shell.json(command).await, Compare::Values);
        }
    }
}

#[tokio::test]
#[ignore = "needs TASKBELL_OPENCLAW_FIXTURES"]
async fn show_flow_show_maintenance_and_status_have_the_same_shapes() {
    for version in VERSIONS {
        let shell = imported(version).await;
        let [task, flow, maintenance, mut status] =
            ["show-by-id", "flow-show", "maintenance", "status-task-keys"]
                .map(|name| recorded(&format!("{version}/{name}.json")));
        // OpenClaw counts recently lost tasks apart from its audit. Ours are in `taskAudit`, as in `tasks audit`.
        status
            .as_object_mut()
            .unwrap()
            .remove("taskAuditRetainedLost")
            .unwrap();
        for (theirs, command) in [
            (&task, &["show", task["taskId"].as_str().unwrap()][..]),
            (&flow, &["flow", "show", flow["flowId"].as_str().unwrap()]),
            // Its `sessions.stores` lists session files. We have none, so there are no entries to compare.
            (&maintenance, &["maintenance"]),
            (&status, &["status"]),
        ] {
            assert_covers(
                &format!("{version} {command:?}"),
                theirs,
                &shell.json(command).await,
                Compare::Shapes,
            );
        }
    }
}
