//! Linux, by `/proc`, `signalfd` and `prctl`.
#![allow(unsafe_code, reason = "nix wraps no call for the secure bits")]

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::Signal::SIGTSTP;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::statfs::statfs;
use nix::unistd::{self, Gid, User};
use procfs::ProcResult;
use procfs::process::Process;

use super::{Arrival, Identity, Row};

pub fn machine_id() -> String {
    let id = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
    id.trim().to_owned()
}

pub fn boot_id() -> String {
    procfs::sys::kernel::random::boot_id().unwrap_or_default()
}

pub fn pid_namespace() -> String {
    let link = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    link.to_string_lossy().into_owned()
}

pub fn row(pid: i32) -> Option<Row> {
    row_of(Process::new(pid))
}

pub fn rows() -> impl Iterator<Item = Row> {
    procfs::process::all_processes()
        .into_iter()
        .flatten()
        .filter_map(row_of)
}

fn row_of(process: ProcResult<Process>) -> Option<Row> {
    let stat = process.ok()?.stat().ok()?;
    Some(Row {
        pid: stat.pid,
        parent: stat.ppid,
        start: stat.starttime,
        // A process whose first thread has exited looks like a zombie, but its other threads still run.
        is_dead: matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1,
    })
}

/// The words that a process was started with.
pub fn command_line(pid: i32) -> Vec<std::ffi::OsString> {
    let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    line.split_terminator('\0').map(Into::into).collect()
}

pub fn variable(pid: i32, name: &str) -> Option<String> {
    let mut environment = Process::new(pid).ok()?.environ().ok()?;
    environment.remove(OsStr::new(name))?.into_string().ok()
}

pub fn pending_signals(pid: i32) -> Option<nix::sys::signal::SigSet> {
    let pending = Process::new(pid).ok()?.status().ok()?.shdpnd;
    let all = nix::sys::signal::Signal::iterator();
    Some(
        all.filter(|&signal| pending & 1 << (signal as i32 - 1) != 0)
            .collect(),
    )
}

pub fn own_children() -> Vec<i32> {
    let pids = Process::myself().and_then(|process| process.task_main_thread()?.children());
    pids.into_iter().flatten().map(u32::cast_signed).collect()
}

/// Makes descendants that daemonise become our children, so that they can still be found. Where this is refused,
/// the marker in their environment finds most of them.
pub fn adopt_orphans() {
    let _ = prctl::set_child_subreaper(true);
}

pub fn forbid_core_dump() {
    let _ = prctl::set_dumpable(false);
}

/// A name for this program, for when its file has gone.
pub fn running_program() -> PathBuf {
    "/proc/self/exe".into()
}

/// Whether another process is waiting to read `terminal`, which must not block. Even an empty read is refused then.
pub fn has_reader(terminal: &File) -> bool {
    nix::unistd::read(terminal, &mut []) == Err(Errno::EAGAIN)
}

/// Another name for `path`, short enough for a socket's address however deep its folder is. It holds for as long as
/// the folder that is returned with it stays open.
#[cfg(feature = "acp")]
pub fn short_name(path: &std::path::Path) -> std::io::Result<(PathBuf, File)> {
    use std::os::fd::AsRawFd;

    let folder = File::open(path.parent().unwrap_or(path))?;
    let name = std::path::Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
    Ok((name.join(path.file_name().unwrap_or_default()), folder))
}

/// Takes some signals until it is dropped. Its descriptor is readable when one has arrived.
///
/// Signals are blocked and read, not handled, so their dispositions stay as they are.
pub struct Source {
    descriptor: SignalFd,
    earlier_mask: SigSet,
}

impl Source {
    pub fn open(wanted: SigSet) -> io::Result<Self> {
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        Ok(Self {
            descriptor: SignalFd::with_flags(&wanted, flags)?,
            earlier_mask: wanted.thread_swap_mask(SigmaskHow::SIG_BLOCK)?,
        })
    }

    /// Never waits.
    pub fn read(&self) -> io::Result<Option<Arrival>> {
        Ok(self.descriptor.read_signal()?.map(|info| Arrival {
            number: info.ssi_signo.cast_signed(),
            sender: info.ssi_pid.cast_signed(),
            is_from_terminal: info.ssi_code == libc::SI_KERNEL,
        }))
    }
}

impl AsRawFd for Source {
    fn as_raw_fd(&self) -> RawFd {
        self.descriptor.as_raw_fd()
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        // Those still queued were meant for a job that has ended.
        while let Ok(Some(_)) = self.read() {}
        let _ = self.earlier_mask.thread_set_mask();
    }
}

