//! The process table.
#![allow(unsafe_code, reason = "nix wraps neither libproc nor sysctl")]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use nix::libc::{self, c_int, c_void};

use crate::runtime::os::facts::Row;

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
#[cfg(feature = "cli")]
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
#[cfg(feature = "cli")]
pub fn pending_signals(_pid: i32) -> Option<nix::sys::signal::SigSet> {
    None
}

#[cfg(feature = "cli")]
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
