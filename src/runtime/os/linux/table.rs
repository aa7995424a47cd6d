//! The process table.

use std::ffi::OsStr;

use procfs::ProcResult;
use procfs::process::Process;

use crate::runtime::os::facts::Row;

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
#[cfg(feature = "cli")]
pub fn command_line(pid: i32) -> Vec<std::ffi::OsString> {
    let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    line.split_terminator('\0').map(Into::into).collect()
}

pub fn variable(pid: i32, name: &str) -> Option<String> {
    let mut environment = Process::new(pid).ok()?.environ().ok()?;
    environment.remove(OsStr::new(name))?.into_string().ok()
}

#[cfg(feature = "cli")]
pub fn pending_signals(pid: i32) -> Option<nix::sys::signal::SigSet> {
    let pending = Process::new(pid).ok()?.status().ok()?.shdpnd;
    let all = nix::sys::signal::Signal::iterator();
    Some(
        all.filter(|&signal| pending & 1 << (signal as i32 - 1) != 0)
            .collect(),
    )
}

#[cfg(feature = "cli")]
pub fn own_children() -> Vec<i32> {
    let pids = Process::myself().and_then(|process| process.task_main_thread()?.children());
    pids.into_iter().flatten().map(u32::cast_signed).collect()
}
