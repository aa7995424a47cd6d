//! Finding tasks for the page, and listing what needs a person: all of it, and each once.

use std::time::Duration;

use taskbell_core::flow::NewFlow;
use taskbell_core::task::Window;
use taskbell_core::work::{Class, Found, Search};
use taskbell_core::{Ending, Finish, RuntimeKind, Status, Timestamp};

use crate::world::*;

async fn pages(world: &World, mut search: Search) -> Vec<Found> {
    let mut pages = Vec::new();
    loop {
        let page = world.tasks().search(search.clone(), 100).await.unwrap();
        search.after = page.next;
        pages.push(page);
        if search.after.is_none() {
            return pages;
        }
    }
}

async fn titles(world: &World, search: Search) -> Vec<String> {
    let tasks = pages(world, search)
        .await
        .into_iter()
        .flat_map(|it| it.tasks);
    tasks.map(|task| task.title().into()).collect()
}

fn words(words: &str) -> Search {
    Search {
        words: words.into(),
        ..Search::default()
    }
}

async fn found(world: &World, text: &str) -> Vec<String> {
    titles(world, words(text)).await
}

fn span(from: i64, until: i64) -> Search {
    Search {
        from: Some(Timestamp::from_millis(from)),
        until: Some(Timestamp::from_millis(until)),
        ..Search::default()
    }
}

/// Adds tasks that are numbered `i` from 1. `values` are each one's text, status, start and end.
async fn fill(world: &World, count: u32, values: &str) {
    // The first write makes the file.
    world.health().report_certificate(None).await.unwrap();
    let fill = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO task_runs (task_id, runtime, scope_kind, delivery_status, notify_policy, task, status, created_at, ended_at)
         SELECT lower(hex(randomblob(18))), 'cli', 'system', 'not_applicable', 'silent', {values} FROM n"
    );
    world.sql().execute_batch(&fill).unwrap();
}

#[tokio::test]
async fn a_search_finds_parts_of_words_in_any_case_and_forgets_what_is_pruned() {
    let world = World::new();
    let backup = world.add(task(RuntimeKind::Cli, "Nightly backup")).await;
    world
        .add(task(RuntimeKind::Cli, "Żółw 模型训练 \"v2\" OR *"))
        .await;
    assert_eq!(found(&world, "BACK night").await, ["Nightly backup"]);
    for words in ["żÓŁW", "训练", "\"v2\"", "OR *", "v2\0"] {
        assert_eq!(found(&world, words).await.len(), 1, "{words}");
    }
    assert_none(found(&world, "backups").await);

    world.fail(&backup, "No space left").await;
    assert_eq!(found(&world, "space").await, ["Nightly backup"]);
    world.sweep_after(Duration::from_hours(8 * 24)).await;
    let kept: i64 = world
        .sql()
        .query_row(
            "SELECT count(*) FROM task_words WHERE words LIKE '%space%'",
            [],
            |row| row.get(0),
        )
        .unwrap();
    assert_eq!(kept, 0);
}

#[tokio::test]
async fn a_task_is_found_by_each_of_its_names_and_by_how_it_ended() {
    let world = World::new();
    let flow = NewFlow {
        goal: "Spring release".into(),
        requester_origin: DM.parse().ok(),
        ..NewFlow::default()
    };
    let flow = world.task_flows().create(flow).await.unwrap().flow_id;
    let new = job("Build", DM).of_job("nightly").with(|new| {
        (new.run_id, new.host) = (Some("run-77".into()), Some("attic".into()));
        new.parent_flow_id = Some(flow.to_string());
    });
    let mut finish = Finish::with_error(Ending::Failed, "exit 2");
    (finish.summary, finish.cause) = (Some("Half done".into()), Some("No space".into()));
    world.tasks().record(new, finish).await.unwrap();

    for words in "build spring nightly run-77 attic prompt exit half space".split(' ') {
        assert_eq!(found(&world, words).await, ["Build"], "{words}");
    }
}

