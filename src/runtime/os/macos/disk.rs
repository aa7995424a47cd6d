//! Which file system a path is on.

use std::path::Path;

use nix::sys::statfs::statfs;

/// Its name.
pub fn file_system(path: &Path) -> Option<String> {
    Some(statfs(path).ok()?.filesystem_type_name().into())
}
