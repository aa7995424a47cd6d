//! Which file system a path is on.

use std::path::Path;

use nix::sys::statfs::statfs;
use procfs::process::Process;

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

/// Its name, if it is one that may be on a network.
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
