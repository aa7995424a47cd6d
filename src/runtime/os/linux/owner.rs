//! Linux keeps ids for file access alone, so root can still signal any job. Where a change is refused, as in a
//! container without the right to it, the process stays root.

use std::ffi::CString;

use nix::libc;
use nix::unistd::{self, Gid, User};

use crate::runtime::os::facts::Identity;

#[allow(unsafe_code, reason = "nix has no wrapper for the secure bits")]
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
