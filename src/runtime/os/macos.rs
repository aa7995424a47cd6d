//! macOS, by `libproc`, `sysctl` and signal handlers.
#![allow(unsafe_code, reason = "nix wraps neither libproc nor sysctl")]

use std::ffi::CStr;
use std::fs::File;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use nix::libc::{self, c_int, c_void};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, raise};
use nix::sys::statfs::statfs;
use nix::unistd::{self, Gid, Uid};

use super::{Identity, Row};
#[cfg(feature = "cli")]
use {
    super::child::{is_ignored, restore_default},
    super::{Arrival, is_in_foreground},
    nix::sys::signal::SigSet,
    signal_hook::iterator::{backend::SignalDelivery, exfiltrator::WithRawSiginfo},
    std::io,
    std::os::fd::{AsRawFd, RawFd},
    std::os::unix::net::UnixStream,
    std::sync::{Mutex, PoisonError},
};

/// Has `proc_pidinfo` look among the zombies too.
const WITH_ZOMBIES: u64 = 1;
/// No pid is higher, so no list of them is longer.
const MOST_PIDS: usize = 99_999;

pub fn machine_id() -> String {
    let (mut id, patience) = (
        [0; 16],
        libc::timespec {
            tv_sec: 1,
            tv_nsec: 0,
        },
    );
    // SAFETY: a UUID takes 16 bytes.
    match unsafe { libc::gethostuuid(id.as_mut_ptr(), &raw const patience) } {
        0 => format!("{:032x}", u128::from_be_bytes(id)),
        _ => String::new(),
    }
}

pub fn boot_id() -> String {
    let name = c"kern.bootsessionuuid";
    // SAFETY: the call writes at most `size` bytes.
    let id = fetch(64, |into, size| unsafe {
        libc::sysctlbyname(name.as_ptr(), into, size, null_mut(), 0)
    });
    let id = id
        .as_deref()
        .and_then(|id| CStr::from_bytes_until_nul(id).ok());
    id.unwrap_or_default().to_string_lossy().into_owned()
}

/// A Mac has only one.
pub fn pid_namespace() -> String {
    String::new()
}

/// Only root may see another user's process.
pub fn row(pid: i32) -> Option<Row> {
    const SIZE: c_int = size_of::<libc::proc_bsdinfo>() as c_int;
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::uninit();
    // SAFETY: the call writes at most `SIZE` bytes, and `info` is read only if it wrote them all.
    let info = unsafe {
        let into = info.as_mut_ptr().cast();
        let written = libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, WITH_ZOMBIES, into, SIZE);
        (written == SIZE).then(|| info.assume_init())?
    };
    Some(Row {
        pid,
        parent: info.pbi_ppid.cast_signed(),
        start: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        is_dead: info.pbi_status == libc::SZOMB,
    })
}

pub fn rows() -> impl Iterator<Item = Row> {
    // SAFETY: the call writes at most `size` bytes.
    pids(|into, size| unsafe { libc::proc_listallpids(into, size) })
        .into_iter()
        .filter_map(row)
}

/// The words that a process was started with.
pub fn command_line(pid: i32) -> Vec<std::ffi::OsString> {
    let (arguments, _) = arguments_and_environment(pid).unwrap_or_default();
    arguments.into_iter().map(Into::into).collect()
}

pub fn variable(pid: i32, name: &str) -> Option<String> {
    let (_, environment) = arguments_and_environment(pid)?;
    let mut entries = environment.iter();
    let value = entries.find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))?;
    Some(value.to_owned())
}

fn arguments_and_environment(pid: i32) -> Option<(Vec<String>, Vec<String>)> {
    let mut request = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    // SAFETY: `request` has three parts, and the call writes at most `size` bytes.
    let mut ask =
        |into, size| unsafe { libc::sysctl(request.as_mut_ptr(), 3, into, size, null_mut(), 0) };
    let mut needed = 0;
    (ask(null_mut(), &raw mut needed) == 0).then_some(())?;
    let block = fetch(needed, ask)?;
    // It holds the count of arguments, the program's path, padding, the arguments and then the environment.
    let (count, strings) = block.split_first_chunk()?;
    let count = usize::try_from(c_int::from_ne_bytes(*count)).ok()?;
    let strings = strings.split(|&byte| byte == 0).skip(1);
    let mut strings = strings
        .skip_while(|padding| padding.is_empty())
        .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    Some((strings.by_ref().take(count).collect(), strings.collect()))
}

/// macOS keeps pending signals with each thread, where no other process can read them.
pub fn pending_signals(_pid: i32) -> Option<nix::sys::signal::SigSet> {
    None
}

pub fn own_children() -> Vec<i32> {
    let parent = std::process::id().cast_signed();
    // SAFETY: the call writes at most `size` bytes.
    pids(|into, size| unsafe { libc::proc_listchildpids(parent, into, size) })
}

