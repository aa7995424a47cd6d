use super::words;
use crate::support::Home;

#[test]
fn a_mistake_gets_one_line_and_changes_nothing() {
    let home = Home::new("");
    home.create("work", &["--run-id", "r1"]);
    let before = home.json(&["tasks"]);
    for (line, code, cause) in [
        ("tasks lst", 2, "list"),
        ("tasks --json show r1", 2, "after the subcommand"),
        (
            "tasks list --status done",
            2,
            "timed_out, cancelled, lost, ended, blocked",
        ),
        ("tasks list --runtime docker", 2, "acp, subagent, cron, cli"),
        ("tasks list --limit 0", 2, "above zero"),
        ("tasks show", 2, "<TASK>"),
        ("tasks show nothing", 1, "no task matches"),
        ("tasks notify r1 loud", 2, "done_only"),
        ("tasks create", 2, "--task"),
        ("tasks create --task=", 2, "empty"),
        ("tasks create --task x --to telegram:me", 2, "not a target"),
        (
            "tasks create --task x --session main",
            2,
            "agent:<agent id>:<rest>",
        ),
        ("tasks create --task x --lease 5", 2, "not a duration"),
        (
            "tasks create --task x --parent nothing",
            1,
            "no task matches",
        ),
        ("tasks create --task x --flow nothing", 1, "no flow matches"),
        ("tasks progress r1 ", 2, "empty"),
        ("tasks finish r1", 2, "--status"),
        ("tasks finish r1 --status running", 2, "succeeded, failed"),
        (
            "tasks finish r1 --status failed --blocked",
            2,
            "only a task that succeeded",
        ),
        ("tasks retry", 2, "<TASK>"),
        ("tasks retry r1 --all", 2, "--all"),
        ("tasks retry r1", 1, "no undelivered notice"),
        ("tasks dismiss r1", 1, "nothing was changed"),
        ("tasks audit --code odd", 2, "stale_queued"),
        ("tasks flow create --goal x --state {", 2, "not JSON"),
        ("tasks flow resume nothing", 2, "--revision"),
        ("send", 2, "<TEXT>"),
        ("send -", 2, "empty"),
        ("send hello --status queued", 2, "succeeded, failed"),
        ("import openclaw nowhere", 1, "no OpenClaw ledger"),
    ] {
        home.run(&words(line)).assert_refused(code, cause);
    }
    assert_eq!(home.json(&["tasks"]), before);
    assert_eq!(home.json(&["tasks", "flow", "list"])["count"], 0);
}

#[test]
fn a_label_may_reach_its_limit_and_not_pass_it() {
    let home = Home::new("");
    home.run(&[
        "tasks",
        "create",
        "--task",
        "x",
        "--label",
        &"ż".repeat(513),
    ])
    .assert_refused(1, "limit of 1 KiB");
    assert!(!home.path("state").exists());
    assert_eq!(
        home.show(&home.create("x", &["--label", &"ż".repeat(512)]))["label"],
        "ż".repeat(512)
    );
}

#[test]
fn a_tree_stops_at_its_depth() {
    let home = Home::new("");
    let deepest = (1..32).fold(home.create("root", &[]), |parent, _| {
        home.create("child", &["--parent", &parent])
    });
    home.run(&["tasks", "create", "--task", "x", "--parent", &deepest])
        .assert_refused(1, "32 deep");
}
