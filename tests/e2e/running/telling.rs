//! What `run` records for a reader: the title, the cause, the summary and the tail.

use super::*;

impl Home {
    fn ran(&self, flags: &[&str], script: &str) -> Value {
        self.script(flags, script).output().unwrap();
        self.newest_task()
    }
}

#[test]
fn a_failure_is_titled_by_its_script_and_listed_with_its_cause() {
    let home = Home::new("");
    std::fs::write(
        home.path("train.sh"),
        "echo 'fatal: no GPU' >&2; echo bye; exit 3",
    )
    .unwrap();
    home.run(&["run", "--", "env", "GPU=0", "sh", "train.sh", "--key", "K"]);
    let table = home.ok(&["tasks"]);
    assert!(
        table.contains(" TOOK ") && table.ends_with("train.sh: fatal: no GPU"),
        "{table}"
    );
    let shown = home.ok(&["tasks", "show", &home.newest_id()]);
    assert!(shown.contains("Cause:      fatal: no GPU\n"), "{shown}");
    assert_eq!(home.newest_task()["error"], "It exited with code 3.");
}

#[test]
fn evidence_is_found_far_back_in_the_log_and_never_in_what_the_job_always_prints() {
    let home = Home::new("");
    let script = |middle| {
        format!(
            "echo 'FAIL: flaky'; echo 'ok 1'; {middle}; seq -f 'ok %g - a test that passed' 4000"
        )
    };
    home.ran(&["--job", "ci"], &script("true"));
    let failing = script("echo 'FAIL: test_tax'") + "; echo '1 failed'; exit 1";
    assert_eq!(home.ran(&[], &failing)["cause"], "FAIL: flaky");
    let task = home.ran(&["--job", "ci"], &failing);
    assert_eq!(task["cause"], "FAIL: test_tax");
    assert_eq!(task["evidence"], "FAIL: test_tax");
    let shown = home.ok(&["tasks", "show", "ci"]);
    assert!(shown.contains("Output:     » FAIL: test_tax\n"), "{shown}");
}

#[test]
fn a_pattern_picks_the_summary_from_the_whole_output() {
    let home = Home::new("");
    let script =
        "echo acc=0.5; echo acc=0.9; yes 0123456789012345678901234567890123456789 | head -n 9000";
    let task = home.ran(&["--summary-from", r"acc=(\S+)", "--tail", "3"], script);
    assert_eq!(
        (&task["terminalSummary"], &task["tailLines"]),
        (&"0.9".into(), &3.into())
    );
    let task = home.ran(&["--summary-from", "acc"], "echo bye");
    assert_eq!(
        (&task["terminalSummary"], &task["tailLines"]),
        (&"bye".into(), &Value::Null)
    );
}

#[test]
fn a_bad_pattern_costs_one_line_and_nothing_else() {
    let home = Home::new("[jobs.eval]\ncommand = ['true']\nsummary_from = 'acc=('\n");
    for flag in ["--summary-from=acc=(", "--job=eval"] {
        let ran = home.run(&["run", flag, "--", "echo", "bye"]);
        let warnings = ran
            .stderr
            .lines()
            .filter(|line| line.contains("\"acc=(\" is not a regular expression"));
        assert_eq!((ran.code, warnings.count()), (Some(0), 1), "{ran:?}");
        assert_eq!(home.newest_task()["terminalSummary"], "bye");
    }
}

#[test]
fn a_configured_job_gives_its_keys_unless_a_flag_does() {
    let home = Home::new("[jobs.eval]\ncommand = ['true']\ntail = 2\nsummary_from = 'acc=\\S+'\n");
    let task = home.ran(&["--job", "eval"], "echo acc=1; echo bye");
    assert_eq!(
        (&task["terminalSummary"], &task["tailLines"]),
        (&"acc=1".into(), &2.into())
    );
    assert_eq!(
        home.ran(&["--job", "eval", "--tail", "5"], "echo bye")["tailLines"],
        5
    );
}

#[test]
fn a_tree_shows_children_under_a_parent_that_is_past_the_limit() {
    let home = Home::new("");
    let parent = home.create("sweep", &[]);
    let first = home.create("a", &["--parent", &parent]);
    home.create("b", &["--parent", &parent]);
    home.succeed(&home.create("a1", &["--parent", &first]), "ok");
    let tree = home.ok(&["tasks", "--tree", "--limit", "3"]);
    let column = tree.find("TASK").unwrap();
    let titles: Vec<_> = tree.lines().skip(1).map(|row| &row[column..]).collect();
    assert_eq!(
        titles,
        ["sweep (0/2 done)", "├ a (1/1 done)", "│ └ a1: ok", "└ b"]
    );
    assert_eq!(home.json(&["tasks", "--parent", &parent[..8]])["count"], 2);
}

#[test]
fn a_near_miss_names_the_right_command() {
    let home = Home::new("");
    for (typed, meant) in [
        ("logs", "logs"),
        ("cancel", "cancel"),
        ("list", "list"),
        ("kill", "cancel"),
    ] {
        home.run(&[typed, "c12a"])
            .assert_refused(2, &format!("try `taskbell tasks {meant}`"));
    }
    home.run(&["import", "list"])
        .assert_refused(2, "unrecognized subcommand");
}

#[test]
fn a_kill_is_explained_with_the_peak_memory() {
    let home = Home::new("");
    let grow = "echo 'error: long past'; dd if=/dev/zero of=/dev/null bs=65536k count=1";
    for end in ["kill -9 $$", "exit 137"] {
        let task = home.ran(&[], &format!("{grow}; {end}"));
        let (_, peak) = task["cause"]
            .as_str()
            .unwrap()
            .split_once("Peak memory: ")
            .unwrap();
        let mib: u32 = peak.strip_suffix(" MiB.").unwrap().parse().unwrap();
        assert!((64..128).contains(&mib), "{task}");
    }
}

#[test]
fn in_an_agents_shell_a_run_is_that_sessions_unless_it_names_a_chat() {
    const SESSION: &str = "agent:main:telegram:group:-100:topic:5";
    let home = Home::new("");
    let ran = |session: &str, flags: &[&str]| {
        let mut command = home.script(flags, "true");
        assert!(
            command
                .env("TASKBELL_SESSION", session)
                .status()
                .unwrap()
                .success()
        );
        home.newest_task()
    };
    let task = ran(SESSION, &[]);
    assert_eq!(
        [
            &task["ownerKey"],
            &task["notifyPolicy"],
            &task["route"]["to"]
        ],
        [SESSION, "done_only", "telegram:-100:topic:5"]
    );
    assert_eq!(
        ran(SESSION, &["--to", "telegram:7"])["ownerKey"],
        "agent:main:telegram:direct:7"
    );
    assert_eq!(ran("no key", &[])["ownerKey"], "");
}