/// `list` takes a buffer and its size in bytes, and returns how many pids it wrote.
fn pids(list: impl FnOnce(*mut c_void, c_int) -> c_int) -> Vec<i32> {
    let mut pids = vec![0; MOST_PIDS];
    let count = list(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int);
    pids.truncate(count.try_into().unwrap_or(0));
    pids
}

/// `ask` is a `sysctl`: it takes a buffer and its size, and changes the size to what it wrote.
fn fetch(mut size: usize, ask: impl FnOnce(*mut c_void, *mut usize) -> c_int) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size];
    let is_done = ask(bytes.as_mut_ptr().cast(), &raw mut size) == 0;
    bytes.truncate(size);
    is_done.then_some(bytes)
}

/// Only launchd adopts orphans here, so a descendant that daemonises is found by the marker in its environment alone.
pub fn adopt_orphans() {}

pub fn forbid_core_dump() {
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
}

/// A name for this program, for when its file has gone: the one that it was called by, which leads to the upgrade.
pub fn running_program() -> PathBuf {
    std::env::args_os().next().unwrap_or_default().into()
}

/// macOS does not show that a process is waiting to read a terminal, so a job gets only keys that lie unclaimed.
pub fn has_reader(_terminal: &File) -> bool {
    false
}

/// Another name for `path`, short enough for a socket's address however deep its folder is. It holds for as long as
/// the temporary folder that is returned with it is kept.
#[cfg(feature = "acp")]
pub fn short_name(path: &std::path::Path) -> std::io::Result<(PathBuf, tempfile::TempDir)> {
    // `TMPDIR` would take half of the address.
    let holder = tempfile::tempdir_in("/tmp")?;
    let link = holder.path().join("folder");
    std::os::unix::fs::symlink(std::path::absolute(path.parent().unwrap_or(path))?, &link)?;
    Ok((link.join(path.file_name().unwrap_or_default()), holder))
}

/// Takes some signals until it is dropped. Its descriptor is readable when one has arrived.
///
/// Only a handler learns who sent a signal here. `exec` resets a handled signal, so one that we were given as ignored
/// gets no handler, and stays ignored for the job.
#[cfg(feature = "cli")]
pub struct Source {
    delivery: Mutex<SignalDelivery<UnixStream, WithRawSiginfo>>,
    descriptor: RawFd,
    handled: Vec<c_int>,
}

#[cfg(feature = "cli")]
impl Source {
    pub fn open(wanted: SigSet) -> io::Result<Self> {
        let numbers = wanted.iter().map(|signal| signal as c_int);
        let handled: Vec<_> = numbers.filter(|&number| !is_ignored(number)).collect();
        let (reader, writer) = UnixStream::pair()?;
        let descriptor = reader.as_raw_fd();
        let delivery = SignalDelivery::with_pipe(reader, writer, WithRawSiginfo, &handled)?;
        wanted.thread_unblock()?;
        Ok(Self {
            delivery: delivery.into(),
            descriptor,
            handled,
        })
    }

    /// Never waits.
    pub fn read(&self) -> io::Result<Option<Arrival>> {
        let mut delivery = self.delivery.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(delivery.pending().next().map(|info| Arrival {
            number: info.si_signo,
            sender: info.si_pid,
            // macOS does not mark a signal as the terminal's. With the keyboard ours, a key is the likely cause.
            is_from_terminal: is_in_foreground(),
        }))
    }
}

#[cfg(feature = "cli")]
impl AsRawFd for Source {
    fn as_raw_fd(&self) -> RawFd {
        self.descriptor
    }
}

#[cfg(feature = "cli")]
impl Drop for Source {
    fn drop(&mut self) {
        self.handled.iter().copied().for_each(restore_default);
    }
}

/// Stops this process, and returns once it has been continued. Our own handler would take a SIGTSTP.
pub fn suspend() {
    let _ = raise(Signal::SIGSTOP);
}

/// The effective ids decide, for the whole process, and the system works out the groups from them.
pub fn assume(identity: &Identity) {
    // Only root may change its group.
    let _ = unistd::seteuid(Uid::from_raw(0));
    let _ = unistd::setegid(identity.group);
    if !identity.keeps_power {
        let _ = unistd::seteuid(identity.user);
    }
}

pub fn join_groups_of(_: &Identity) -> Vec<Gid> {
    Vec::new()
}

pub fn join_groups(_: &[Gid]) {}

/// How many bytes `ru_maxrss` counts in.
pub const RSS_UNIT: u64 = 1;

/// macOS has no cgroups, and keeps no such count.
pub fn memory_kills() -> Option<u64> {
    None
}

/// The name of the file system that `path` is on.
pub fn file_system(path: &Path) -> Option<String> {
    Some(statfs(path).ok()?.filesystem_type_name().into())
}