/// Stops this process as Ctrl-Z would, and returns once it has been continued.
pub fn suspend() {
    let stop = SigSet::from(SIGTSTP);
    let _ = nix::sys::signal::raise(SIGTSTP);
    let _ = stop.thread_unblock().and_then(|()| stop.thread_block());
}

/// Linux keeps ids for file access alone, so root can still signal any job. Where a change is refused, as in a
/// container without the right to it, the process stays root.
pub fn assume(identity: &Identity) {
    // SAFETY: these requests take numbers, and touch no memory.
    let prctl =
        |request, bits: i32| unsafe { libc::prctl(request, libc::c_long::from(bits), 0, 0, 0) };
    let bits = prctl(libc::PR_GET_SECUREBITS, 0);
    if identity.keeps_power {
        prctl(libc::PR_SET_SECUREBITS, bits | libc::SECBIT_NO_SETUID_FIXUP);
    }
    unistd::setfsgid(identity.group);
    unistd::setfsuid(identity.user);
    if identity.keeps_power {
        prctl(libc::PR_SET_SECUREBITS, bits);
    }
}

/// Returns the groups that this process has left.
pub fn join_groups_of(owner: &Identity) -> Vec<Gid> {
    let left = unistd::getgroups().unwrap_or_default();
    let listed = || {
        let name = CString::new(User::from_uid(owner.user).ok()??.name).ok()?;
        unistd::getgrouplist(&name, owner.group).ok()
    };
    join_groups(&listed().unwrap_or_default());
    left
}

pub fn join_groups(groups: &[Gid]) {
    let _ = unistd::setgroups(groups);
}

/// How many bytes `ru_maxrss` counts in.
pub const RSS_UNIT: u64 = 1024;

/// How many processes in our cgroup the kernel has killed for memory so far.
pub fn memory_kills() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    memory_kills_in(Path::new("/sys/fs/cgroup"), &groups)
}

fn memory_kills_in(root: &Path, groups: &str) -> Option<u64> {
    groups.lines().find_map(|line| {
        let file = match line.split_once(':')?.1.split_once(":/")? {
            ("", group) => root.join(group).join("memory.events"),
            ("memory", group) => root.join("memory").join(group).join("memory.oom_control"),
            _ => return None,
        };
        let counts = std::fs::read_to_string(file).ok()?;
        counts
            .lines()
            .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    })
}

const FUSE: u32 = 0x6573_5546;
/// The numbers by which `statfs` names those that other machines share.
const SHARED: [(u32, &str); 12] = [
    (0x6969, "nfs"),
    (0x517b, "smbfs"),
    (0xff53_4d42, "cifs"),
    (0xfe53_4d42, "cifs"),
    (0x5346_414f, "afs"),
    (0x6b41_4653, "afs"),
    (0x00c3_6400, "ceph"),
    (0x0bd0_0bd0, "lustre"),
    (0x4750_4653, "gpfs"),
    (0x1983_0326, "beegfs"),
    (0x0116_1970, "gfs2"),
    (0x7461_636f, "ocfs2"),
];

/// The name of the file system that `path` is on, if it is one that may be on a network.
pub fn file_system(path: &Path) -> Option<String> {
    let number = statfs(path).ok()?.filesystem_type().0 as u32;
    if number != FUSE {
        let known = SHARED.into_iter().find(|(known, _)| *known == number);
        return known.map(|(_, name)| name.into());
    }
    let (path, mounts) = (
        path.canonicalize().ok()?,
        Process::myself().ok()?.mountinfo().ok()?,
    );
    let above = mounts
        .into_iter()
        .filter(|it| path.starts_with(&it.mount_point));
    let mount = above.max_by_key(|it| it.mount_point.components().count())?;
    Some(mount.fs_type.trim_start_matches("fuse.").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kills_are_read_from_either_version_of_cgroups() {
        let root = tempfile::tempdir().unwrap();
        for (file, counts) in [
            (
                "a/b/memory.events",
                "max 9\noom 4\noom_kill 2\noom_group_kill 0\n",
            ),
            (
                "memory/c/memory.oom_control",
                "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n",
            ),
        ] {
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, counts).unwrap();
        }
        let kills = ["0::/a/b\n", "8:pids:/\n4:memory:/c\n0::/\n", "0::/\n"];
        assert_eq!(
            kills.map(|groups| memory_kills_in(root.path(), groups)),
            [Some(2), Some(3), None]
        );
    }
}
