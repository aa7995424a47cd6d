//! Text as editors save it, as shells pipe it and as people paste it.

use std::fs::{self, File};

use taskbell_loopback::{Platform, Server};

use crate::support::{Daemon, Home, Ran};

const EXAMPLE: &str = include_str!("../../config.example.toml");

/// `text` as Notepad saves it, and as PowerShell writes it.
fn windows_forms(text: &str) -> [Vec<u8>; 3] {
    let text = format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        text.into(),
    ]
}

fn fed(home: &Home, args: &[&str], input: &[u8]) -> Ran {
    fs::write(home.path("input"), input).unwrap();
    let input = File::open(home.path("input")).unwrap();
    home.command(args).stdin(input).output().unwrap().into()
}

fn doctor(home: &Home) -> String {
    home.run(&["doctor"]).stdout
}

#[test]
fn a_config_works_in_each_encoding_and_despite_what_nobody_can_see() {
    let pasted = EXAMPLE
        .replace("telegram:700100200\"", "telegram:\u{200b}700100200\u{a0}\"")
        .replace("[\"700100200\"]", "[\"\u{200e}700100200\"]")
        .replace("\"7d\"", "\"7\u{a0}Days\"");
    let latin1_comment = [b"# caf\xe9\n", EXAMPLE.as_bytes()].concat();
    for bytes in windows_forms(EXAMPLE)
        .into_iter()
        .chain([pasted.into(), latin1_comment])
    {
        let home = Home::new("");
        fs::write(home.path("config.toml"), bytes).unwrap();
        let task = home.show(&home.create("a", &[]));
        assert_eq!(task["ownerKey"], "agent:main:telegram:direct:700100200");
    }
}

#[test]
fn a_blemish_that_breaks_the_config_is_named() {
    for (bytes, cause) in [
        (
            "[tasks]\nrecent\u{a0}= \"1h\"".as_bytes(),
            "line 2: column 7 holds a no-break space",
        ),
        (
            "[tasks]\n\u{a0}\u{a0}recent = \"1h\"".as_bytes(),
            "line 2: column 1 holds a no-break space",
        ),
        (
            "[tasks]\nrecent =\u{202f}\"1h\"".as_bytes(),
            "no-break space",
        ),
        (
            "[tasks]\nrecent = \"1h\"\u{a0}".as_bytes(),
            "no-break space",
        ),
        ("[tasks]\n\u{a0}\n".as_bytes(), "no-break space"),
        ("[tasks]\n\u{200b}recent = \"1h\"".as_bytes(), "zero-width"),
        ("\n\u{feff}[tasks]".as_bytes(), "zero-width"),
        ("[tasks]\nrecent = \"1h”".as_bytes(), "curly quote"),
        ("[jobs.a]\ncommand = [‘ls’]".as_bytes(), "curly quote"),
        (
            b"```toml\n[tasks]\n```",
            "line 1: it is a Markdown code fence",
        ),
        (b"[tasks]\n~~~", "line 2: it is a Markdown code fence"),
        (
            b"[jobs.a]\ncommand = [\"caf\xe9\"]",
            "line 2: it holds a stray byte; save the file as UTF-8",
        ),
        (b"[\0t\0a\0s\0k\0s\0]\0", "UTF-16"),
    ] {
        let home = Home::new("");
        fs::write(home.path("config.toml"), bytes).unwrap();
        home.run(&["status"]).assert_refused(1, cause);
    }
    Home::new("")
        .run(&["status", "--config", "/dev/zero"])
        .assert_refused(1, "over the limit");
}

#[test]
fn a_capital_m_is_refused_in_a_flag_and_wherever_the_config_has_a_duration() {
    Home::new("")
        .run(&["run", "--timeout", "30M", "--", "true"])
        .assert_refused(2, "ambiguous");
    let tasks = "retention lost_grace sweep_interval stale_queued stale_running recent";
    for (table, keys) in [
        ("[tasks]", tasks),
        (
            "[delivery]",
            "escalate_after handoff_deadline drain_deadline",
        ),
        ("[jobs.backup]", "grace remind timeout expect"),
        ("[agents.main]", "heartbeat"),
        (
            "[agents.main.acp]\ncommand = [\"x\"]",
            "answer_wait background_wait",
        ),
    ] {
        for key in keys.split(' ') {
            let home = Home::new(&format!("{table}\n{key} = \"30M\""));
            home.run(&["status"]).assert_refused(1, "ambiguous");
        }
    }
}

