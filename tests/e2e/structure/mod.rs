//! The layout that docs/architecture.md describes. Each check is also shown code that breaks it.

mod sources;

use std::collections::{BTreeMap, BTreeSet};

use self::sources::Sources;

/// From the top down. A module may import those on later lines, and none on its own.
const LAYERS: [(&str, &[&[&str]]); 2] = [
    (
        "core/src",
        &[
            &["registry"],
            &["services"],
            &["openclaw"],
            &["store"],
            &["rules"],
            &["model"],
        ],
    ),
    (
        "src",
        &[
            &["main"],
            &["cli"],
            &["daemon", "embed"],
            &["api"],
            &["runtime"],
            &["config"],
        ],
    ),
];

/// Words that belong in some places only.
struct Confined {
    /// Whether an identifier or a literal is one of them.
    is_one: fn(&str) -> bool,
    /// The folders that are searched.
    within: &'static [&'static str],
    /// The folders and files among those that may have them.
    only_in: &'static [&'static str],
}

const SQL: Confined = Confined {
    is_one: |word| {
        let statements = ["SELECT ", "INSERT ", "UPDATE ", "DELETE FROM ", "PRAGMA "];
        word == "rusqlite" || statements.iter().any(|sql| word.contains(sql))
    },
    within: &[""],
    only_in: &["core/src/store/"],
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
        // The released enums and their syntax.
        "core/src/model/origin.rs",
        "core/src/model/platform.rs",
        "core/src/model/session_key.rs",
        "core/src/model/target.rs",
        "core/src/model/target_syntax.rs",
        // A webhook's address is a secret, whether or not taskbell talks to that platform.
        "core/src/model/redact/shapes.rs",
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
    only_in: &["src/runtime/os/", "core/src/model/clock.rs"],
};

impl Confined {
    fn strays(&self, sources: &Sources) -> Vec<String> {
        let is_in =
            |file: &str, places: &[&str]| places.iter().any(|place| file.starts_with(place));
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
        if let Some((_, layers)) = LAYERS.iter().find(|(root, _)| from[0] == *root)
            && let (Some(user), Some(used)) = (from.get(1), to.get(1))
            && user != used
        {
            let depth = |name: &str| {
                let depth = layers.iter().position(|layer| layer.contains(&name));
                depth.unwrap_or_else(|| panic!("give {name} a place in LAYERS"))
            };
            if depth(user) >= depth(used) {
                found.push(format!("{} -> {}", from.join("/"), to.join("/")));
            }
        }
    }
    found
}

/// The imports that lie on a cycle, be it of files or of the folders that hold them.
fn cyclic_imports(sources: &Sources) -> Vec<String> {
    let (mut files, mut neighbours) = (Vec::new(), Vec::new());
    for (from, to) in sources.imports() {
        files.push((from.join("/"), to.join("/")));
        if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
            neighbours.push((from[..=fork].join("/"), to[..=fork].join("/")));
        }
    }
    (&on_cycles(&files) | &on_cycles(&neighbours))
        .into_iter()
        .collect()
}

fn on_cycles(edges: &[(String, String)]) -> BTreeSet<String> {
    let mut graph = BTreeMap::<_, Vec<_>>::new();
    for (from, to) in edges {
        graph.entry(from).or_default().push(to);
    }
    let leads_back = |(from, to): &&(String, String)| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![to]);
        while let Some(module) = pending.pop() {
            if seen.insert(module) {
                pending.extend(graph.get(module).into_iter().flatten());
            }
        }
        seen.contains(from)
    };
    let cyclic = edges.iter().filter(leads_back);
    cyclic.map(|(from, to)| format!("{from} -> {to}")).collect()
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
fn imports_point_down() {
    assert_kept(
        upward_imports,
        &[
            (
                "core/src/rules/x.rs",
                "use crate::{model::Task, store::Db};",
            ),
            ("src/runtime/x.rs", "fn f() { crate::cli::main(); }"),
        ],
        &[
            "core/src/rules/x -> core/src/store/db",
            "src/runtime/x -> src/cli",
        ],
    );
}

#[test]
fn no_import_leads_back() {
    assert_kept(
        cyclic_imports,
        &[
            (
                "commands/src/x/mod.rs",
                "mod a; mod b; pub use a::A as Renamed;",
            ),
            (
                "commands/src/x/a.rs",
                "use super::b::{self, B}; pub struct A;",
            ),
            ("commands/src/x/b.rs", "pub struct B(Box<super::Renamed>);"),
        ],
        &[
            "commands/src/x/a -> commands/src/x/b",
            "commands/src/x/b -> commands/src/x/a",
        ],
    );
}

#[test]
fn only_the_store_speaks_sql() {
    assert_kept(
        |sources| SQL.strays(sources),
        &[("core/src/services/x.rs", "use rusqlite::Row;")],
        &["core/src/services/x.rs: rusqlite"],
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
