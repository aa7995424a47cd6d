//! What the commands that run on a [`Terminal`] share.

use std::process::ExitCode;

use taskbell_commands::terminal::{Change, Screen, Terminal};

use crate::runtime::app::App;
use crate::runtime::os;

/// Runs `command` on this process's stdout. Then, whether or not it succeeded, sees to whatever it wrote.
pub async fn run(
    app: &App,
    command: impl AsyncFnOnce(&mut Terminal<'_>) -> taskbell_core::Result<ExitCode>,
) -> anyhow::Result<ExitCode> {
    let (ledger, mut stdout) = (app.ledger()?, std::io::stdout());
    let mut terminal = Terminal::new(&ledger, &mut stdout)
        .screen(Screen::of_stdout())
        .host(os::host_name());
    let result = command(&mut terminal).await;
    match terminal.change() {
        Some(Change::NoticeDue(task)) => app.hand_over(task.as_ref()).await,
        Some(_) => app.nudge(),
        None => {}
    }
    Ok(result?)
}