#[test]
fn a_token_works_from_a_file_or_a_variable_however_it_got_there() {
    let server = Server::start(Platform::Telegram);
    let (token, url) = (server.bot(0).token, server.api_url());
    let home = Home::new(&format!(
        "[telegram.default]\ntoken_file = \"token\"\napi_url = \"{url}\""
    ));
    for bytes in windows_forms(&token)
        .into_iter()
        .chain([format!("“{token}”\u{a0}").into()])
    {
        fs::write(home.path("token"), bytes).unwrap();
        assert!(doctor(&home).contains("the token belongs to"));
    }
    fs::write(home.path("token"), format!("{token}\n{token}")).unwrap();
    assert!(doctor(&home).contains("holds 2 lines"));

    home.configure(&format!("[telegram.default]\napi_url = \"{url}\""));
    let mut doctor = home.command(&["doctor"]);
    doctor.env("TELEGRAM_BOT_TOKEN", format!("\"\u{200b}{token}\"\r"));
    assert!(
        Ran::from(doctor.output().unwrap())
            .stdout
            .contains("the token belongs to")
    );
}

#[test]
fn init_takes_piped_tokens_in_each_form() {
    let server = Server::start(Platform::Telegram);
    let (token, url, chat) = (
        server.bot(0).token,
        server.api_url().to_string(),
        server.dm(0).target(),
    );
    for bytes in windows_forms(&token)
        .into_iter()
        .chain([format!("\n'{token}'\n").into()])
    {
        let home = Home::new("");
        let ran = fed(
            &home,
            &["init", "--force", "--to", &chat, "--api-url", &url],
            &bytes,
        );
        assert!(
            home.read("config.toml")
                .contains(&format!("token = \"{token}\"")),
            "{ran:?}"
        );
    }
    let (args, fenced) = (
        ["init", "--force", "--to", &chat, "--api-url", &url],
        format!("```\n{token}\n```"),
    );
    fed(&Home::new(""), &args, fenced.as_bytes()).assert_refused(2, "a Markdown fence");
}

#[test]
fn the_api_token_file_works_after_an_editor_has_saved_it() {
    let [utf16, ..] = windows_forms("our-own-api-token");
    let hub = Home::new("");
    fs::create_dir(hub.path("state")).unwrap();
    fs::write(hub.path("state/api-token"), utf16).unwrap();
    let _daemon = hub.serve();
    let mut status = Home::new("").command(&["status"]);
    let url = crate::support::eventually("the API's address", || {
        Some(hub.read("state/api-url")).filter(|url| !url.is_empty())
    });
    status
        .current_dir("/")
        .env_remove("TASKBELL_CONFIG")
        .env("TASKBELL_URL", format!("\"{}\"\r", url.trim()))
        .env("TASKBELL_API_TOKEN", "'our-own-api-token'");
    let ran = Ran::from(status.output().unwrap());
    assert_eq!(ran.code, Some(0), "{ran:?}");
}

#[test]
fn a_name_in_the_allow_variable_gets_a_warning_and_a_pasted_list_gets_none() {
    let home = Home::new("");
    for (list, is_warned) in [("[\"7\", “8”];\u{200b}9\r", false), ("7,@ann", true)] {
        let mut serve = home.command(&["serve"]);
        serve.env("TASKBELL_ALLOW", list);
        assert_eq!(
            Daemon::start(serve).log().contains("lets nobody in"),
            is_warned
        );
    }
}

#[test]
fn piped_text_reads_the_same_in_each_encoding() {
    let home = Home::new("");
    for bytes in windows_forms("żółć 🔔\nis done") {
        let ran = fed(&home, &["send", "--notify", "silent", "-"], &bytes);
        assert_eq!(
            home.show(ran.stdout.trim_end())["terminalSummary"],
            "żółć 🔔\nis done"
        );
    }
}

#[test]
fn a_piped_prompt_reads_the_same_in_each_encoding() {
    for bytes in windows_forms("żółć\nplease") {
        let home = Home::new("[agents.main]\nacp = { command = [\"false\"] }");
        fed(&home, &["acp", "--agent", "main", "-"], &bytes);
        let tasks = home.json(&["tasks"]);
        assert_eq!(
            tasks["tasks"][0]["task"].as_str().unwrap().trim_end(),
            "żółć\nplease"
        );
    }
}
