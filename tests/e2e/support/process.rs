use nix::unistd::Pid;

pub fn state_of(pid: Pid) -> Option<char> {
    procfs::process::Process::new(pid.as_raw())
        .and_then(|process| process.stat())
        .ok()
        .map(|stat| stat.state)
}

pub fn is_running(pid: Pid) -> bool {
    state_of(pid).is_some_and(|state| state != 'Z')
}
