//! Scripts and keystrokes, each tried with and without `run`. In a script, `$RUN` is one or the other.

use std::os::unix::process::CommandExt;
use std::process::Command;

use super::on_a_terminal::Screen;
use super::{TASKBELL, UNTIL_GO};
use crate::support::{Home, Ran, eventually};

use Step::{Go, Resize, See, Type};

/// A bash script, and what it prints on stdout.
const ON_PIPES: &[(&str, &str)] = &[
    (
        "$RUN sh -c 'echo out; echo err >&2; exit 3'; echo $?",
        "out\n3\n",
    ),
    (
        "$RUN printf '[%s]' '' 'a b' --help -- $'\\xff' | wc -c",
        "22\n",
    ),
    (
        "printf 'a\\nb\\n' | { $RUN true; $RUN sh -c 'read x; echo got $x'; cat; }",
        "got a\nb\n",
    ),
    ("set -e; $RUN false; echo next", ""),
    ("$RUN sh -c 'echo third >&3' 3>&1", "third\n"),
    (
        "umask 27; ulimit -n 99; $RUN sh -c 'umask; ulimit -n'",
        "0027\n99\n",
    ),
    (
        "echo 'echo no shebang' >script; chmod +x script; $RUN ./script",
        "no shebang\n",
    ),
    (
        "$RUN sh -c 'test -e /dev/fd/0 || echo closed' <&-",
        "closed\n",
    ),
    ("$RUN yes | head -1; echo ${PIPESTATUS[0]}", "y\n141\n"),
    (
        "trap '' PIPE; $RUN yes | head -1; echo ${PIPESTATUS[0]}",
        "y\n1\n",
    ),
    (
        "trap '' PIPE HUP INT; $RUN sh -c 'kill -PIPE $$; kill -HUP $$; kill -INT $$; echo alive'",
        "alive\n",
    ),
    // What is left running reaches a pipe after the end.
    (
        r#"{ $RUN sh -c "($WAIT; echo late) & echo early"; touch go; } | cat"#,
        "early\nlate\n",
    ),
    // The other end of a stream sees it close while the command still runs.
    (
        r#"$RUN sh -c "exec >&-; $WAIT" | { cat; echo end; touch go; }"#,
        "end\n",
    ),
    (
        r#"{ yes; touch go; } | $RUN sh -c "exec <&-; $WAIT; echo end""#,
        "end\n",
    ),
    (
        r#"trap : USR1 TERM
           $RUN bash -c 'trap "echo usr1" USR1; trap "echo term" TERM
                         for signal in USR1 TERM USR1; do kill -$signal 0; sleep 0.5; done'"#,
        "usr1\nterm\nusr1\n",
    ),
    (
        r#"$RUN sh -c "trap 'echo term; exit 7' TERM; touch up; $WAIT" &
           until [ -e up ]; do sleep 0.1; done; kill $!; wait $!; echo $?"#,
        "term\n7\n",
    ),
];

