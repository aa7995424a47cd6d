//! The layout that docs/architecture.md describes. Each check is also shown code that breaks it.

mod sources;

use self::sources::Sources;

/// The modules of a crate from the bottom up. Each may use those before it, and its own files may use one another freely.
fn subjects(root: &str) -> Vec<&'static str> {
    match root {
        "core/src" => (include_str!("../../../core/src/lib.rs").lines())
            .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "))
            .map(|name| name.trim_end_matches(';'))
            .collect(),
        "src" => vec!["config", "runtime", "api", "embed", "daemon", "cli", "main"],
        _ => Vec::new(),
    }
}

/// Words that belong in some places only.
struct Confined {
    /// Whether an identifier or a literal is one of them.
    is_one: fn(&str) -> bool,
    /// Parts of the paths of the files that are searched.
    within: &'static [&'static str],
    /// Parts of the paths of those that may have them.
    only_in: &'static [&'static str],
}

const SQL: Confined = Confined {
    is_one: |word| {
        let statements = ["SELECT ", "INSERT ", "UPDATE ", "DELETE FROM ", "PRAGMA "];
        word == "rusqlite" || statements.iter().any(|sql| word.contains(sql))
    },
    within: &[""],
    only_in: &["core/src/db/", "/sql.rs", "/sql/"],
};

const DATABASE: Confined = Confined {
    is_one: |word| ["Db", "Store", "Registry", "sql"].contains(&word),
    within: &["/rules.rs", "core/src/text/", "core/src/route/"],
    only_in: &[],
};

const PLATFORMS: Confined = Confined {
    is_one: |word| {
        let word = word.to_lowercase();
        ["telegram", "discord", "slack"]
            .iter()
            .any(|name| word.contains(name))
    },
    within: &["core/", "commands/"],
    only_in: &[
        // The spellings of OpenClaw's targets and session keys.
        "core/src/route/",
        // A webhook's address is a secret, whether or not taskbell talks to that platform.
        "core/src/text/redact/shapes.rs",
    ],
};

const SYSTEMS: Confined = Confined {
    is_one: |word| {
        ["target_os", "libc", "procfs", "prctl", "signalfd"].contains(&word)
            || word.starts_with("\"/proc")
            || word.starts_with("\"/sys/")
    },
    within: &[""],
    // `SystemClock` is core's, which cannot import from the crate above it.
    only_in: &["src/runtime/os/", "core/src/base/clock.rs"],
};

impl Confined {
    fn strays(&self, sources: &Sources) -> Vec<String> {
        let is_in = |file: &str, places: &[&str]| places.iter().any(|place| file.contains(place));
        let mut strays = Vec::new();
        for source in sources.all() {
            if is_in(&source.file, self.within) && !is_in(&source.file, self.only_in) {
                let words = source.words.iter().filter(|word| (self.is_one)(word));
                strays.extend(words.map(|word| format!("{}: {word}", source.file)));
            }
        }
        strays
    }
}

fn upward_imports(sources: &Sources) -> Vec<String> {
    let mut found = Vec::new();
    for (from, to) in sources.imports() {
        let order = subjects(&from[0]);
        if let (Some(user), Some(used), false) = (from.get(1), to.get(1), order.is_empty()) {
            let place = |name: &str| {
                let place = order.iter().position(|subject| *subject == name);
                place.unwrap_or_else(|| panic!("give {name} a place in `subjects`"))
            };
            if place(user) < place(used) {
                found.push(format!("{} -> {}", from.join("/"), to.join("/")));
            }
        }
    }
    found
}

/// Asserts that `check` finds nothing in the workspace, and finds `expected` once `files` are added.
#[track_caller]
fn assert_kept(check: impl Fn(&Sources) -> Vec<String>, files: &[(&str, &str)], expected: &[&str]) {
    let mut sources = Sources::of_the_workspace();
    let found = check(&sources);
    assert!(found.is_empty(), "{found:#?}");
    for (file, code) in files {
        sources.add(file, code);
    }
    assert_eq!(check(&sources), expected);
}

#[test]
fn subjects_depend_one_way() {
    assert_kept(
        upward_imports,
        &[
            ("core/src/db/x.rs", "use crate::{base::Result, Task};"),
            ("src/runtime/x.rs", "fn f() { crate::cli::main(); }"),
        ],
        &["core/src/db/x -> core/src/task", "src/runtime/x -> src/cli"],
    );
}

#[test]
fn rules_know_no_database() {
    assert_kept(
        |sources| DATABASE.strays(sources),
        &[("core/src/x/rules.rs", "fn f(db: &Db) {}")],
        &["core/src/x/rules.rs: Db"],
    );
}

#[test]
fn each_subject_keeps_its_queries_together() {
    assert_kept(
        |sources| SQL.strays(sources),
        &[("core/src/work/x.rs", "use rusqlite::Row;")],
        &["core/src/work/x.rs: rusqlite"],
    );
}

#[test]
fn neither_core_nor_commands_names_a_platform() {
    assert_kept(
        |sources| PLATFORMS.strays(sources),
        &[(
            "commands/src/x.rs",
            "/// Discord.\nconst X: Platform = Platform::Slack;",
        )],
        &["commands/src/x.rs: Slack"],
    );
}

#[test]
fn only_the_os_folder_knows_the_system() {
    assert_kept(
        |sources| SYSTEMS.strays(sources),
        &[("src/cli/x.rs", r#"const X: &str = "/proc/self";"#)],
        &[r#"src/cli/x.rs: "/proc/self""#],
    );
}
