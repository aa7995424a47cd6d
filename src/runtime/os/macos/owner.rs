//! The effective ids decide, for the whole process, and the system works out the groups from them.

use nix::unistd::{self, Gid, Uid};

use crate::runtime::os::facts::Identity;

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
