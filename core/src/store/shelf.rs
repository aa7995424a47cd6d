//! The copies of tasks' files: `<task id>/<name>`, and `<task id>.log` for a log that a chat asked for.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::file::private_folder;
use super::threads::blocking;
use crate::model::{Image, LocalFile, Omission, Result, TaskId, limits};
use crate::rules::attaching;

const DRAFTS: &str = ".drafts";
/// A draft that has not grown for this long was left by a process that died.
const DRAFT_LIFE: Duration = Duration::from_hours(1);
/// The most of a file that is in memory at once.
const CHUNK: usize = 64 * 1024;

#[derive(Clone)]
pub(crate) struct Shelf(PathBuf);

/// A whole copy that is on disk, and goes again unless it is put in its place.
pub(crate) struct Draft {
    file: NamedTempFile,
    pub shelf: Shelf,
    pub size: u64,
    pub image: Option<Image>,
}

impl Shelf {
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
        attaching::check_size(size)?;
        writer.flush().await.map_err(no_room)?;
        let shelf = self.clone();
        on_disk(move || {
            file.as_file().sync_all()?;
            let image = LocalFile::new("", file.path()).examined().image;
            Ok(Draft {
                file,
                shelf,
                size,
                image,
            })
        })
        .await
        .map_err(no_room)
    }

    /// What cannot be removed is left where it is.
    pub async fn remove(&self, tasks: Vec<TaskId>) {
        let shelf = self.clone();
        let _ = on_disk(move || {
            for task in tasks.iter().filter(|_| shelf.0.exists()) {
                let _ = std::fs::remove_dir_all(shelf.0.join(task.as_str()));
                let _ = std::fs::remove_file(shelf.log_path(task));
            }
            Ok(())
        })
        .await;
    }

    /// The files of the shelf itself that have lain there for an hour: abandoned drafts, and copies of logs.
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
