use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::{Value, json};
use taskbell_core::limits;

use crate::shell::{NOW, Shell, each};
use crate::source::{Layout, Source, contents};

const IN_TOPIC: &str =
    r#"{"channel":"telegram","to":"telegram:-100500:topic:7","accountId":"default","threadId":7}"#;

fn taken(added: u64, updated: u64, unchanged: u64) -> Value {
    json!({ "added": added, "updated": updated, "unchanged": unchanged })
}

#[tokio::test]
async fn either_layout_is_taken_whole_from_a_live_wal_and_left_untouched() {
    for layout in [Layout::TwoFiles, Layout::OneFile] {
        let (shell, source) = (Shell::new(), Source::new(layout));
        source.task(
            "t2",
            json!({ "parent_flow_id": "mirror", "label": "Pears" }),
        );
        source.task(
            "t3",
            json!({ "owner_key": "", "requester_session_key": "", "scope_kind": "system" }),
        );
        source.task("t1", json!({}));
        source.origin("t2", IN_TOPIC);
        source.flow("mirror", json!({ "sync_mode": "task_mirrored" }));
        source.flow(
            "driven",
            json!({ "revision": 4, "state_json": r#"{"baskets":3}"# }),
        );
        let before = contents(source.path());

        let report = shell.import(source.path()).await;

        assert!(contents(source.path()) == before);
        assert_eq!(
            [&report["tasks"], &report["flows"]],
            [&taken(3, 0, 0), &taken(2, 0, 0)]
        );
        assert_eq!(
            each(&shell.json(&["list"]).await["tasks"], "taskId"),
            ["t1", "t3", "t2"]
        );
        assert_eq!(
            shell.json(&["show", "t2"]).await["route"],
            serde_json::from_str::<Value>(IN_TOPIC).unwrap()
        );
        assert_eq!(
            shell.json(&["flow", "show", "driven"]).await["stateJson"],
            json!({ "baskets": 3 })
        );
        shell.ok(&["finish", "t2", "--status", "failed"]).await;
        assert_eq!(
            shell.json(&["flow", "show", "mirror"]).await["status"],
            "failed"
        );
    }
}

#[tokio::test]
async fn a_closed_source_in_a_read_only_folder_gains_no_file() {
    let (shell, source) = (Shell::new(), Source::new(Layout::OneFile));
    source.task("t1", json!({}));
    let dir = source.stop();
    let set_mode = |mode| {
        std::fs::set_permissions(dir.path().join("state"), Permissions::from_mode(mode)).unwrap()
    };
    let before = contents(dir.path());
    assert_eq!(before.len(), 1);
    set_mode(0o555);
    let report = shell.import(dir.path()).await;
    set_mode(0o755);
    assert_eq!(report["tasks"], taken(1, 0, 0));
    assert!(contents(dir.path()) == before);
}

#[tokio::test]
async fn a_second_run_adds_what_is_new_and_undoes_nothing() {
    let (shell, source) = (Shell::new(), Source::new(Layout::TwoFiles));
    let ended = json!({ "status": "succeeded", "ended_at": NOW, "cleanup_after": NOW, "terminal_summary": "12" });
    source.task("pruned", ended.clone());
    ["cancelled", "left"]
        .iter()
        .for_each(|id| source.task(id, json!({})));
    ["ours", "theirs"]
        .iter()
        .for_each(|id| source.flow(id, json!({})));
    shell.import(source.path()).await;
    shell.ok(&["cancel", "cancelled"]).await;
    shell.ok(&["flow", "wait", "ours", "--revision", "0"]).await;
    shell.ok(&["maintenance", "--apply"]).await;
    ["cancelled", "left", "new"]
        .iter()
        .for_each(|id| source.task(id, ended.clone()));
    ["ours", "theirs"]
        .iter()
        .for_each(|id| source.flow(id, json!({ "revision": 2, "status": "blocked" })));

    let report = shell.import(source.path()).await;

    assert_eq!(
        [&report["tasks"], &report["flows"]],
        [&taken(1, 1, 2), &taken(0, 1, 1)]
    );
    let tasks = shell.json(&["list"]).await;
    assert_eq!(
        each(&tasks["tasks"], "taskId"),
        ["new", "left", "cancelled"]
    );
    assert_eq!(
        each(&tasks["tasks"], "status"),
        ["succeeded", "succeeded", "cancelled"]
    );
    assert_eq!(
        each(&shell.json(&["flow", "list"]).await["flows"], "status"),
        ["blocked", "waiting"]
    );
    let again = shell.import(source.path()).await;
    assert_eq!(
        [&again["tasks"], &again["flows"]],
        [&taken(0, 0, 4), &taken(0, 0, 2)]
    );
}

#[tokio::test]
async fn one_odd_row_among_a_thousand_is_named_and_the_rest_are_taken() {
    let (shell, source) = (Shell::new(), Source::new(Layout::OneFile));
    for number in 0..=1000 {
        source.task(
            &format!("t{number}"),
            if number == 600 {
                json!({ "status": "paused" })
            } else {
                json!({})
            },
        );
    }
    let printed = shell.ok(&["import", source.path().to_str().unwrap()]).await;
    assert!(
        printed.contains("1000 added") && printed.contains(r#"task t600: unknown status "paused""#),
        "{printed}"
    );
    assert_eq!(shell.json(&["list"]).await["count"], 1000);
}

#[tokio::test]
async fn an_origin_that_makes_no_sense_gives_no_route() {
    let (shell, source) = (Shell::new(), Source::new(Layout::OneFile));
    let origins = [
        ("elsewhere", r#"{"channel":"whatsapp","to":"+15550100"}"#),
        (
            "nowhere",
            r#"{"channel":"telegram","to":"the usual place"}"#,
        ),
        ("garbled", "{"),
    ];
    for (id, origin) in origins {
        source.task(id, json!({}));
        source.origin(id, origin);
    }
    let report = shell.import(source.path()).await;
    assert_eq!(
        (
            each(&report["skipped"], "kind"),
            each(&report["skipped"], "id")
        ),
        (vec!["origin"], vec!["garbled"])
    );
    for (id, _) in origins {
        assert_eq!(shell.json(&["show", id]).await.get("route"), None);
    }
    assert_eq!(
        shell.json(&["show", "elsewhere"]).await["requesterOrigin"]["channel"],
        "whatsapp"
    );
}

#[tokio::test]
async fn text_is_redacted_and_cut_to_the_limit() {
    let (shell, source) = (Shell::new(), Source::new(Layout::OneFile));
    let secret = format!("ghp_{}", "x".repeat(36));
    source.task(
        "t1",
        json!({ "task": format!("use {secret}"), "error": "ż".repeat(limits::TEXT) }),
    );
    source.flow(
        "f1",
        json!({ "state_json": json!({ "key": secret }).to_string() }),
    );
    shell.import(source.path()).await;
    let task = shell.json(&["show", "t1"]).await;
    assert_eq!(task["task"], "use [redacted]");
    assert!(
        task["error"]
            .as_str()
            .is_some_and(|error| error.len() <= limits::TEXT && error.ends_with("ż…"))
    );
    assert_eq!(
        shell.json(&["flow", "show", "f1"]).await["stateJson"]["key"],
        "[redacted]"
    );
}

#[tokio::test]
async fn json_that_was_cut_inside_an_emoji_is_taken() {
    let (shell, source) = (Shell::new(), Source::new(Layout::OneFile));
    source.flow("cut", json!({ "state_json": r#"["\ud83d"]"# }));
    let session = r#"{"label":"\ud83d","lastChannel":"telegram","lastTo":"telegram:11"}"#;
    let sessions = format!(r#"{{"agent:main:cut":{session}}}"#);
    source.file("agents/main/sessions/sessions.json", sessions);

    assert_eq!(shell.import(source.path()).await["routes"], taken(1, 0, 0));
    assert_eq!(
        shell.json(&["flow", "show", "cut"]).await["stateJson"],
        json!(["\u{fffd}"])
    );
}

#[tokio::test]
async fn stored_routes_are_taken_but_never_over_our_own() {
    let (shell, source) = (Shell::new(), Source::new(Layout::OneFile));
    let route = |to: &str| json!({ "sessionId": "s", "lastChannel": "telegram", "lastTo": to });
    let sessions = json!({
        "agent:main:theirs": route("telegram:11"), "agent:main:ours": route("telegram:22"),
        "agent:main:odd": route("someone"), "agent:main:subagent:1": { "sessionId": "s" },
    });
    source.file("agents/main/sessions/sessions.json", sessions);
    source.file("agents/ops/agent/openclaw-agent.sqlite", "");
    shell
        .registry
        .sessions()
        .open(
            "agent:main:ours".parse().unwrap(),
            "telegram:33".parse().unwrap(),
        )
        .await
        .unwrap();

    let report = shell.import(source.path()).await;

    assert_eq!(report["routes"], taken(1, 0, 1));
    assert_eq!(each(&report["skipped"], "kind"), ["route", "file"]);
    assert!(
        each(&report["skipped"], "reason")[1].contains("per-agent SQLite store are not imported")
    );
    for (session, to) in [
        ("agent:main:theirs", "telegram:11"),
        ("agent:main:ours", "telegram:33"),
    ] {
        assert_eq!(
            shell
                .json(&["create", "--task", "x", "--session", session])
                .await["route"]["to"],
            to
        );
    }
}

#[tokio::test]
async fn nothing_is_announced_then_or_later() {
    let (shell, source) = (Shell::new(), Source::new(Layout::TwoFiles));
    let ids = ["finished", "cancelled", "stalled", "ended"];
    for id in ids {
        let status = if id == "ended" { "failed" } else { "running" };
        source.task(id, json!({ "notify_policy": "state_changes", "progress_summary": "1/9", "status": status }));
        source.origin(id, IN_TOPIC);
    }
    shell.import(source.path()).await;
    shell.ok(&["progress", "stalled", "2/9"]).await;
    shell.ok(&["notify", "finished", "done_only"]).await;
    shell
        .ok(&["finish", "finished", "--status", "succeeded"])
        .await;
    shell
        .ok(&["finish", "finished", "--status", "failed"])
        .await;
    shell.ok(&["cancel", "cancelled"]).await;
    shell.ok(&["retry", "--all"]).await;
    for _ in 0..2 {
        shell.clock.advance(Duration::from_hours(1));
        shell.ok(&["maintenance", "--apply"]).await;
    }
    for id in ids {
        assert_eq!(
            shell.json(&["show", id]).await["deliveries"],
            json!([]),
            "{id}"
        );
    }
    assert_eq!(shell.json(&["show", "stalled"]).await["status"], "running");
}

#[tokio::test]
async fn a_source_that_is_no_openclaw_ledger_is_refused_and_changes_nothing() {
    let (shell, other, broken) = (Shell::new(), Shell::new(), Source::new(Layout::OneFile));
    other.ok(&["create", "--task", "x"]).await;
    other.registry.close().await.unwrap();
    broken.task("t1", json!({}));
    broken.file("flows/registry.sqlite", "these are notes, and no database");
    for (dir, cause) in [
        (other.registry.state_dir(), "holds no OpenClaw ledger"),
        (broken.path(), "registry.sqlite"),
    ] {
        let error = shell
            .registry
            .file()
            .import_openclaw(dir)
            .await
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(contents(shell.registry.state_dir()).is_empty());
}
