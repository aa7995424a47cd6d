//! `run` on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::pty::{Winsize, openpty};
use nix::sys::signal::Signal;
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::{setsid, ttyname};

use super::UNTIL_GO;
use crate::support::{Home, eventually};

/// A terminal of 24 rows and 100 columns, as the person at it has it.
pub struct Screen {
    keyboard: File,
    device: File,
    shown: Arc<Mutex<Vec<u8>>>,
}

impl Screen {
    pub fn new() -> Self {
        let pair = openpty(
            &Winsize {
                ws_row: 24,
                ws_col: 100,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
            None,
        )
        .unwrap();
        for end in [&pair.master, &pair.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let screen = Self {
            keyboard: pair.master.into(),
            device: pair.slave.into(),
            shown: Arc::default(),
        };
        let (mut display, shown) = (
            screen.keyboard.try_clone().unwrap(),
            Arc::clone(&screen.shown),
        );
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(count @ 1..) = display.read(&mut chunk) {
                shown.lock().unwrap().extend(&chunk[..count]);
            }
        });
        screen
    }

    fn device(&self) -> File {
        self.device.try_clone().unwrap()
    }

    pub fn name(&self) -> std::path::PathBuf {
        ttyname(&self.device).unwrap()
    }

    /// Starts it as a login would: in a session that this terminal controls.
    #[allow(unsafe_code, reason = "std has no safe way to start a session")]
    pub fn start(&self, mut command: Command) -> Child {
        let log_in = || {
            setsid()?;
            // SAFETY: these take numbers, and touch no memory.
            unsafe {
                libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY, 0);
                for key in [libc::SIGINT, libc::SIGTSTP] {
                    libc::signal(key, libc::SIG_DFL);
                }
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls, which is safe between fork and exec.
        unsafe { command.pre_exec(log_in) };
        command
            .stdin(self.device())
            .stdout(self.device())
            .stderr(self.device())
            .spawn()
            .unwrap()
    }

    pub fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        let mut stty = Command::new("stty");
        stty.args(["rows", &rows.to_string(), "cols", &columns.to_string()]);
        assert!(stty.stdin(self.device()).status().unwrap().success());
    }

    /// All that has been sent to it.
    pub fn shown(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        eventually(text, || self.shown().contains(text).then_some(()));
    }

    fn is_raw(&self) -> bool {
        !tcgetattr(&self.device)
            .unwrap()
            .local_flags
            .contains(LocalFlags::ICANON)
    }
}

#[test]
fn the_command_has_a_terminal_of_the_same_size_and_ours_is_left_as_it_is() {
    let (home, screen) = (Home::new(""), Screen::new());
    let script = "test -t 0 -a -t 1 -a -t 2 && stty size; read name </dev/tty; echo hello $name";
    let mut wrapper = screen.start(home.script(&[], script));
    screen.wait_for("24 100\r\n");
    assert!(!screen.is_raw());
    screen.press("you\r");
    screen.wait_for("hello you\r\n");
    assert!(wrapper.wait().unwrap().success() && !screen.is_raw());
    assert_eq!(home.newest_task()["terminalSummary"], "hello you");
}

#[test]
fn a_new_size_reaches_the_command() {
    let (home, screen) = (Home::new(""), Screen::new());
    let mut wrapper = screen.start(home.script(
        &[],
        &format!("trap 'stty size <&2' WINCH; echo ready; {UNTIL_GO}"),
    ));
    screen.wait_for("ready");
    screen.resize(30, 70);
    screen.wait_for("30 70");
    home.go();
    wrapper.wait().unwrap();
}

#[test]
fn ctrl_c_interrupts_the_command() {
    let (home, screen) = (Home::new(""), Screen::new());
    let mut wrapper = screen.start(home.script(
        &[],
        "exec env --default-signal=INT sh -c 'echo set; exec sleep 300'",
    ));
    screen.wait_for("set");
    screen.press("\x03");
    assert_eq!(
        wrapper.wait().unwrap().signal(),
        Some(Signal::SIGINT as i32)
    );
    assert!(!screen.is_raw());
}

#[test]
fn redirected_streams_stay_redirected() {
    let (home, screen) = (Home::new(""), Screen::new());
    let mut command = home.script(&[], "test -t 1 && test ! -t 0 && echo out; echo err >&2");
    let output = command.stdout(screen.device()).output().unwrap();
    assert_eq!(output.stderr, b"err\n");
    screen.wait_for("out\r\n");
}
