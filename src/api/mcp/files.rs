//! Which files an agent may send to a chat: those in the folder that it works in, and none of taskbell's own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use taskbell_core::files::Gathered;
use taskbell_core::{Redactor, text};

use crate::config::SECRET_LIMIT;
use crate::runtime::app::App;
use crate::runtime::process::unblock;

pub async fn gather_allowed(app: &App, patterns: &[PathBuf]) -> Gathered {
    let (paths, redactor) = (&app.paths, app.config.settings.redactor.clone());
    let own = [paths.state_dir.clone(), paths.config_file.clone()];
    let (folder, own) = unblock(move || {
        let own: Vec<_> = own.iter().flat_map(|path| path.canonicalize()).collect();
        // Some clients start their servers in the root, which is nobody's project.
        let folder = Path::new(".").canonicalize().ok();
        (folder.filter(|folder| folder.parent().is_some()), own)
    })
    .await;
    let allows = move |path: &Path| {
        let inside = folder
            .as_ref()
            .and_then(|folder| path.strip_prefix(folder).ok());
        // If the folder is a home, its keys and tokens are in these.
        let is_hidden = |part: &std::ffi::OsStr| part.as_encoded_bytes().starts_with(b".");
        inside.is_some_and(|inside| !inside.iter().any(is_hidden))
            && !own.iter().any(|own| path.starts_with(own))
            && !holds_a_token(path, &redactor)
    };
    Gathered::from_patterns(patterns, Some(Arc::new(allows))).await
}

/// As a `token_file` does, wherever it is kept.
fn holds_a_token(path: &Path, redactor: &Redactor) -> bool {
    let text = || text::read(std::fs::File::open(path)?, SECRET_LIMIT);
    path.is_file() && text().is_ok_and(|text| redactor.holds_configured_secret(&text))
}
