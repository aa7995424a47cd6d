use std::fs::File;

use nix::unistd::{getpgrp, tcgetpgrp};

/// Whether our process group has the keyboard of our controlling terminal.
pub fn is_in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}
