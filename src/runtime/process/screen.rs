//! Output as a terminal would show it.

use avt::ansi::{DecMode, EdScope, Function, ParserState};
use avt::observer::Transcript;
use avt::{Parser, ScreenKind, Terminal};
use taskbell_core::text;

/// Wide enough for a carriage return to reach the start of any bar. Longer lines wrap, and are joined again,
/// with a space before a wide character that did not fit in the last column.
const COLUMNS: u16 = 512;
const ROWS: usize = 64;
/// A line feed starts a line, as a terminal's driver arranges, and a long line never overwrites its own end.
const MODES: &str = "\x1b[20h\x1b[?7h";

/// The text that `output` leaves on a terminal and in its scrollback. What `clear` wipes is kept, and so is the last
/// that a full-screen program showed, if nothing was printed after it.
pub fn shown(output: &str) -> String {
    let is_plain = !output.contains(|c: char| c.is_control() && c != '\n');
    let lines = if is_plain {
        output
            .lines()
            .map(|line| line.trim_end().to_owned())
            .collect()
    } else {
        Screen::new()
            .map(|screen| screen.play(output))
            .unwrap_or_default()
    };
    text::inert(lines.join("\n").trim_end())
}

/// All the text that `output` ever put on a terminal, even what it then erased.
pub fn ever_shown(output: &str) -> String {
    let mut printed = String::new();
    parse(output, |function| match function {
        Function::Print(text) => printed.push_str(&text),
        Function::Sgr(_) => {}
        _ if printed.ends_with('\n') => {}
        _ => printed.push('\n'),
    });
    text::inert(printed.trim())
}

/// A title or a link that is never closed would swallow all that follows. Here it ends with its line, and is text.
fn parse(output: &str, mut apply: impl FnMut(Function<'_>)) {
    use ParserState::{DcsIgnore, DcsPassthrough, OscString, SosPmApcString};

    // In UTF-8 output these are stray bytes, though a parser takes them to open sequences.
    let output = output.replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "");
    let mut parser = Parser::new();
    for line in output.split_inclusive('\n') {
        parser.feed(line).for_each(&mut apply);
        let is_swallowing = matches!(
            parser.state,
            OscString | SosPmApcString | DcsPassthrough | DcsIgnore
        );
        parser.state = ParserState::Ground;
        if let Some((_, opened)) = line.rsplit_once('\x1b').filter(|_| is_swallowing) {
            parser
                .feed(opened.get(1..).unwrap_or(opened))
                .for_each(&mut apply);
        }
    }
}

struct Screen {
    terminal: Terminal,
    transcript: Transcript,
    /// Those that have scrolled off the top.
    lines: Vec<String>,
    /// What the alternate screen last showed.
    frame: Vec<String>,
    /// Whether the last thing done was to name the top left corner.
    was_sent_home: bool,
}

impl Screen {
    fn new() -> Option<Self> {
        let mut terminal = Terminal::new(COLUMNS.into(), ROWS).ok()?;
        terminal.feed(MODES);
        Some(Self {
            terminal,
            transcript: Transcript::new(),
            lines: Vec::new(),
            frame: Vec::new(),
            was_sent_home: false,
        })
    }

    fn play(mut self, output: &str) -> Vec<String> {
        parse(output, |function| self.apply(function));
        self.keep_frame();
        self.lines.extend(self.transcript.finish(&self.terminal));
        self.lines.extend(self.frame);
        self.lines
    }

    fn apply(&mut self, function: Function<'_>) {
        let is_alternate = self.terminal.active_screen_kind() == ScreenKind::Alternate;
        let resets = matches!(
            function,
            Function::Ris | Function::Decstr | Function::Decrst(_) | Function::Rm(_)
        );
        let function = match function {
            // This is `clear` on some terminals. The other form saves the screen to the scrollback.
            Function::Ed(EdScope::Below) if self.was_sent_home => Function::Ed(EdScope::All),
            Function::Rep(count) => Function::Rep(count.min(COLUMNS)),
            other => other,
        };
        self.was_sent_home = matches!(function, Function::Cup(0 | 1, 0 | 1));
        match &function {
            Function::Print(text) if !is_alternate && !text.trim().is_empty() => self.frame.clear(),
            Function::Ris | Function::Ed(EdScope::All) => self.keep_frame(),
            Function::Decrst(modes) if modes.as_slice().iter().any(is_screen_switch) => {
                self.keep_frame()
            }
            _ => {}
        }
        self.lines
            .extend(self.terminal.execute_with(function, &mut self.transcript));
        if resets {
            self.terminal.feed(MODES);
        }
    }

    fn keep_frame(&mut self) {
        if self.terminal.active_screen_kind() == ScreenKind::Alternate {
            let mut frame = self.terminal.screen().text();
            frame.retain(|line| !line.is_empty());
            if !frame.is_empty() {
                self.frame = frame;
            }
        }
    }
}

fn is_screen_switch(mode: &DecMode) -> bool {
    matches!(
        mode,
        DecMode::AltScreenBuffer | DecMode::SaveCursorAltScreenBuffer
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_reads_as_on_a_terminal() {
        for (output, wanted) in [
            ("Got 10%\x08\x08\x0899%", "Got 99%"),
            ("start\r\n10%\r\x1b[1m20%\r", "start\n20%"),
            ("downloading\rdone\x1b[K\n", "done"),
            ("result\nspinner\r       \r", "result"),
            ("a 1%\nb 1%\n\x1b[2Aa 50%\nb 70%\n", "a 50%\nb 70%"),
            ("a 1%\nb 1%\n\x1b[2A\x1b[Ja 50%\nb 70%\n", "a 50%\nb 70%"),
            ("進捗 10%\r\x1b[5C99%", "進捗 99%"),
            ("e\u{301}\t👨‍👩‍👧", "e\u{301}      👨‍👩‍👧"),
            ("error\n\x1b[H\x1b[2J\x1b[3J", "error"),
            ("error\n\x1b[H\x1b[J", "error"),
            ("error\n\x1bcnext\nline", "error\nnext\nline"),
            (
                "before\n\x1b[?1049h\x1b[9;1Hmenu\x1b[?1049lafter",
                "before\nafter",
            ),
            (
                "before\n\x1b[?1049h\x1b[9;1Herror\x1b[2J\x1b[?1049l",
                "before\nerror",
            ),
            ("\x1b[?1049h\x1b[9;1Hstill here", "still here"),
            (
                "\x1b]0;title\x07\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\",
                "link",
            ),
            ("\x1b]0;oops\nerror", "0;oops\nerror"),
            ("\x1b_error", "error"),
            ("error\x1b[3", "error"),
            ("\u{9d}e\0r\0r\0\r\0\n\0o\0r\0", "err\nor"),
        ] {
            assert_eq!(shown(output), wanted, "{output:?}");
        }
    }

    #[test]
    fn a_long_line_is_never_broken() {
        for word in ["token ", "x", "界"] {
            let line = word.repeat(20_000);
            assert!(
                shown(&format!("\x1b[?7l{line}\r\n")) == line.trim_end(),
                "{word}"
            );
        }
        let mixed = "a界".repeat(20_000);
        assert!(shown(&format!("{mixed}\r\n")).replace(' ', "") == mixed);
    }
}
