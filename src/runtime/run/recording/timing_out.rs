//! The task's timeout, which its wrapper enforces.

use std::time::Duration;

use taskbell_commands::ops::FinishTask;
use taskbell_core::{Ending, Finish, Result, Task, phrase};
use tokio::time::sleep;

use super::{Recording, START_PATIENCE, within};
use crate::runtime::process::unblock;
use crate::runtime::run::exit::Exit;

impl Recording<'_> {
    fn timeout(&self) -> Option<Duration> {
        self.new.timeout_ms.map(Duration::from_millis)
    }

    /// Returns once the task's timeout has passed, if it has one.
    pub async fn overdue(&self) {
        let Some(timeout) = self.timeout() else {
            return std::future::pending().await;
        };
        sleep(timeout).await;
        let work = self.work.clone();
        if unblock(move || work.holds_other_tasks()).await {
            // That cancels them before they die, which their wrappers would report as failures of their own.
            let _ = within(START_PATIENCE, self.record_timeout()).await;
        }
    }

    async fn record_timeout(&self) -> Result<Task> {
        let mut finish = self.timed_out();
        finish.exit_code = Some(Exit::TIMED_OUT.code().into());
        finish.log_tail = self.logged_tail(true).await;
        self.ledger()?
            .call::<FinishTask>(self.id.as_str(), finish)
            .await
    }

    pub fn timed_out(&self) -> Finish {
        // Someone else may record `timed_out` for a task that has no timeout.
        let without_limit = || Finish::with_error(Ending::TimedOut, phrase!("stored-timeout"));
        self.timeout().map_or_else(without_limit, Finish::timed_out)
    }
}
