//! The catalogue, and words of one's own.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use regex_lite::Regex;
use serde_json::{Value, json};
use taskbell_core::message::Words;
use taskbell_core::*;

use crate::world::*;

/// The first group of each match in the files under `folder`.
fn found_in(folder: &Path, pattern: &Regex) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(found_in(&path, pattern));
        } else {
            let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
            let code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            let code = code.collect::<Vec<_>>().join("\n");
            found.extend(pattern.captures_iter(&code).map(|it| it[1].to_owned()));
        }
    }
    found
}

#[test]
fn the_code_names_exactly_the_messages_that_the_catalogue_has() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let use_of_key = Regex::new(r#"phrase!\(\s*"([^"]+)""#).unwrap();
    let crates = ["core/src", "adapters/src", "commands/src", "src"];
    let used = BTreeSet::from_iter(
        crates
            .iter()
            .flat_map(|it| found_in(&root.join(it), &use_of_key)),
    );
    let defined = found_in(
        &root.join("core/words/en"),
        &Regex::new(r"(?m)^([\w-]+) =").unwrap(),
    );
    assert_eq!(Vec::from_iter(used.symmetric_difference(&defined)), [""; 0]);
}

fn polish() -> World {
    World::with(|settings| {
        for account in &mut settings.accounts {
            account.words = Words::of(" pl_PL").unwrap();
        }
    })
}

/// The record and the Polish notice of a task that ends so.
async fn told(finish: Finish) -> (Value, String) {
    let mut world = polish();
    let task = world.tasks().record(job("build", DM), finish).await;
    let record = json!(world.task(&task.unwrap().task_id).await);
    (record, only(world.send().await).text)
}

/// A failure as it might come over HTTP or from a receipt.
fn failure(english: &str, phrase: Value) -> Finish {
    let phrases = json!([{ "at": { "start": 0, "end": english.len() }, "phrase": phrase }]);
    let error = json!({ "text": english, "phrases": phrases });
    serde_json::from_value(json!({ "status": "failed", "error": error })).unwrap()
}

#[tokio::test]
async fn our_sentence_is_english_in_the_record_and_polish_in_the_chat() {
    let sent = json!(Finish::timed_out(Duration::from_secs(3720)));
    let (record, notice) = told(serde_json::from_value(sent).unwrap()).await;
    assert_eq!(record["error"], "It ran past its timeout of 1h 2m.");
    assert_has(&notice, "1 godz. 2 min");
    assert_lacks(&notice, "timeout");
}

#[tokio::test]
async fn the_works_words_stay_even_when_they_are_one_of_our_sentences() {
    for words in [
        "cannot run migrations: command not found",
        "It ran past its timeout.",
        "The agent refused to go on.",
    ] {
        assert_has(&told(Finish::succeeded(words)).await.1, words);
        let failure = Finish::with_error(Ending::Failed, words);
        assert_has(&told(failure).await.1, words);
        let quoted = phrase!("stored-agent-error", cause = words);
        let (_, notice) = told(Finish::with_error(Ending::Failed, quoted)).await;
        assert_has(&notice, words);
        assert_lacks(&notice, "reported an error");
    }
    let mut world = polish();
    world.done(job("Message", DM)).await;
    assert_has(&only(world.send().await).text, "✅ Message");
}

#[tokio::test]
async fn text_that_repeats_one_of_our_sentences_is_delivered() {
    let text = "write it as: ".repeat(4000);
    let (record, notice) = told(Finish::with_error(Ending::Failed, &text)).await;
    assert_eq!(record["error"], text);
    assert_has(&notice, "write it as: write it as:");
}

#[tokio::test]
async fn a_descendants_line_and_a_late_result_keep_our_sentences() {
    let mut world = polish();
    let cron = task(RuntimeKind::Cron, "nightly").to(DM);
    let parent = world.add(cron).await;
    let child = job("part", DM).under(&parent);
    let ended = world.tasks().record(child, Finish::timed_out(mins(62)));
    ended.await.unwrap();
    world.succeed(&parent, "It ran past its timeout.").await;
    let notice = only(world.send_for(5).await).text;
    assert_has(&notice, "1 godz. 2 min");
    assert_has(&notice, "It ran past its timeout.");
    assert_lacks(&notice, "timed out");

    let id = world.add(job("late", OTHER_DM)).await;
    for finish in [Finish::new(Ending::Lost), Finish::timed_out(mins(62))] {
        world.tasks().finish(&id, finish).await.unwrap();
    }
    let last = world.send_for(5).await.pop().unwrap();
    assert_has(&last.text, "1 godz. 2 min");
}

