use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::shell::{Shell, each};
use crate::source::{Layout, Source};

async fn with_tasks(count: usize) -> Shell {
    let (shell, source) = (Shell::new(), Source::new(Layout::OneFile));
    (0..count).for_each(|number| source.task(&format!("t{number}"), json!({})));
    shell.import(source.path()).await;
    shell
}

#[tokio::test]
async fn json_has_every_row_across_pages_and_a_table_has_the_newest() {
    let shell = with_tasks(1100).await;
    let newest_first: Vec<_> = (0..1100).rev().map(|number| format!("t{number}")).collect();
    for (limit, count) in [
        (&[][..], 1100),
        (&["--limit", "1001"], 1001),
        (&["--limit", "1000"], 1000),
    ] {
        let list = shell.json(&[&["list"], limit].concat()).await;
        assert_eq!(each(&list["tasks"], "taskId"), newest_first[..count]);
        assert_eq!(list["count"], count);
    }
    let table = shell.ok(&["list"]).await;
    assert!(
        table.lines().count() == 52 && table.ends_with("use --limit"),
        "{table}"
    );
    assert_eq!(
        shell.ok(&["list", "--limit", "1050"]).await.lines().count(),
        1051
    );
}

/// Takes the tasks out from under the list as soon as its first page is printed.
struct Saboteur {
    ledger: Option<PathBuf>,
    printed: Vec<u8>,
}

impl Write for Saboteur {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(ledger) = self.ledger.take() {
            rusqlite::Connection::open(ledger)
                .unwrap()
                .execute_batch("DROP INDEX tasks_by_age")
                .unwrap();
        }
        self.printed.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_list_that_breaks_off_does_not_parse() {
    // Up to 4,000 rows are read, or being read, before the first is printed.
    let shell = with_tasks(4100).await;
    let mut out = Saboteur {
        ledger: Some(shell.registry.state_dir().join("tasks/runs.sqlite")),
        printed: Vec::new(),
    };
    shell.run(&["list", "--json"], &mut out).await.unwrap_err();
    assert!(String::from_utf8_lossy(&out.printed).contains("t4099"));
    assert!(
        serde_json::from_slice::<Value>(&out.printed)
            .unwrap_err()
            .is_eof()
    );
}

#[tokio::test]
async fn a_table_fits_any_screen_with_wide_characters_and_keeps_its_ids() {
    let (mut shell, mut ids) = (Shell::new(), Vec::new());
    for label in [
        "夜間のバックアップ".repeat(9),
        "👨‍👩‍👧 ".repeat(40),
        "e\u{301}".repeat(120),
        "plain ".repeat(30),
    ] {
        ids.insert(
            0,
            shell
                .ok(&["create", "--task", "x", "--label", &label])
                .await,
        );
    }
    for width in [30, 47, 60, 80, 81] {
        shell.screen.width = Some(width);
        let table = shell.ok(&["list"]).await;
        assert!(
            table.lines().all(|line| line.width() <= width.into()),
            "at {width}:\n{table}"
        );
        assert_eq!(table.lines().count(), 5, "{table}");
        assert!(
            table
                .lines()
                .skip(1)
                .zip(&ids)
                .all(|(line, id)| line.starts_with(&id[..8])),
            "{table}"
        );
    }
    let table = shell.ok(&["list"]).await;
    let titles_at = table.find("TASK").unwrap();
    for (line, start) in table
        .lines()
        .skip(1)
        .zip(["plain", "e\u{301}", "👨", "夜間"])
    {
        assert!(
            line[titles_at..].starts_with(start) && line.ends_with('…') && line.width() >= 78,
            "{table}"
        );
    }
}

#[tokio::test]
async fn colour_comes_only_from_the_screen_and_never_from_a_task() {
    let mut shell = Shell::new();
    let hostile = "\x1b[2Jone\rtwo\x07\u{202e}\nStatus:     forged";
    let flow = shell
        .ok(&["flow", "create", "--goal", hostile, "--step", hostile])
        .await;
    let id = shell
        .ok(&[
            "create", "--task", hostile, "--label", hostile, "--run-id", hostile, "--flow", &flow,
        ])
        .await;
    shell
        .ok(&["finish", &id, "--status", "lost", "--error", hostile])
        .await;
    for command in [
        &["list"][..],
        &["show", &id],
        &["audit"],
        &["flow", "list"],
        &["flow", "show", &flow],
    ] {
        let printed = shell.ok(command).await;
        assert!(
            printed.contains("one") && !printed.contains(['\x1b', '\r', '\x07', '\u{202e}']),
            "{printed:?}"
        );
        assert!(!printed.contains("\nStatus:     forged"), "{printed}");
    }
    shell.screen.color = true;
    assert!(shell.ok(&["list"]).await.contains("\x1b[1mID"));
}

#[tokio::test]
async fn flows_are_listed_across_pages_as_tasks_are() {
    let shell = Shell::new();
    let mut newest_first = Vec::new();
    for _ in 0..110 {
        newest_first.insert(0, shell.ok(&["flow", "create", "--goal", "Release"]).await);
    }
    for (flags, count) in [
        (&[][..], 110),
        (&["--limit", "101"], 101),
        (&["--limit", "3"], 3),
        (&["--status", "failed"], 0),
    ] {
        let list = shell.json(&[&["flow", "list"], flags].concat()).await;
        assert_eq!(each(&list["flows"], "flowId"), newest_first[..count]);
        assert_eq!(list["count"], count);
    }
    let table = shell.ok(&["flow", "list"]).await;
    assert!(
        table.lines().count() == 52 && table.ends_with("use --limit"),
        "{table}"
    );
    assert_eq!(
        shell.ok(&["flow", "list", "--status", "failed"]).await,
        "No flows"
    );
}

#[tokio::test]
async fn a_cancelled_child_is_not_counted_as_done() {
    let shell = Shell::new();
    let parent = shell.ok(&["create", "--task", "sweep"]).await;
    for status in ["succeeded", "cancelled"] {
        let child = shell
            .ok(&["create", "--task", "x", "--parent", &parent])
            .await;
        shell.ok(&["finish", &child, "--status", status]).await;
    }
    for command in [&["list"][..], &["show", &parent]] {
        let printed = shell.ok(command).await;
        assert!(printed.contains("1/2 done, 1 cancelled"), "{printed}");
    }
}
