//! Output is read as a terminal would show it.

use taskbell_loopback::{Platform, Server};

use super::UNTIL_GO;
use super::on_a_terminal::Screen;
use crate::support::Home;

#[test]
fn progress_and_summary_are_what_the_screen_shows() {
    let home = Home::new("");
    let bars = r"\na 1%%\nb 1%%\n\033[2Aa 100%%\nb 100%%\n\033[2A\033[Ka done\n";
    let id = home.detach(
        &[],
        &format!(r"printf 'Got 10%%\b\b\b99%%'; {UNTIL_GO}; printf '{bars}'"),
    );
    home.wait_until(&id, "progressSummary", "Got 99%");
    home.go();
    let task = home.wait_until(&id, "status", "succeeded");
    assert_eq!(task["terminalSummary"], "b 100%");
    assert_eq!(task["logTail"], "Got 99%\na done\nb 100%");
}

#[tokio::test]
async fn whatever_a_failed_command_printed_its_notice_and_its_logs_show_some_of_it() {
    let server = Server::start(Platform::Discord);
    let home = Home::on(&server, "");
    let _daemon = home.serve();
    server.wait_until_connected().await;
    let dm = server.dm(0);
    for (script, part) in [
        (r"printf 'cleared\n\033[H\033[2J\033[3J'", "cleared"),
        (r"printf '\033[?1049hfull screen\033[?1049l'", "full screen"),
        (r"printf '\033]0;never closed'", "never closed"),
        (r"printf 'erased\r\033[K'", "erased"),
        (
            r"head -c 999999 /dev/zero | tr '\0' x; printf long",
            "xxxlong",
        ),
        (r"printf '\377\376w\0i\0d\0e\0\174\001\r\0\n\0'", "wideż"),
        (
            r"printf '\177ELF\001\002\033\377binary'; head -c 999999 /dev/zero",
            "inary",
        ),
        (r"printf '\0\001\002'", "not text"),
    ] {
        let id = home.detach(&["--to", &dm.target()], &format!("{script}; exit 1"));
        server.wait_for_text(&dm, part).await;
        let next = server.messages(&dm).len();
        server.act(dm.command(&format!("logs {id}")));
        let logs = server.wait_for_message(&dm, next).await;
        assert!(logs.text.contains(part), "{}", logs.text);
    }
}

#[test]
fn logs_on_a_terminal_are_drawn_and_cannot_act_on_it() {
    let home = Home::new("");
    let script = format!(
        r"printf '\033]0;title\007Got 10%%\b\b\b99%%\n\nwait'; {UNTIL_GO}; printf 'ing\n\033[2J1\r2'"
    );
    let id = home.detach(&[], &script);
    for flags in [&["-f"][..], &[]] {
        let screen = Screen::new();
        let mut logs = screen.start(home.command(&[&["tasks", "logs", &id], flags].concat()));
        screen.wait_for("wait");
        home.go();
        assert!(logs.wait().unwrap().success());
        screen.wait_for("2\r\n");
        let shown = screen.shown();
        assert!(
            shown.starts_with("Got 99%\r\n\r\nwaiting\r\n") && !shown.contains(['1', '\x1b']),
            "{shown:?}"
        );
    }
}
