//! The cause of a failure and its evidence, on output captured from real programs and in the layouts of others.

use taskbell_core::RuntimeKind::{Acp, Cli};
use taskbell_core::*;

use crate::world::*;

const TUNED: &str = include_str!("fixtures/causes-tuned.txt");
const UNSEEN: &str = include_str!("fixtures/causes-unseen.txt");
const LAYOUTS: &str = include_str!("fixtures/causes-layouts.txt");
const DOCS: &str = include_str!("../../../docs/causes.md");

async fn ended(world: &World, runtime: RuntimeKind, ending: Ending, output: &str) -> Task {
    let mut report = Finish::with_error(ending, "It exited with code 1.");
    report.log_tail = Some(output.into());
    let id = world.add(task(runtime, "job")).await;
    world.tasks().finish(&id, report).await.unwrap();
    world.task(&id).await
}

fn noise(lines: usize) -> String {
    (0..lines).map(|at| format!("step {at} done\n")).collect()
}

/// Ends a new task like `new` with this output.
async fn run(world: &World, new: NewTask, ending: Ending, output: &str) -> Task {
    let mut report = Finish::new(ending);
    report.log_tail = Some(output.into());
    let id = world.add(new).await;
    world.tasks().finish(&id, report).await.unwrap()
}

async fn notice_of(output: &str) -> String {
    let mut world = World::new();
    run(&world, job("build", DM), Ending::Failed, output).await;
    only(world.send().await).text
}

