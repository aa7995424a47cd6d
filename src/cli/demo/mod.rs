mod tour;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use tokio::signal::unix::{SignalKind, signal};

use crate::config::is_token_variable;
use crate::runtime::os;

pub async fn run() -> anyhow::Result<ExitCode> {
    // Starting over without the user's settings keeps them from the daemon and from all that it starts.
    let names = std::env::vars_os().map(|(name, _)| name);
    let own: Vec<_> = names
        .filter(|name| is_token_variable(name) || name.as_encoded_bytes().starts_with(b"TASKBELL_"))
        .collect();
    if !own.is_empty() {
        let mut again = Command::new(os::own_program());
        return Err(own
            .iter()
            .fold(again.arg("demo"), Command::env_remove)
            .exec()
            .into());
    }
    let (interrupt, mut hangup) = (super::serve::on_interrupt()?, signal(SignalKind::hangup())?);
    let on_hangup = interrupt.clone();
    tokio::spawn(async move {
        hangup.recv().await;
        on_hangup.cancel();
    });
    tour::run(interrupt).await.map(|()| ExitCode::SUCCESS)
}
