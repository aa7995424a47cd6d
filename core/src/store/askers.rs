//! The lock that an asker on this machine holds while it waits. It ends with its process, however that ends.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use super::file::lock_file;
use super::ledger::Store;
use super::locks::taken;
use super::threads::blocking;
use crate::model::{Error, QuestionId, Result};

pub(crate) struct AskerLock {
    path: PathBuf,
    _file: File,
}

impl Drop for AskerLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Store {
    pub async fn lock_as_asker(&self, question: &QuestionId) -> Result<AskerLock> {
        let (path, question) = (self.asker_lock(question), question.clone());
        blocking(move || {
            let file = lock_file(&path)?;
            if taken(file.try_lock())? {
                return Ok(AskerLock { path, _file: file });
            }
            Err(Error::refused(format!(
                "question {question} is being asked already; wait for it instead"
            )))
        })
        .await
    }

    /// Whether the asker has let go of its lock. The file of one that died is removed.
    pub async fn has_asker_left(&self, question: &QuestionId) -> Result<bool> {
        let path = self.asker_lock(question);
        blocking(move || match File::open(&path) {
            Ok(file) if taken(file.try_lock_shared())? => {
                let _ = fs::remove_file(&path);
                Ok(true)
            }
            Ok(_) => Ok(false),
            Err(error) => Ok(error.kind() == ErrorKind::NotFound),
        })
        .await
    }

    fn asker_lock(&self, question: &QuestionId) -> PathBuf {
        let askers = self.shared.path.with_file_name("askers");
        askers.join(question.as_str())
    }
}
