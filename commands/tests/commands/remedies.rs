//! The findings that only another program's history can give rise to. The rest are tested end to end.

use serde_json::json;

use crate::shell::{NOW, Shell, each};
use crate::source::{Layout, Source};

#[tokio::test]
async fn the_remedy_for_each_imported_fault_clears_it() {
    let (old, later) = (NOW - 3_600_000, NOW + 3_600_000);
    let tasks = [
        (
            "missing_cleanup",
            json!({ "status": "succeeded", "ended_at": NOW }),
        ),
        (
            "delivery_failed",
            json!({ "status": "failed", "delivery_status": "failed", "cleanup_after": later }),
        ),
        ("lost", json!({ "status": "lost", "cleanup_after": later })),
        ("inconsistent_timestamps", json!({ "ended_at": NOW })),
    ];
    let flows = [
        (
            "stale_running",
            json!({ "created_at": old, "updated_at": old }),
        ),
        (
            "missing_linked_tasks",
            json!({ "created_at": old, "updated_at": old }),
        ),
        (
            "stale_waiting",
            json!({ "status": "waiting", "created_at": old, "updated_at": old }),
        ),
        (
            "stale_blocked",
            json!({ "status": "blocked", "created_at": old, "updated_at": old }),
        ),
        ("cancel_stuck", json!({ "cancel_requested_at": old })),
        (
            "blocked_task_missing",
            json!({ "status": "blocked", "blocked_task_id": "gone" }),
        ),
    ];
    let tasks = tasks.map(|case| (case, Source::task as fn(&_, &_, _)));
    for ((code, columns), write) in tasks
        .into_iter()
        .chain(flows.map(|case| (case, Source::flow as fn(&_, &_, _))))
    {
        let (shell, source) = (Shell::new(), Source::new(Layout::OneFile));
        write(&source, "subject", columns);
        shell.import(source.path()).await;
        let audit = shell.json(&["audit", "--code", code]).await;
        let [remedy] = each(&audit["findings"], "remedy")[..] else {
            panic!("{code}: {audit}")
        };
        shell
            .ok(&remedy
                .strip_prefix("taskbell tasks ")
                .unwrap()
                .split(' ')
                .collect::<Vec<_>>())
            .await;
        assert_eq!(
            shell.json(&["audit"]).await["findings"],
            json!([]),
            "after {remedy} for {code}"
        );
    }
}