/// A row of the docs' table: all cases, then the right, the missed and the wrong. Each cause is printed.
async fn score(files: &[&str]) -> String {
    let world = World::new();
    let (mut right, mut missed, mut wrong) = (0, 0, 0);
    for case in files
        .iter()
        .flat_map(|file| file.split("\n@@ case ").skip(1))
    {
        let (head, output) = case.split_once("\n@@ output\n").unwrap();
        let wanted: Vec<_> = head
            .lines()
            .filter_map(|line| line.strip_prefix("@@ want "))
            .collect();
        let lines = output
            .lines()
            .map(|line| match line.strip_prefix("@@ noise ") {
                Some(count) => noise(count.parse().unwrap()),
                None => format!("{line}\n"),
            });
        let cause = ended(&world, Cli, Ending::Failed, &String::from_iter(lines))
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
        format!("| Small programs {}", score(&[TUNED, UNSEEN]).await),
        format!("| Layouts {}", score(&[LAYOUTS]).await),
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
    let notes = "   | a long note about the error above, as compilers print them\n".repeat(3000);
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

const FAILED_TEST: &str =
    "FAIL: test_tax\n  AssertionError: 2 is not 3\n  with password=madeup123\nok 2 - ships\n";

#[tokio::test]
async fn a_notice_shows_redacted_evidence_from_far_back_and_then_the_last_lines() {
    let notice = notice_of(&format!("{FAILED_TEST}{}1 failed, 9 passed", noise(5000))).await;
    let start =
        "❌ build\nFAIL: test_tax: AssertionError: 2 is not 3\n  with password=[redacted]\n…\n";
    assert!(notice.starts_with(start), "{notice}");
    assert_has(&notice, "step 4999 done\n1 failed, 9 passed\n");
    assert!(notice.lines().count() <= 16, "{notice}");
}

#[tokio::test]
async fn a_harmless_error_hides_none_of_the_last_ten_lines() {
    let last = "the model scored 0.41\nand 0.80 is the bar\nso it stays\nwhere it is\nsaving state\nclosing pools\n\
                flushing\nunlocking\nleaving\nbye";
    let harmless =
        "ERROR could not reach the metrics server\n  it is at port 9\n  and we asked twice";
    for between in [0, 3, 300] {
        let notice = notice_of(&format!("{harmless}\n{}{last}", noise(between))).await;
        assert_has(&notice, last);
        assert!(notice.lines().count() <= 16, "{notice}");
    }
}

#[tokio::test]
async fn long_last_lines_do_not_push_the_evidence_out() {
    let long = format!("start {} end\n", "x".repeat(500)).repeat(10);
    let notice = notice_of(&format!("{FAILED_TEST}1 failed\n{long}")).await;
    assert_has(&notice, "with password=[redacted]\n…\n");
    assert_has(&notice, "x…x");
    assert_has(&notice, "x end\n");
}

#[tokio::test]
async fn what_a_job_printed_in_its_last_success_is_not_the_cause() {
    let world = World::new();
    let of = |name| task(Cli, "backup").of_job(name);
    let cause = async |name, output: &str| {
        let failed = run(&world, of(name), Ending::Failed, output).await;
        failed.cause().map(ToString::to_string)
    };
    let usual = |time: &str| {
        format!(
            "{time} ERROR metrics: connection refused after {}ms",
            &time[6..]
        )
    };
    let (then, now) = (usual("03:00:01"), usual("04:10:59"));
    let real = "rsync: cannot reach db1";
    let output = format!("{real}\nsummary\nof\nthe run\n{now}");
    assert_eq!(cause("backup", &output).await.unwrap(), now[9..]);

    run(
        &world,
        of("backup"),
        Ending::Succeeded,
        &format!("{then}\n{}", noise(3000)),
    )
    .await;
    assert_eq!(cause("backup", &output).await.unwrap(), real);
    assert_eq!(cause("backup", &now).await, None);
    assert_eq!(cause("another", &now).await.unwrap(), now[9..]);

    run(&world, of("backup"), Ending::Succeeded, "all is well").await;
    assert_eq!(cause("backup", &now).await.unwrap(), now[9..]);
}

#[tokio::test]
async fn a_success_that_is_corrected_is_not_the_last_success() {
    let (world, output) = (World::new(), "fatal: no upstream");
    let backup = || task(Cli, "backup").of_job("backup");
    let first = run(&world, backup(), Ending::Succeeded, output).await;
    let mut report = Finish::new(Ending::Failed);
    report.log_tail = Some(output.into());
    let corrected = world.tasks().finish(&first.task_id, report).await.unwrap();
    let next = run(&world, backup(), Ending::Failed, output).await;
    for task in [corrected, next] {
        assert_eq!(task.cause().map(Text::as_str), Some(output));
    }
}

#[tokio::test]
async fn an_agents_output_has_evidence_and_withheld_output_has_none() {
    let output = format!("Error: the key has expired\n{}", noise(12));
    let mut failed = run(&World::new(), task(Acp, "agent"), Ending::Failed, &output).await;
    assert_eq!(
        failed.evidence.as_deref(),
        Some("Error: the key has expired")
    );
    failed.withhold_output();
    assert_eq!(failed.evidence, None);
}

#[tokio::test]
async fn a_log_has_the_evidence_marked_in_its_place_or_above_its_start() {
    let output = "begin\nerror: no tax\nend";
    let failed = run(&World::new(), task(Cli, "build"), Ending::Failed, output).await;
    assert_eq!(
        view::marked_log(&failed, output),
        "  begin\n» error: no tax\n  end"
    );
    assert_eq!(
        view::marked_log(&failed, "end"),
        "» error: no tax\n  …\n  end"
    );
}

#[tokio::test]
async fn an_exception_that_a_client_reports_is_said_once() {
    let long = format!("QuotaError: used up {}", "by a job ".repeat(50));
    for (exception, error, cause) in [
        ("QuotaError: used up", "QuotaError: used up", None),
        ("shop.QuotaError: used up", "QuotaError: used up", None),
        ("QuotaError: used up", "used up", None),
        (
            "QuotaError: used up",
            "Gave in after QuotaError: used up",
            None,
        ),
        (
            "QuotaError: used up",
            "QuotaError: used up",
            Some("QuotaError: used up (bot.py:12)"),
        ),
        (
            "QuotaError: used up\nask Ann",
            "QuotaError: used up\nask Ann",
            None,
        ),
        (&long, &long, None),
    ] {
        let mut world = World::new();
        let mut report = Finish::with_error(Ending::Failed, error);
        let frames =
            "Traceback (most recent call last):\n  File \"bot.py\", line 12, in render\n    draw()";
        report.log_tail = Some(format!("{frames}\n{exception}").into());
        report.cause = cause.map(Into::into);
        let id = world.add(job("render", DM)).await;
        world.tasks().finish(&id, report).await.unwrap();
        let notice = only(world.send().await).text;
        for words in error
            .lines()
            .map(str::trim)
            .chain(["used up", "(bot.py:12)", "draw()"])
        {
            assert_eq!(notice.matches(words).count(), 1, "{words}: {notice}");
        }
    }
}

#[tokio::test]
async fn a_job_that_fails_as_its_step_did_gives_the_cause_once_with_the_steps_name() {
    for (own, count) in [
        ("", 0),
        ("\nstill here\nso far\nand now\nKeyError: 'to'", 1),
    ] {
        let mut world = World::new();
        let nightly = task(RuntimeKind::Cron, "nightly").to(DM);
        let nightly = world.add(nightly.notifying(NotifyPolicy::DoneOnly)).await;
        let output = "fatal: no upstream to push to";
        run(
            &world,
            task(Cli, "push").under(&nightly),
            Ending::Failed,
            output,
        )
        .await;
        let mut report = Finish::new(Ending::Failed);
        report.log_tail = Some(format!("{output}{own}").into());
        world.tasks().finish(&nightly, report).await.unwrap();
        let notice = only(world.send_for(3).await).text;
        assert_eq!(notice.matches(output).count(), 1, "{notice}");
        assert!(
            notice
                .lines()
                .any(|it| it.contains("push") && it.ends_with(output) && it != output),
            "{notice}"
        );
        assert_eq!(notice.matches("KeyError").count(), count, "{notice}");
    }
}