#[tokio::test]
async fn a_secret_in_an_argument_is_kept_nowhere() {
    let mut world = polish();
    let error = phrase!("stored-agent-error", cause = "refused password=madeup123");
    let finish = Finish::with_error(Ending::Failed, error);
    world.tasks().record(job("a", DM), finish).await.unwrap();
    let notice = only(world.send().await).text;
    assert_has(&notice, "refused password=[redacted]");
    assert_lacks(&notice, "reported an error");
    let sql = "SELECT error || error_phrases FROM task_runs";
    let kept: String = world.sql().query_row(sql, [], |row| row.get(0)).unwrap();
    assert_lacks(&kept, "madeup123");
}

#[tokio::test]
async fn a_phrase_from_outside_that_is_not_sound_leaves_its_english() {
    let usage = |form: Value| json!({ "key": "stored-usage", "arguments": { "form": form } });
    let deep = (0..40).fold(json!("x"), |inner, _| usage(inner));
    let stopped =
        |count: Value| json!({ "key": "stored-stopped", "arguments": { "count": count } });
    let spare = json!({ "key": "stored-usage", "arguments": { "form": "x", "spare": "y" } });
    let deep_english = "write it as: ".repeat(40) + "x";
    for (english, phrase) in [
        (
            "From a later version.",
            json!({ "key": "stored-unheard-of" }),
        ),
        ("write it as: x", json!({ "key": "stored-usage" })),
        ("write it as: x", spare),
        ("write it as: x", usage(json!({ "key": "unheard-of" }))),
        ("write it as: x", usage(json!("something else"))),
        ("write it as: x", usage(json!("x".repeat(limits::TEXT)))),
        ("write it as: x", json!([null])),
        ("stopped many", stopped(json!(1e308))),
        ("stopped many", stopped(json!(i64::MIN))),
        ("stopped many", stopped(json!(i64::MAX))),
        (&deep_english, deep),
    ] {
        let (record, notice) = told(failure(english, phrase)).await;
        assert_eq!(record["error"], english);
        assert_has(&notice, english);
    }
    let sound = failure("write it as: x", usage(json!("x")));
    assert_lacks(&told(sound).await.1, "write it as");
}

#[tokio::test]
async fn damaged_phrases_in_the_ledger_leave_the_english() {
    let placed = |start: usize, end: usize, key: &str| {
        json!([{ "at": { "start": start, "end": end }, "phrase": { "key": key } }]).to_string()
    };
    for phrases in [
        "{".into(),
        "[".repeat(100_000),
        placed(0, 4, "unheard-of"),
        placed(0, 8, "stored-usage"),
        placed(1, 4, "stored-lost"),
        placed(4, 2, "stored-lost"),
        placed(0, usize::MAX, "stored-lost"),
    ] {
        let mut world = polish();
        let finish = Finish::with_error(Ending::Failed, "żółć");
        world.tasks().record(job("a", DM), finish).await.unwrap();
        let sql = "UPDATE task_runs SET error_phrases = ?1";
        world.sql().execute(sql, [phrases]).unwrap();
        assert_has(&only(world.send().await).text, "żółć");
    }
}

#[test]
fn an_unknown_language_is_refused_with_the_choices() {
    assert_eq!(
        Words::of("klingon").unwrap_err().to_string(),
        "there are no words in the language \"klingon\"; choose from: en, pl"
    );
}

#[test]
fn each_faulty_message_of_ones_own_gets_a_line_and_keeps_the_built_in_words() {
    let mut words = Words::of("pl").unwrap();
    let faults = words.replace(
        "id-title = Tu\nid-user = Ty\nlogs-title = { $titel }\nlogs-emty = Nic\nlogs-empty = { oops\nstart-done = Ruszyło { $id }\n",
    );
    let faults: Vec<_> = faults.iter().map(ToString::to_string).collect();
    assert!(
        faults[0].starts_with("line 5 is not Fluent: "),
        "{faults:?}"
    );
    assert_eq!(
        faults[1..],
        [
            "id-user leaves out the argument $user",
            "logs-title has no argument $titel",
            "logs-emty is not a message that taskbell has"
        ]
    );
    assert_eq!(words.say(phrase!("id-title")), "Tu");
    assert_eq!(words.say(phrase!("start-done", id = "a1")), "Ruszyło a1");
    assert_eq!(words.say(phrase!("logs-title", title = "x")), "Log: x");
    assert_eq!(words.say(phrase!("logs-empty")), "Niczego nie wypisało.");
}