#[tokio::test]
async fn a_search_finds_every_part_of_a_word_and_not_its_pieces_apart() {
    let (world, word) = (World::new(), "workshop");
    world.add(task(RuntimeKind::Cli, word)).await;
    world.add(task(RuntimeKind::Cli, "wor rks sho hop")).await;
    for start in 0..word.len() {
        for end in start + 4..=word.len() {
            assert_eq!(found(&world, &word[start..end]).await, [word]);
        }
    }
}

#[tokio::test]
async fn a_search_minds_neither_accents_nor_quotes() {
    let world = World::new();
    for (stored, typed) in [
        (
            "Cafe\u{301} menu",
            &["Café", "cafe", "CAFE\u{301}", "\"menu\"", "“café menu”"][..],
        ),
        ("Kraków to Łódź", &["krakow", "lodz", "„Łódź”"]),
        ("Bob's `Plan`", &["bob’s", "bobs", "plan"]),
        ("Straße İstanbul", &["STRASSE", "istanbul"]),
        ("Ann’s ｆｉｌｅ", &["ann's", "anns", "file"]),
    ] {
        world.add(task(RuntimeKind::Cli, stored)).await;
        for text in typed {
            assert_eq!(found(&world, text).await, [stored], "{text}");
        }
    }
}

#[tokio::test]
async fn a_search_goes_on_past_matches_that_its_filter_turns_down() {
    let world = World::new();
    fill(
        &world,
        3500,
        "'build ' || i, iif(i = 1, 'failed', 'succeeded'), i, i",
    )
    .await;
    let failed = Search {
        class: Some(Class::WentWrong),
        ..words("build")
    };
    let pages = pages(&world, failed).await;
    let counts = Vec::from_iter(pages.iter().map(|it| (it.count, it.is_counted)));
    assert_eq!(counts, [(0, false), (1, true)]);
    assert_eq!(pages[1].tasks[0].title(), "build 1");

    // A common word does not make a span far back any harder to reach.
    let early = Search {
        words: "build".into(),
        ..span(10, 13)
    };
    let page = world.tasks().search(early, 100).await.unwrap();
    assert_eq!((page.count, page.is_counted, page.next), (3, true, None));
}

#[tokio::test]
async fn a_span_has_each_task_that_reaches_into_it_once_however_long_that_took() {
    const FROM: i64 = 1_000_000_000_000;
    let world = World::new();
    // Several share each start, so that a page ends among them.
    fill(
        &world,
        230,
        &format!("'work ' || i, 'succeeded', {FROM} + i / 7, {FROM} + 50"),
    )
    .await;
    let mut expected = Vec::from_iter((1..=230).rev().map(|i| format!("work {i}")));
    for length in [
        1, 99_999, 100_000, 100_001, 999_999, 1_000_000, 86_400_000, FROM,
    ] {
        let start = FROM - length;
        fill(
            &world,
            1,
            &format!("'work over {length}', 'failed', {start}, {FROM}"),
        )
        .await;
        fill(
            &world,
            1,
            &format!("'work before', 'failed', {start} - 1, {FROM} - 1"),
        )
        .await;
        expected.push(format!("work over {length}"));
    }
    fill(&world, 1, "'work that runs on', 'running', -5, NULL").await;
    expected.push("work that runs on".into());
    fill(
        &world,
        1,
        &format!("'work after', 'running', {FROM} + 100, NULL"),
    )
    .await;
    for text in ["", "work", "wo"] {
        let search = Search {
            words: text.into(),
            ..span(FROM, FROM + 100)
        };
        assert_eq!(titles(&world, search.clone()).await, expected, "{text}");
        let counts = Vec::from_iter(pages(&world, search).await.iter().map(|it| it.count));
        assert_eq!(counts, [239, 139, 39], "{text}");
    }
}

