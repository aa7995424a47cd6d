use std::path::Path;

use taskbell_core::text;

/// The most that a config file may hold.
const LIMIT: usize = 1 << 20;

/// The text of a config file.
pub fn read(file: &Path) -> std::io::Result<String> {
    text::read(std::fs::File::open(file)?, LIMIT)
}
