use std::fs::File;
use std::io::Read;

use nix::pty::{Winsize, openpty};
use taskbell_loopback::{Platform, Server};

use super::words;
use crate::support::{Home, Ran};

#[test]
fn reading_creates_no_state_dir() {
    let home = Home::new("");
    for line in [
        "tasks",
        "tasks audit --check",
        "tasks maintenance",
        "tasks flow list",
        "status",
    ] {
        assert!(!home.ok(&words(line)).is_empty());
        assert!(home.json(&words(line)).is_object());
    }
    for line in ["tasks show x", "tasks wait x", "tasks flow show x"] {
        home.run(&words(line)).assert_refused(1, "matches");
    }
    assert!(!home.path("state").exists());
}

fn into_closed_pipe(home: &Home, args: &[&str]) -> Ran {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    home.command(args).stdout(writer).output().unwrap().into()
}

#[test]
fn a_closed_pipe_changes_neither_the_exit_code_nor_what_is_sent() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    home.create("work", &["--run-id", "r1", "--to", &dm.target()]);
    for (line, code) in [
        ("tasks", 0),
        ("tasks --json", 0),
        ("tasks show r1", 0),
        ("status", 0),
        ("tasks finish r1 --status failed", 0),
        ("tasks wait r1", 1),
    ] {
        let ran = into_closed_pipe(&home, &words(line));
        assert_eq!((ran.code, ran.stderr.as_str()), (Some(code), ""), "{line}");
    }
    assert_eq!(server.messages(&dm).len(), 1);
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    let ran = Ran::from(
        Home::new("")
            .command(&["tasks", "--json"])
            .stdout(full)
            .output()
            .unwrap(),
    );
    ran.assert_refused(1, "cannot write the output");
}

/// What `taskbell tasks` shows on a terminal of 64 columns.
fn on_terminal(home: &Home, no_color: &str) -> String {
    let size = Winsize {
        ws_row: 24,
        ws_col: 64,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let pty = openpty(&size, None).unwrap();
    let mut command = home.command(&["tasks"]);
    assert!(
        command
            .env("NO_COLOR", no_color)
            .stdout(pty.slave)
            .status()
            .unwrap()
            .success()
    );
    let (mut master, mut shown) = (File::from(pty.master), Vec::new());
    while shown.iter().filter(|&&byte| byte == b'\n').count() < 2 {
        let mut chunk = [0; 512];
        let length = master.read(&mut chunk).unwrap();
        shown.extend(&chunk[..length]);
    }
    String::from_utf8_lossy(&shown).into_owned()
}

#[test]
fn a_table_fits_its_terminal_and_has_colour_only_there() {
    let home = Home::new("");
    home.create("x", &["--label", &"long ".repeat(20)]);
    assert!(on_terminal(&home, "").contains('\x1b'));
    let plain = on_terminal(&home, "1");
    assert!(
        !plain.contains('\x1b') && plain.lines().all(|line| line.chars().count() <= 64),
        "{plain}"
    );
    let piped = home.ok(&["tasks"]);
    assert!(
        !piped.contains('\x1b') && piped.matches("long").count() == 20,
        "{piped}"
    );
}

#[test]
fn each_commands_help_opens_with_its_line_in_the_list() {
    let home = Home::new("");
    let help = home.ok(&["--help"]);
    let listed = help.split_whitespace().collect::<Vec<_>>().join(" ");
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = (commands.take_while(|line| !line.is_empty()))
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let names = Vec::from_iter(names.filter(|name| *name != "help"));
    assert!(names.contains(&"run"), "{help}");
    for name in names {
        let own = home.ok(&[name, "--help"]);
        let summary = own.lines().next().unwrap();
        assert!(listed.contains(&format!(" {name} {summary}")), "{own}");
    }
}
