//! `taskbell init claude` and `init codex`, on settings as people have them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::Home;

const TASKBELL: &str = env!("CARGO_BIN_EXE_taskbell");
const SETTINGS: &str = ".claude/settings.json";
const SERVERS: &str = ".claude.json";
const HOOKS: &str = ".codex/hooks.json";
const CONFIG: &str = ".codex/config.toml";

fn home_with(files: &[(&str, &str)]) -> Home {
    let home = Home::new("default_to = \"telegram:1\"\n[telegram.default]\ntoken_env = \"MY_BOT\"");
    for (file, text) in files {
        fs::create_dir_all(home.path(file).parent().unwrap()).unwrap();
        fs::write(home.path(file), text).unwrap();
    }
    home
}

fn json_in(home: &Home, file: &str) -> Value {
    serde_json::from_str(&home.read(file)).unwrap()
}

fn commands(home: &Home, file: &str, event: &str) -> Vec<String> {
    let settings = json_in(home, file);
    let groups = settings["hooks"][event].as_array().into_iter().flatten();
    let hooks = groups.flat_map(|group| group["hooks"].as_array().unwrap());
    hooks
        .map(|hook| hook["command"].as_str().unwrap().to_owned())
        .collect()
}

fn stop_hooks(lines: &[&str]) -> String {
    let hooks: Vec<_> = lines
        .iter()
        .map(|line| json!({ "type": "command", "command": line }))
        .collect();
    json!({ "hooks": { "Stop": [{ "hooks": hooks }] } }).to_string()
}

#[test]
fn the_hook_that_asks_is_offered_and_follows_the_others_to_a_new_chat() {
    let home = home_with(&[]);
    for (agent, file) in [("claude", SETTINGS), ("codex", HOOKS)] {
        assert!(home.ok(&["init", agent]).contains("--ask"));
        let asking = || {
            commands(&home, file, "PermissionRequest")
                .into_iter()
                .filter(|it| !it.contains("--no-ask"))
        };
        assert_eq!(asking().count(), 0);
        home.ok(&["init", agent, "--to", "telegram:3"]);
        assert_eq!(asking().count(), 0);
        home.ok(&["init", agent, "--ask"]);
        assert_eq!(
            json_in(&home, file)["hooks"]["PermissionRequest"][0]["hooks"][0]["timeout"],
            3660
        );
        home.ok(&["init", agent, "--to", "telegram:2"]);
        assert!(
            matches!(&commands(&home, file, "PermissionRequest")[..], [only] if only.contains("telegram:2"))
        );
        assert_eq!(asking().count(), 1);
    }
}

#[test]
fn a_new_user_gets_hooks_and_a_server_and_a_second_run_changes_nothing() {
    let home = home_with(&[]);
    let files = || [SETTINGS, SERVERS, HOOKS, CONFIG].map(|file| home.read(file));
    for agent in ["claude", "codex"] {
        assert!(home.ok(&["init", agent]).starts_with("Added the hooks"));
    }
    for (file, event) in [
        (SETTINGS, "Stop"),
        (SETTINGS, "StopFailure"),
        (HOOKS, "Stop"),
        (HOOKS, "SessionEnd"),
    ] {
        assert!(
            matches!(&commands(&home, file, event)[..], [only] if only.contains("taskbell") && only.contains(" hook --config "))
        );
    }
    let claude = &json_in(&home, SERVERS)["mcpServers"]["taskbell"];
    let codex = &toml::from_str::<Value>(&home.read(CONFIG)).unwrap()["mcp_servers"]["taskbell"];
    assert!(
        claude["args"][0] == "mcp"
            && claude["args"] == codex["args"]
            && codex["command"] == TASKBELL
    );
    for variable in ["TELEGRAM_BOT_TOKEN", "TASKBELL_STATE_DIR", "MY_BOT"] {
        assert!(
            codex["env_vars"]
                .as_array()
                .unwrap()
                .contains(&variable.into())
        );
    }
    let first = files();
    for agent in ["claude", "codex"] {
        assert!(!home.ok(&["init", agent]).contains("Added"));
    }
    assert_eq!(files(), first);
}

