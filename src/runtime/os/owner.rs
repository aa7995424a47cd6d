//! Root at work in someone else's folder, as under `sudo -E`, handles files as that folder's owner.
//!
//! So whatever it creates is the owner's from the start, SQLite's files too, and a symlink that the owner has planted
//! leads only where they could go themselves. The programs that it starts are root again.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use nix::fcntl::{AtFlags, OFlag, open, openat};
use nix::sys::stat::{FileStat, Mode, SFlag, fstat, fstatat};
use nix::unistd::{Gid, Uid};

use super::{Identity, system};

struct Change {
    owner: Identity,
    root: Identity,
    groups_of_root: Vec<Gid>,
}

static CHANGE: OnceLock<Change> = OnceLock::new();

/// If this is root, and all of `paths` are one other user's, handles files as that user from now on. Call it before
/// any thread is started, since threads inherit this.
pub fn act_as_owner_of(paths: &[&Path]) {
    if !Uid::effective().is_root() {
        return;
    }
    let mut owners = paths.iter().map(|path| owner_of(path));
    let Some(Some(owner)) = owners.next() else {
        return;
    };
    if owners.all(|other| other.is_some_and(|other| other.user == owner.user)) {
        let change = CHANGE.get_or_init(|| Change {
            root: Identity {
                user: Uid::effective(),
                group: Gid::effective(),
                keeps_power: false,
            },
            groups_of_root: system::join_groups_of(&owner),
            owner,
        });
        system::assume(&change.owner);
    }
}

/// Whether this is root at work in someone else's folder.
pub fn is_root_for_another() -> bool {
    CHANGE.get().is_some()
}

/// Runs `work` with the rights to files that this process started with.
pub fn as_oneself<T>(work: impl FnOnce() -> T) -> T {
    let Some(change) = CHANGE.get() else {
        return work();
    };
    system::assume(&change.root);
    let result = work();
    system::assume(&change.owner);
    result
}

/// Runs `work`, which follows what `file` says, as root if that file is root's.
pub fn trusting<T>(file: &Path, work: impl FnOnce() -> T) -> T {
    if CHANGE.get().is_some() && as_oneself(|| owner_of(file)).is_none() {
        as_oneself(work)
    } else {
        work()
    }
}

/// Has `command` start as whoever started this process.
#[allow(
    unsafe_code,
    reason = "std has no safe way to act between fork and exec"
)]
pub fn start_as_oneself(command: &mut Command) {
    if let Some(change) = CHANGE.get() {
        let restore = || -> io::Result<()> {
            system::assume(&change.root);
            system::join_groups(&change.groups_of_root);
            Ok(())
        };
        // SAFETY: the closure only makes system calls, which is safe between fork and exec.
        unsafe { command.pre_exec(restore) };
    }
}

/// Who, other than root, controls the absolute `path`: the owner of as much of it as exists, or of the first symlink on
/// the way that is not root's. Each step starts from the open folder before it, so none can be swapped meanwhile.
fn owner_of(path: &Path) -> Option<Identity> {
    let flags = OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
    let mut folder = open("/", flags, Mode::empty()).ok()?;
    let mut last = fstat(&folder).ok()?;
    let (mut is_all_roots, mut keeps_power) = (true, false);
    for name in path.iter().skip(1) {
        let Ok(entry) = fstatat(&folder, name, AtFlags::AT_SYMLINK_NOFOLLOW) else {
            break;
        };
        is_all_roots &= last.st_uid == 0;
        keeps_power |= is_all_roots && admits_only_root(&last);
        last = entry;
        let is_link = entry.st_mode & SFlag::S_IFMT.bits() == SFlag::S_IFLNK.bits();
        let flags = if is_link && entry.st_uid == 0 {
            flags
        } else {
            flags | OFlag::O_NOFOLLOW
        };
        let Ok(next) = openat(&folder, name, flags, Mode::empty()) else {
            break;
        };
        last = fstat(&next).ok()?;
        folder = next;
    }
    (last.st_uid != 0).then(|| Identity {
        user: last.st_uid.into(),
        group: last.st_gid.into(),
        keeps_power,
    })
}

fn admits_only_root(folder: &FileStat) -> bool {
    let mode = Mode::from_bits_truncate(folder.st_mode);
    !mode.contains(Mode::S_IXOTH) && (folder.st_gid == 0 || !mode.contains(Mode::S_IXGRP))
}
