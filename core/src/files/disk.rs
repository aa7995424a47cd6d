//! Finding the files that paths and globs name, and keeping copies: `<task id>/<name>`, and `<task id>.log` for a log that a chat asked for.

use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::rules;
use crate::base::{Result, TaskId};
use crate::db::{blocking, private_folder};
use crate::limits;
use crate::message::{Image, LeftOut, LocalFile, Omission};
use crate::task::Finish;
use crate::text::{self, Redactor};

/// A glob over a huge tree, or a mount that hangs, delays the notice no longer than this.
const PATIENCE: Duration = Duration::from_secs(5);
/// How many of a glob's matches are left out by name. The glob stands for the rest.
const MAX_NAMED: usize = 3;

/// Says whether a path may be named. It is given the path with every link followed.
pub type Fence = std::sync::Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// What some paths and globs came to.
#[derive(Clone, Debug, Default)]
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
                let name = rules::distinct_name(&file.name, taken);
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
        rules::check_name(&name)?;
        rules::check_size(facts.len())?;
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

/// How much of a file's start tells whether it is text.
const SNIFFED: u64 = 8 * 1024;

/// What is to go in place of `file`, if that is text with a secret in it. The file is left at its start.
pub async fn without_secrets(
    file: &tokio::fs::File,
    redactor: &Redactor,
) -> io::Result<Option<tokio::fs::File>> {
    let (mut file, redactor) = (file.try_clone().await?.into_std().await, redactor.clone());
    on_disk(move || {
        let mut start = Vec::new();
        (&file).take(SNIFFED).read_to_end(&mut start)?;
        file.rewind()?;
        // No ledger takes a larger one.
        let is_searched = text::is_text(&start) && file.metadata()?.len() <= limits::FILE;
        let has_secret = is_searched && redactor.redact_file(&file, io::sink())?;
        file.rewind()?;
        if !has_secret {
            return Ok(None);
        }
        let mut copy = tempfile::tempfile()?;
        redactor.redact_file(&file, &copy)?;
        file.rewind()?;
        copy.rewind()?;
        Ok(Some(copy.into()))
    })
    .await
}

const DRAFTS: &str = ".drafts";
/// A draft that has not grown for this long was left by a process that died.
const DRAFT_LIFE: Duration = Duration::from_hours(1);
/// The most of a file that is in memory at once while it is copied.
const CHUNK: usize = 64 * 1024;

#[derive(Clone)]
pub(crate) struct Copies(PathBuf);

/// A whole copy that is on disk, and goes again unless it is put in its place.
pub(crate) struct Draft {
    file: NamedTempFile,
    pub copies: Copies,
    pub size: u64,
    pub image: Option<Image>,
}

impl Copies {
    pub fn in_state_dir(state_dir: &Path) -> Self {
        Self(state_dir.join("tasks/files"))
    }

    pub fn path(&self, task: &TaskId, name: &str) -> PathBuf {
        self.0.join(task.as_str()).join(name)
    }

    pub fn log_path(&self, task: &TaskId) -> PathBuf {
        self.0.join(format!("{task}.log"))
    }

    /// Reads no more of `bytes` than a file may hold.
    pub async fn draft(&self, bytes: impl AsyncRead + Unpin) -> Result<Draft, Omission> {
        let no_room = |error: io::Error| {
            tracing::warn!("cannot keep a file in {}: {error}", self.0.display());
            Omission::NotKept
        };
        let dir = self.0.join(DRAFTS);
        let (file, writer) = on_disk(move || {
            private_folder(&dir)?;
            let file = NamedTempFile::new_in(dir)?;
            let writer = file.reopen()?;
            Ok((file, writer))
        })
        .await
        .map_err(no_room)?;
        let (mut writer, mut bytes) = (tokio::fs::File::from(writer), bytes.take(limits::FILE + 1));
        let (mut chunk, mut size) = (vec![0; CHUNK], 0);
        while let length @ 1.. = (bytes.read(&mut chunk).await).or(Err(Omission::Unreadable))? {
            writer.write_all(&chunk[..length]).await.map_err(no_room)?;
            size += length as u64;
        }
        rules::check_size(size)?;
        writer.flush().await.map_err(no_room)?;
        let copies = self.clone();
        on_disk(move || {
            file.as_file().sync_all()?;
            let image = LocalFile::new("", file.path()).examined().image;
            Ok(Draft {
                file,
                copies,
                size,
                image,
            })
        })
        .await
        .map_err(no_room)
    }

    /// As [`Self::draft`], for bytes that have not been redacted.
    pub async fn draft_without_secrets(
        &self,
        bytes: impl AsyncRead + Unpin,
        redactor: &Redactor,
    ) -> Result<Draft, Omission> {
        let draft = self.draft(bytes).await?;
        let redacted = async {
            let file = tokio::fs::File::open(draft.file.path()).await?;
            without_secrets(&file, redactor).await
        };
        let Some(redacted) = redacted.await.or(Err(Omission::NotKept))? else {
            return Ok(draft);
        };
        self.draft(redacted).await
    }

    /// What cannot be removed is left where it is.
    pub async fn remove(&self, tasks: Vec<TaskId>) {
        let copies = self.clone();
        let _ = on_disk(move || {
            for task in tasks.iter().filter(|_| copies.0.exists()) {
                let _ = std::fs::remove_dir_all(copies.0.join(task.as_str()));
                let _ = std::fs::remove_file(copies.log_path(task));
            }
            Ok(())
        })
        .await;
    }

    /// The files that belong to no task and have lain here for an hour: abandoned drafts, and copies of logs.
    pub async fn leftovers(&self) -> Vec<PathBuf> {
        let folders = [self.0.join(DRAFTS), self.0.clone()];
        let is_old = |entry: &std::fs::DirEntry| {
            let written = entry.metadata().and_then(|facts| facts.modified());
            written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > DRAFT_LIFE))
        };
        on_disk(move || {
            let entries = folders
                .iter()
                .flat_map(std::fs::read_dir)
                .flatten()
                .flatten();
            let files = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_file()));
            Ok(files.filter(is_old).map(|entry| entry.path()).collect())
        })
        .await
        .unwrap_or_default()
    }

    /// Copies every task's files into the new folder `to`, which is made only if there are any.
    pub async fn copy_to(&self, to: PathBuf) -> io::Result<()> {
        let from = self.0.clone();
        on_disk(move || {
            let tasks = std::fs::read_dir(from).into_iter().flatten().flatten();
            for task in tasks.filter(|task| task.file_name() != DRAFTS) {
                for file in std::fs::read_dir(task.path()).into_iter().flatten() {
                    let (file, folder) = (file?, to.join(task.file_name()));
                    private_folder(&folder)?;
                    let copy = folder.join(file.file_name());
                    match std::fs::copy(file.path(), &copy) {
                        // It has just been pruned.
                        Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                        other => other?,
                    };
                    std::fs::File::open(copy)?.sync_all()?;
                }
            }
            Ok(())
        })
        .await
    }
}

impl Draft {
    /// This blocks, for as long as a rename and a sync take.
    pub fn place_at(self, path: &Path) -> Result<(), Omission> {
        let place = || {
            let folder = path.parent().unwrap_or(path);
            private_folder(folder)?;
            self.file.persist(path)?;
            std::fs::File::open(folder)?.sync_all()
        };
        place().or(Err(Omission::NotKept))
    }
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    blocking(|| Ok(work())).await.map_err(io::Error::other)?
}