#[test]
fn what_is_there_stays_as_it_was_written() {
    let before = "{\r\n    \"zebra\": 0.10,\r\n    \"cut\": \"\\ud83d\",\r\n    \"apple\": [1, 2]";
    let toml = "# mine\nmodel = 'x' # the fast one\n\n[mcp_servers.other]\ncommand = \"other\"\n";
    let settings = stop_hooks(&["say done"]);
    let home = home_with(&[
        (SERVERS, &format!("\u{feff}{before}\r\n}}")),
        (CONFIG, toml),
        ("dotfiles/claude.json", &settings),
        (".claude/other", ""),
    ]);
    symlink(home.path("dotfiles/claude.json"), home.path(SETTINGS)).unwrap();
    fs::set_permissions(home.path(SETTINGS), fs::Permissions::from_mode(0o640)).unwrap();
    home.ok(&["init", "claude"]);
    home.ok(&["init", "codex"]);
    assert!(
        home.read(SERVERS).starts_with(&format!(
            "{before},\r\n    \"mcpServers\": {{\r\n        \"taskbell\""
        )),
        "{}",
        home.read(SERVERS)
    );
    assert!(
        home.read(CONFIG)
            .starts_with(&format!("{toml}\n[mcp_servers.taskbell]\n"))
    );
    assert!(matches!(&commands(&home, SETTINGS, "Stop")[..], [theirs, _] if theirs == "say done"));
    assert!(home.path(SETTINGS).is_symlink());
    assert_eq!(
        home.path(SETTINGS).metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
}

#[test]
fn an_earlier_entry_is_brought_up_to_date_and_not_doubled() {
    let old = stop_hooks(&["A=1 taskbell hook --label 'my  app' || true"]);
    let inline = "mcp_servers = { bell = { command = 'taskbell', args = ['mcp', '--to', 'telegram:2'], env_vars = ['MINE'] } }\n";
    let home = home_with(&[(SETTINGS, &old), (HOOKS, &old), (CONFIG, inline)]);
    home.ok(&["init", "claude"]);
    home.ok(&["init", "codex"]);
    for (file, event) in [
        (SETTINGS, "Stop"),
        (SETTINGS, "StopFailure"),
        (SETTINGS, "UserPromptSubmit"),
        (SETTINGS, "Notification"),
        (HOOKS, "Stop"),
        (HOOKS, "UserPromptSubmit"),
    ] {
        assert_eq!(
            commands(&home, file, event),
            ["A=1 taskbell hook --label 'my  app' || true"]
        );
    }
    assert_eq!(
        commands(&home, HOOKS, "PermissionRequest"),
        ["A=1 taskbell hook --no-ask --label 'my  app' || true"]
    );
    let servers = &toml::from_str::<Value>(&home.read(CONFIG)).unwrap()["mcp_servers"];
    let bell = &servers["bell"];
    assert!(
        servers["taskbell"].is_null()
            && bell["args"][2] == "telegram:2"
            && bell["env_vars"][0] == "MINE"
            && bell["env_vars"][1].is_string()
    );

    home.ok(&["init", "claude", "--to", "telegram:3"]);
    assert!(
        matches!(&commands(&home, SETTINGS, "Stop")[..], [only] if only.contains("hook --to telegram:3"))
    );
    assert_eq!(
        json_in(&home, SERVERS)["mcpServers"]["taskbell"]["args"][2],
        "telegram:3"
    );
}

#[test]
fn a_hook_in_codexs_config_counts_and_a_moved_program_is_replaced() {
    let config = "[[hooks.Stop]]\nhooks = [{ type = 'command', command = 'taskbell hook' }]\n";
    let home = home_with(&[
        (CONFIG, config),
        (SETTINGS, &stop_hooks(&["/gone/taskbell hook"])),
    ]);
    home.ok(&["init", "codex"]);
    home.ok(&["init", "claude"]);
    assert!(commands(&home, HOOKS, "Stop").is_empty());
    assert!(matches!(&commands(&home, SETTINGS, "Stop")[..], [only] if only.contains(TASKBELL)));
}

#[test]
fn the_agents_own_variables_say_where_their_settings_are() {
    let home = home_with(&[]);
    for (agent, variable, files) in [
        (
            "claude",
            "CLAUDE_CONFIG_DIR",
            ["settings.json", ".claude.json"],
        ),
        ("codex", "CODEX_HOME", ["hooks.json", "config.toml"]),
    ] {
        let mut init = home.command(&["init", agent]);
        assert!(
            init.env(variable, home.path(agent))
                .output()
                .unwrap()
                .status
                .success()
        );
        assert!(
            files
                .iter()
                .all(|file| home.read(&format!("{agent}/{file}")).contains("taskbell"))
        );
    }
    assert!(
        [".claude", SERVERS, ".codex"]
            .iter()
            .all(|usual| !home.path(usual).exists())
    );
}

#[test]
fn a_broken_file_is_refused_and_no_file_is_touched() {
    for (agent, file, text, other, cause) in [
        (
            "claude",
            SETTINGS,
            "{\"a\": 1,}",
            SERVERS,
            "settings.json is not a JSON object",
        ),
        (
            "claude",
            SETTINGS,
            "{\"hooks\": []}",
            SERVERS,
            "hooks is not an object",
        ),
        (
            "claude",
            SETTINGS,
            "{\"hooks\": {\"Stop\": 1}}",
            SERVERS,
            "Stop are not a list",
        ),
        (
            "claude",
            SERVERS,
            "[]",
            SETTINGS,
            ".claude.json is not a JSON object",
        ),
        (
            "codex",
            CONFIG,
            "a = 1\nkey = hunter2",
            HOOKS,
            "config.toml is not TOML: line 2",
        ),
        (
            "codex",
            CONFIG,
            "mcp_servers = 1",
            HOOKS,
            "mcp_servers is not a table",
        ),
        (
            "codex",
            HOOKS,
            "{",
            CONFIG,
            "hooks.json is not a JSON object",
        ),
    ] {
        let home = home_with(&[(file, text)]);
        let ran = home.run(&["init", agent]);
        ran.assert_refused(1, cause);
        assert!(
            home.read(file) == text
                && !home.path(other).exists()
                && !ran.stderr.contains("hunter2")
        );
    }
}

#[test]
fn claude_is_allowed_the_tools_that_only_read_or_wait_under_the_servers_own_name() {
    let servers = json!({ "mcpServers": { "bell": { "command": "taskbell", "args": ["mcp"] } } });
    let settings =
        json!({ "permissions": { "allow": ["Read", "mcp__bell__show_task"], "deny": ["Bash"] } });
    let home = home_with(&[
        (SERVERS, &servers.to_string()),
        (SETTINGS, &settings.to_string()),
    ]);
    home.ok(&["init", "claude"]);
    let allowed = [
        "Read",
        "mcp__bell__show_task",
        "mcp__bell__session_status",
        "mcp__bell__list_tasks",
        "mcp__bell__wait_for_task",
        "mcp__bell__wait_for_answer",
    ];
    assert_eq!(
        json_in(&home, SETTINGS)["permissions"],
        json!({ "allow": allowed, "deny": ["Bash"] })
    );
}
