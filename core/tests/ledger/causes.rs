//! The cause of a failure, on output captured from real programs.

use taskbell_core::RuntimeKind::{Acp, Cli};
use taskbell_core::*;

use crate::world::*;

const TUNED: &str = include_str!("fixtures/causes-tuned.txt");
const UNSEEN: &str = include_str!("fixtures/causes-unseen.txt");
const DOCS: &str = include_str!("../../../docs/causes.md");

async fn ended(world: &World, runtime: RuntimeKind, ending: Ending, output: &str) -> Task {
    let mut report = Finish::with_error(ending, "It exited with code 1.");
    report.log_tail = Some(output.into());
    let id = world.add(task(runtime, "job")).await;
    world.tasks().finish(&id, report).await.unwrap();
    world.task(&id).await
}

/// A row of the docs' table: all cases, then the right, the missed and the wrong. Each cause is printed.
async fn score(corpus: &str) -> String {
    let world = World::new();
    let (mut right, mut missed, mut wrong) = (0, 0, 0);
    for case in corpus.split("\n@@ case ").skip(1) {
        let (head, output) = case.split_once("\n@@ output\n").unwrap();
        let wanted: Vec<_> = head
            .lines()
            .filter_map(|line| line.strip_prefix("@@ want "))
            .collect();
        let cause = ended(&world, Cli, Ending::Failed, output)
            .await
            .cause()
            .cloned();
        let (verdict, count) = match &cause {
            None if wanted.is_empty() => ("right", &mut right),
            None => ("missed", &mut missed),
            Some(cause) if !wanted.is_empty() && wanted.iter().all(|part| cause.contains(part)) => {
                ("right", &mut right)
            }
            Some(_) => ("wrong", &mut wrong),
        };
        *count += 1;
        println!("{verdict} {}: {cause:?}", head.lines().next().unwrap());
    }
    format!(
        "| {} | {right} | {missed} | {wrong} |",
        right + missed + wrong
    )
}

#[tokio::test]
async fn the_docs_state_how_often_the_cause_is_right() {
    let rows = [
        format!("| Tuned on {}", score(TUNED).await),
        format!("| Second set {}", score(UNSEEN).await),
    ];
    assert!(rows.iter().all(|row| DOCS.contains(row)), "{rows:#?}");
}

#[tokio::test]
async fn the_cause_is_redacted_and_leads_while_the_error_stays() {
    let task = ended(
        &World::new(),
        Cli,
        Ending::Failed,
        "fatal: refused password=madeup123\nbye",
    )
    .await;
    assert_eq!(task.gist().unwrap(), "fatal: refused password=[redacted]");
    assert_eq!(
        task.error().map(Text::as_str),
        Some("It exited with code 1.")
    );
}

#[tokio::test]
async fn a_cause_is_found_further_back_than_the_tail_that_is_kept() {
    let notes = "   | a long note about the error above, as compilers print them\n".repeat(300);
    let task = ended(
        &World::new(),
        Cli,
        Ending::Failed,
        &format!("a.c:3:1: error: no\n{notes}"),
    )
    .await;
    assert_eq!(task.cause().map(Text::as_str), Some("error: no (a.c:3)"));
    assert_lacks(&task.log_tail.unwrap(), "a.c");
}

#[tokio::test]
async fn work_that_did_not_fail_by_itself_and_an_agents_transcript_give_no_cause() {
    let world = World::new();
    for (runtime, ending) in [
        (Cli, Ending::Succeeded),
        (Cli, Ending::TimedOut),
        (Cli, Ending::Cancelled),
        (Acp, Ending::Failed),
    ] {
        assert_eq!(
            ended(&world, runtime, ending, "fatal: no").await.cause(),
            None
        );
    }
}

#[tokio::test]
async fn a_reported_cause_and_a_sudden_signal_outrank_the_output() {
    let world = World::new();
    for (code, given, output, wanted) in [
        (
            139,
            Some("bad\npassword=madeup123"),
            "error: no",
            "bad password=[redacted]",
        ),
        (139, None, "error: no", "Code 139 usually means a crash"),
        (129, None, "error: unknown option", "error: unknown option"),
        (129, None, "bye", "Code 129 usually means that its terminal"),
    ] {
        let mut report = Finish::new(Ending::Failed);
        (report.exit_code, report.log_tail) = (Some(code), Some(output.into()));
        report.cause = given.map(Into::into);
        let id = world.add(task(Cli, "job")).await;
        world.tasks().finish(&id, report).await.unwrap();
        assert_has(world.task(&id).await.cause().unwrap(), wanted);
    }
}
