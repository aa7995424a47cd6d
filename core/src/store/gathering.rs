//! Finding the files that some paths and globs name.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use crate::model::{Finish, LeftOut, LocalFile, Omission, limits};
use crate::rules::attaching;

/// A glob over a huge tree, or a mount that hangs, delays the notice no longer than this.
const PATIENCE: Duration = Duration::from_secs(5);
/// How many of a glob's matches are left out by name. The glob stands for the rest.
const MAX_NAMED: usize = 3;

/// Says whether a path may be named. It is given the path with every link followed.
pub type Fence = std::sync::Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// What some paths and globs came to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Gathered {
    /// The files to attach, each with a name of its own.
    pub files: Vec<LocalFile>,
    /// What cannot be attached.
    pub left_out: Vec<LeftOut>,
}

impl Gathered {
    /// Looks at each pattern: as a path if there is one of that name, and else as a glob. Nothing here is an error.
    pub async fn from_patterns(patterns: &[PathBuf], fence: Option<Fence>) -> Self {
        let (mut gathered, deadline) = (Self::default(), Instant::now() + PATIENCE);
        for pattern in patterns {
            let (sender, mut found) = mpsc::channel(1);
            let (searched, fence) = (pattern.clone(), fence.clone());
            // Not one of the runtime's threads, for which its shutdown would wait.
            drop(std::thread::Builder::new().spawn(move || {
                matches(&searched).try_for_each(|path| sender.blocking_send(examine(&path, &fence)))
            }));
            let (mut for_the_rest, most) =
                (Some(Omission::Missing), gathered.left_out.len() + MAX_NAMED);
            for number in 0.. {
                let Ok(next) = timeout_at(deadline, found.recv()).await else {
                    for_the_rest = Some(Omission::Unreadable);
                    break;
                };
                let Some(file) = next else { break };
                for_the_rest = gathered
                    .add(file, most)
                    .err()
                    .or(for_the_rest.filter(|_| number > 0));
                if for_the_rest == Some(Omission::TooMany) {
                    break;
                }
            }
            let left_out = |reason| LeftOut::new(last_part(pattern), reason);
            gathered.left_out.extend(for_the_rest.map(left_out));
        }
        gathered
    }

    /// Tells the report that these go with what is left out, and whether to wait for a single file.
    pub fn add_to(&self, report: &mut Finish) {
        report.left_out.clone_from(&self.left_out);
        report.file_follows = self.files.len() == 1;
    }

    /// Fails with the reason for a file that is left out and not named, as any is once `most` have been.
    fn add(&mut self, found: Result<LocalFile, LeftOut>, most: usize) -> Result<(), Omission> {
        match found {
            Ok(file) if self.files.iter().any(|other| other.path == file.path) => {}
            Ok(_) if self.files.len() == limits::FILES => return Err(Omission::TooMany),
            Ok(file) => {
                let taken = self.files.iter().map(|other| other.name.as_str());
                let name = attaching::distinct_name(&file.name, taken);
                self.files.push(LocalFile { name, ..file });
            }
            // What a glob finds out there is not named either.
            Err(file) if file.reason == Omission::Outside => return Err(file.reason),
            Err(file) if self.left_out.len() >= most => return Err(file.reason),
            Err(file) if self.left_out.contains(&file) => {}
            Err(file) => self.left_out.push(file),
        }
        Ok(())
    }
}

/// A folder's path says more of the machine than a chat need know.
fn last_part(path: &Path) -> String {
    let part = path.file_name().unwrap_or(path.as_os_str());
    match part.to_string_lossy() {
        name if name.is_empty() => "\"\"".into(),
        name => name.into_owned(),
    }
}

fn matches(pattern: &Path) -> Box<dyn Iterator<Item = PathBuf>> {
    let like_a_shell = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let globbed = (pattern.to_str())
        .filter(|text| text.contains(['*', '?', '[']) && pattern.symlink_metadata().is_err())
        .and_then(|text| glob::glob_with(text, like_a_shell).ok());
    match globbed {
        Some(paths) => Box::new(paths.flatten()),
        None => Box::new([pattern.to_owned()].into_iter()),
    }
}

fn examine(path: &Path, fence: &Option<Fence>) -> Result<LocalFile, LeftOut> {
    let name = last_part(path);
    let check = || {
        let unusable = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory => Omission::Missing,
            _ => Omission::Unreadable,
        };
        // Whether something exists out there is not told either.
        let nearest = std::path::absolute(path)
            .ok()
            .and_then(|path| path.ancestors().find_map(|it| it.canonicalize().ok()));
        if fence
            .as_ref()
            .zip(nearest)
            .is_some_and(|(allows, real)| !allows(&real))
        {
            return Err(Omission::Outside);
        }
        let real = path.canonicalize().map_err(unusable)?;
        // Opening a pipe would wait for its writer.
        let facts = real.metadata().map_err(unusable)?;
        facts.is_file().then_some(()).ok_or(Omission::NotAFile)?;
        attaching::check_name(&name)?;
        attaching::check_size(facts.len())?;
        std::fs::File::open(&real).map_err(unusable)?;
        // A receipt could not hold the path.
        real.to_str().ok_or(Omission::BadName)?;
        Ok(real)
    };
    match check() {
        Ok(real) => Ok(LocalFile::new(name, real)),
        Err(reason) => Err(LeftOut::new(name, reason)),
    }
}