enum Step {
    See(&'static str),
    Type(&'static str),
    Resize,
    /// Ends `$WAIT`.
    Go,
}

const PROMPT: Step = See("prompt> ");
const READY: Step = See("ready\r\n");

/// What is typed at an interactive shell, the script in `$JOB`, and what happens next.
const ON_A_TERMINAL: &[(&str, &str, &[Step])] = &[
    (
        PLAIN,
        "test -t 0 -a -t 1 -a -t 2 && stty size <&2",
        &[See("24 100")],
    ),
    (
        r#"$RUN sh -c "$JOB" >file"#,
        "test ! -t 1 -a -t 2 && echo yes >&2",
        &[See("yes")],
    ),
    (
        PLAIN,
        r#"[ "$(tty)" = "$TTY" ] && echo same"#,
        &[See("same")],
    ),
    (
        PLAIN,
        "echo ready; read x; echo got $x; cat",
        &[READY, Type("ab\x7fc\r"), See("got ac"), Type("\x04")],
    ),
    (
        PLAIN,
        "stty -echo; echo ready; read x </dev/tty; stty echo; echo got $x",
        &[READY, Type("secret\r"), See("got secret")],
    ),
    // Ctrl-C ends the script around the command, unless the command handles it.
    (
        IN_A_SCRIPT,
        "echo ready; exec sleep 300",
        &[READY, Type("\x03"), PROMPT, Type("echo $?\r"), See("130")],
    ),
    (
        IN_A_SCRIPT,
        "trap 'exit 0' INT; echo ready; eval $WAIT",
        &[READY, Type("\x03"), See("next")],
    ),
    (
        PLAIN,
        "trap 'echo caught' INT; echo ready; eval $WAIT",
        &[READY, Type("\x03"), See("caught\r\n"), Go],
    ),
    // A line that the command does not read is the shell's.
    (
        PLAIN,
        "echo ready; eval $WAIT; sleep 1.5",
        &[
            READY,
            Type("echo $((6 * 7))\r"),
            See("7))\r\n"),
            Go,
            See("42"),
        ],
    ),
    (
        PLAIN,
        "echo ready; read x; echo got $x",
        &[
            READY,
            Type("\x1a"),
            See("Stopped"),
            PROMPT,
            Type("fg\r"),
            See("JOB\"\r\n"),
            Type("on\r"),
            See("got on"),
        ],
    ),
    (
        PLAIN,
        "kill -TSTP $$; echo resumed",
        &[See("Stopped"), PROMPT, Type("fg\r"), See("resumed")],
    ),
    (
        PLAIN,
        "trap '' TSTP; echo ready; read x; echo got $x",
        &[READY, Type("\x1a"), See("^Z"), Type("on\r"), See("got on")],
    ),
    (
        r#"$RUN sh -c "$JOB" | cat"#,
        "echo ready; read x; echo got $x",
        &[READY, Type("on\r"), See("got on")],
    ),
    // What is left running is not hung up on, and still reaches the screen.
    (
        PLAIN,
        "(eval $WAIT; echo late) &",
        &[PROMPT, Go, See("late\r\n"), Type("\r")],
    ),
    (
        PLAIN,
        r#"changed() { [ "$(stty size <&2)" = '30 70' ] && echo resized && exit; }; trap changed WINCH
           echo ready; eval $WAIT"#,
        &[READY, Resize, See("resized")],
    ),
    // As curses does, this sets modes through its output and reads its input.
    (
        PLAIN,
        "stty -icanon -echo <&2; echo ready; head -c 1; stty icanon echo <&2; echo ' pressed'",
        &[
            READY,
            Type("q"),
            See("q pressed"),
            PROMPT,
            Type("echo $((6 * 7))\r"),
            See("7))\r\n42"),
        ],
    ),
    // As pagers do, these read keys from stderr: by waiting in `read`, and in `select`.
    (
        PLAIN,
        "stty -icanon -echo <&2; echo ready; head -c 1 <&2; stty icanon echo <&2; echo ' pressed'",
        &[READY, Type("q"), See("q pressed")],
    ),
    (
        r#"$RUN bash -c "$JOB""#,
        "stty -icanon -echo <&2; echo ready; read -t 80 -n 2 x <&2; stty icanon echo <&2; echo got $x",
        &[READY, Type("on"), See("got on")],
    ),
];
const PLAIN: &str = r#"$RUN sh -c "$JOB""#;
const IN_A_SCRIPT: &str = r#"bash -c '$RUN sh -c "$JOB"; echo next'"#;

/// Calls `attempt` with a shell whose `$RUN` is nothing, and with one where it is `taskbell run`.
fn without_and_with<T>(attempt: impl Fn(&Home, Command) -> T) -> [T; 2] {
    [String::new(), format!("{TASKBELL} run --")].map(|run| {
        let home = Home::new("");
        let mut shell = home.program("bash");
        shell.env("RUN", &run).env("WAIT", UNTIL_GO);
        let outcome = attempt(&home, shell);
        assert_eq!(home.all_tasks().is_empty(), run.is_empty());
        outcome
    })
}

#[test]
fn scripts_do_the_same_on_pipes() {
    for (script, printed) in ON_PIPES {
        let [without, with] = without_and_with(|_, mut shell| {
            let ran = Ran::from(
                shell
                    .args(["-c", script])
                    .process_group(0)
                    .output()
                    .unwrap(),
            );
            (ran.stdout, ran.stderr, ran.code)
        });
        assert_eq!(without.0, *printed, "{script}");
        assert_eq!(with, without, "{script}");
    }
}

#[test]
fn keystrokes_do_the_same_on_a_terminal() {
    for (line, job, steps) in ON_A_TERMINAL {
        println!("{line} with {job}");
        let [without, with] = without_and_with(|home, mut shell| {
            let screen = Screen::new();
            shell
                .args(["--norc", "--noediting", "-i"])
                .env("PS1", "prompt> ");
            shell.env("JOB", job).env("TTY", screen.name());
            let mut shell = screen.start(shell);
            let start = [PROMPT, Type(line), Type("\r"), See("\r\n")];
            let end = [PROMPT, Type("exit 0\r"), See("exit\r\n")];
            let mut seen = 0;
            for step in start.iter().chain(*steps).chain(&end) {
                match step {
                    See(text) => {
                        seen += eventually(text, || screen.shown()[seen..].find(text)) + text.len()
                    }
                    Type(keys) => screen.press(keys),
                    Resize => screen.resize(30, 70),
                    Go => home.go(),
                }
            }
            assert!(shell.wait().unwrap().success());
            screen.shown()
        });
        assert_eq!(with, without, "{line} with {job}");
    }
}
