//! The catalogue, and words of one's own.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use regex_lite::Regex;
use taskbell_core::phrase;
use taskbell_core::render::Words;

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

#[test]
fn a_stored_sentence_is_english_until_a_chat_reads_it() {
    let stored = String::from(phrase!("stored-ancestor-cancelled", id = "00417"));
    assert_eq!(stored, "It was part of task 00417, which was cancelled.");
    let polish = Words::of(" pl_PL").unwrap();
    assert_eq!(
        polish.restate(&format!("its own words\n{stored}")),
        "its own words\nByło częścią zadania 00417, które anulowano."
    );
    assert_eq!(
        polish.say(Duration::from_secs(3720).into()),
        "1 godz. 2 min"
    );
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