#[tokio::test]
async fn the_ledger_and_the_chat_agree_on_what_went_wrong() {
    let world = World::new();
    for status in Status::ALL {
        let end = if status.is_active() { "NULL" } else { "2" };
        fill(&world, 1, &format!("'{status}', '{status}', 1, {end}")).await;
    }
    fill(&world, 1, "'blocked', 'succeeded', 1, 2").await;
    let block = "UPDATE task_runs SET terminal_outcome = 'blocked' WHERE task = 'blocked'";
    world.sql().execute_batch(block).unwrap();
    let mut all = only(pages(&world, Search::default()).await).tasks;
    assert_eq!(all.len(), Status::ALL.len() + 1);
    all.retain(|task| task.needs_attention());
    let of_class = |class| Search {
        class: Some(class),
        ..Search::default()
    };
    assert_eq!(
        only(pages(&world, of_class(Class::WentWrong)).await).tasks,
        all
    );
    assert_eq!(
        titles(&world, of_class(Class::Is(Status::Succeeded))).await,
        ["succeeded"]
    );
}

#[tokio::test]
async fn repeats_of_a_failure_are_one_row_and_are_seen_up_to_the_one_that_was_shown() {
    let world = World::new();
    let now = world.now().as_millis();
    // It began long ago, and what counts is when it ended.
    fill(
        &world,
        1,
        &format!("'overnight', 'timed_out', 1, {now} - 5000"),
    )
    .await;
    fill(
        &world,
        150,
        &format!("'noisy', 'failed', {now} - 900, {now} - 900 + i"),
    )
    .await;
    fill(
        &world,
        1,
        &format!("'stale', 'failed', 1, {now} - 90000000"),
    )
    .await;
    let listed = async |after| {
        let attention = world.health().attention(Window { after, limit: 1 }).await;
        attention.unwrap().failures
    };
    let first = listed(None).await;
    assert_eq!(
        (first.total, first[0].name.as_str(), first[0].times),
        (151, "noisy", 150)
    );
    let second = listed(first.next).await;
    assert_eq!((second[0].name.as_str(), second.next), ("overnight", None));

    fill(&world, 1, &format!("'noisy', 'failed', {now}, {now}")).await;
    let see = || {
        world
            .health()
            .acknowledge_repeats(first[0].task.task_id.clone(), None)
    };
    assert_eq!((see().await.unwrap(), see().await.unwrap()), (150, 0));
    let left = listed(None).await;
    assert_eq!((left.total, left[0].times), (2, 1));
}

#[tokio::test]
async fn paging_skips_none_of_the_failures_of_one_moment() {
    let world = World::new();
    let now = world.now().as_millis();
    // The index has them by name, and a page by age.
    fill(&world, 7, &format!("'job ' || (7 - i), 'failed', 1, {now}")).await;
    fill(&world, 2, &format!("'job 6', 'failed', 1, {now} - 1")).await;

    let (mut listed, mut after) = (Vec::new(), None);
    while listed.is_empty() || after.is_some() {
        let attention = world.health().attention(Window { after, limit: 2 }).await;
        let page = attention.unwrap().failures;
        assert_eq!(page.total, 9);
        listed.extend(page.iter().map(|failure| failure.times));
        after = page.next;
    }
    assert_eq!(listed, [1, 1, 1, 1, 1, 1, 3]);
}

#[tokio::test]
async fn a_search_for_everything_counts_all_and_pages_through_the_runs_of_one_job() {
    for (count, lengths) in [
        (1000, &[1000][..]),
        (1001, &[1000, 1]),
        (2500, &[1000, 1000, 500]),
    ] {
        let world = World::new();
        fill(&world, count, "'backup', 'succeeded', i, i").await;
        let one_job = "UPDATE task_runs SET runtime = 'cron', source_id = 'backup'";
        world.sql().execute_batch(one_job).unwrap();

        let pages = pages(&world, Search::default()).await;

        assert_eq!((pages[0].count, pages[0].is_counted), (count.into(), true));
        assert_eq!(
            Vec::from_iter(pages.iter().map(|page| page.tasks.len())),
            lengths
        );
    }
}
