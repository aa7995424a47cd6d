//! After the work: making its result safe, and seeing the notice off.

use std::time::Duration;

use taskbell_core::files::Gathered;
use taskbell_core::message::{LeftOut, Omission};
use taskbell_core::registry::Mode;
use taskbell_core::{Error, Finish, Result, Status};

use super::{Fate, Recording, TICK, within};
use crate::runtime::process::logs::Logs;
use crate::runtime::process::receipts::Receipt;
use crate::runtime::process::unblock;
use crate::runtime::run::resender;
use crate::runtime::warn;

/// The longest that a ledger which has been answering may delay the end.
const END_PATIENCE: Duration = Duration::from_secs(10);
/// The same for the files, which may cross a slow network. The notice does not wait that long.
const FILES_PATIENCE: Duration = Duration::from_mins(5);

impl Recording<'_> {
    /// Makes the outcome safe: first in a receipt, then in the ledger. Returns the status that the ledger now has.
    pub async fn end(&self, mut finish: Finish) -> Option<Status> {
        finish.ended_at.get_or_insert_with(|| self.now());
        let gathered = Gathered::from_patterns(&self.attach, None).await;
        gathered
            .left_out
            .iter()
            .take(3)
            .for_each(|file| warn(Error::from(file.clone())));
        gathered.add_to(&mut finish);
        let finish = finish
            .admitted(self.redactor())
            .inspect_err(|error| warn(error))
            .ok()?;
        let receipt = Receipt {
            ledger: self.app.remote_name(),
            task: self.new.clone(),
            finish,
            files: gathered.files,
        };
        let (receipts, id, copy) = (self.receipts.clone(), self.id.clone(), receipt.clone());
        let has_receipt = unblock(move || receipts.write(&id, &copy)).await.is_ok();
        let recorded = within(
            if self.is_created.get() {
                END_PATIENCE
            } else {
                TICK
            },
            self.commit(&receipt),
        )
        .await;
        let fate = match &recorded {
            Ok(_) => self.attach(receipt).await,
            Err(error) if has_receipt => {
                self.receipts.sync_names().await;
                warn(format_args!(
                    "the result is kept in a receipt, to be recorded later: {error}"
                ));
                // A receipt that took the last of the room may wait for days.
                if self.app.is_remote() || self.receipts.has_room(&self.id).await {
                    self.receipts
                        .keep_files(&self.id, receipt, self.redactor())
                        .await;
                    Fate::InReceipt
                } else {
                    unrecorded(receipt)
                }
            }
            Err(error) => {
                warn(format_args!("the result could not be recorded: {error}"));
                unrecorded(receipt)
            }
        };
        self.fate.replace(Some(fate));
        recorded.ok()
    }

    /// The result is in the ledger, and its receipt stays until the files are too.
    async fn attach(&self, receipt: Receipt) -> Fate {
        if !receipt.files.is_empty() {
            self.app.nudge();
        }
        let attaching = async { receipt.attach(self.ledger()?, &self.id).await };
        let Err(error) = within(FILES_PATIENCE, attaching).await else {
            self.receipts.remove(&self.id).await;
            return Fate::Recorded;
        };
        warn(format_args!("the files will be attached later: {error}"));
        self.receipts
            .keep_files(&self.id, receipt, self.redactor())
            .await;
        if self.app.is_remote() {
            Fate::InReceipt
        } else {
            Fate::Recorded
        }
    }

    async fn commit(&self, receipt: &Receipt) -> Result<Status> {
        let ledger = self.ledger()?;
        // Earlier results go first, but a fault in one of them is not ours.
        let _ = self
            .receipts
            .replay_except(Some(&self.id), ledger, Mode::Apply)
            .await;
        Ok(self.receipts.record(receipt, ledger).await?.status())
    }

    /// Sees the notice off. A ledger that did not take the end is not waited for again.
    pub async fn hand_over(self) {
        match self.fate.take() {
            Some(Fate::Recorded) => self.deliver_and_close().await,
            Some(Fate::InReceipt) if self.app.is_remote() => {
                if let Err(error) = resender::start(self.app) {
                    warn(format_args!("the receipt waits for the next run: {error}"));
                }
            }
            Some(Fate::Unrecorded(finish)) => self.app.announce_unrecorded(self.new, *finish).await,
            Some(Fate::InReceipt) | None => {}
        }
    }

    async fn deliver_and_close(&self) {
        if self.was_knocked() {
            self.app.nudge();
        } else {
            self.app.hand_over(Some(&self.id)).await;
        }
        // No sweeper looks after the logs of a machine whose ledger is elsewhere.
        if let (true, Ok(ledger)) = (self.app.is_remote(), self.ledger()) {
            let logs = Logs::new(&self.app.paths.state_dir);
            within(END_PATIENCE, logs.keep_within_budget(ledger))
                .await
                .unwrap_or_else(warn);
        }
        if let Err(error) = self.app.registry.close().await {
            warn(error);
        }
    }
}

/// With no room for the result, there is none for its files.
fn unrecorded(
    Receipt {
        mut finish, files, ..
    }: Receipt,
) -> Fate {
    let lost = files
        .into_iter()
        .map(|file| LeftOut::new(file.name, Omission::NotKept));
    finish.left_out.extend(lost);
    finish.file_follows = false;
    Fate::Unrecorded(finish.into())
}
