//! The process that stays behind to deliver receipts, once a remote ledger can be reached again.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use secrecy::ExposeSecret;
use taskbell_commands::terminal::TASK_ID_VAR;
use taskbell_core::registry::Mode;
use tokio::time::{sleep, timeout};

use crate::config::RemoteConfig;
use crate::runtime::app::App;
use crate::runtime::os::{self, Session};
use crate::runtime::process::receipts::Receipts;
use crate::runtime::process::{Work, open_private, unblock};

pub const SUBCOMMAND: &str = "deliver-receipts";
const RETRY: Duration = Duration::from_secs(3);
/// After this the receipts wait for the next wrapper, which starts a resender again.
const PATIENCE: Duration = Duration::from_hours(7 * 24);

/// Starts one for this app's ledger. If there is one already, the new one exits at once.
pub fn start(app: &App) -> io::Result<()> {
    let mut command = Command::new(os::own_program());
    app.paths.pass_to(&mut command);
    command
        .arg(SUBCOMMAND)
        .env_remove(TASK_ID_VAR)
        .env_remove(Work::MARKER_VAR)
        .env(Work::SHARED_VAR, SUBCOMMAND)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Session::Detached.apply_to(&mut command);
    command.spawn().map(drop)
}

/// Returns once no receipt is waiting, or another resender is seeing to them.
pub async fn serve(app: &App) -> anyhow::Result<()> {
    // The caller's script may wait for a pipe or a lock that we have inherited.
    os::release_inherited()?;
    let ledger = app.ledger()?;
    let receipts = Receipts::new(&app.paths.state_dir, app.remote_name());
    let delivering = async {
        // One that gave way to us counts on us, so the last look comes after the turn is given up.
        while receipts.any_waiting().await {
            let Some(_turn) = take_turn(app).await? else {
                break;
            };
            loop {
                let _ = receipts.replay(&ledger, Mode::Apply).await;
                if !receipts.any_waiting().await {
                    break;
                }
                sleep(RETRY).await;
            }
        }
        Ok(())
    };
    timeout(PATIENCE, delivering).await.unwrap_or(Ok(()))
}

/// Stands for the address and the token, without showing them.
fn mark_of(remote: &RemoteConfig) -> Option<u64> {
    let mut mark = DefaultHasher::new();
    (
        remote.url.as_ref().ok()?,
        remote.token.as_ref().ok()?.expose_secret(),
    )
        .hash(&mut mark);
    Some(mark.finish())
}

/// Each ledger and token has a lock of its own, so a resender whose token is refused stands in nobody's way.
async fn take_turn(app: &App) -> io::Result<Option<File>> {
    let mark = app.config.remote.as_ref().and_then(mark_of);
    let name = format!("tasks/resender-{:x}.lock", mark.unwrap_or_default());
    let path = app.paths.state_dir.join(name);
    let file = unblock(move || open_private(&path, File::options().append(true))).await?;
    Ok(file.try_lock().is_ok().then_some(file))
}
