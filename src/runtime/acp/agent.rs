//! An agent's process.

use std::cell::Cell;
use std::io;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use taskbell_core::{Text, phrase, text};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::{Fault, Turn, Update};
use crate::config::AcpConfig;
use crate::runtime::os::{self, Child, Process, Session};

/// How long an agent has to exit by itself once the connection is over.
pub const EXIT_PATIENCE: Duration = Duration::from_secs(1);
const LAST_WORDS: Duration = Duration::from_millis(500);
/// A longer line of stderr is passed on in pieces.
const MAX_LINE: u64 = 64 * 1024;

pub struct Agent {
    child: Child,
    status: Cell<Option<ExitStatus>>,
    exited: CancellationToken,
}

/// Our ends of its stdin, stdout and stderr.
pub struct Pipes(pub Sender, pub Receiver, pub Receiver);

/// The command that starts the agent, but for its folder.
pub fn command_of(config: &AcpConfig) -> io::Result<Command> {
    let program = &config.command.program;
    // With no `cwd` to start from, a relative path starts from here, wherever the agent is going to work.
    let mut command = if config.cwd.is_none() && program.contains('/') {
        Command::new(std::path::absolute(program)?)
    } else {
        Command::new(program)
    };
    command.args(&config.command.args);
    Ok(command)
}

impl Agent {
    /// It gets a session of its own, so that Ctrl-C reaches it as a cancel and not as a signal.
    pub fn start(mut command: Command) -> Result<(Self, Pipes), Text> {
        let program = text::quoted(&command.get_program().to_string_lossy());
        let place = if command.get_current_dir().is_some_and(|dir| !dir.is_dir()) {
            "cwd"
        } else {
            "command"
        };
        let start = || {
            let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
            command.stdin(stdin.0).stdout(stdout.1).stderr(stderr.1);
            let pipes = Pipes(
                Sender::from_owned_fd(stdin.1.into())?,
                Receiver::from_owned_fd(stdout.0.into())?,
                Receiver::from_owned_fd(stderr.0.into())?,
            );
            os::adopt_orphans();
            let child = Child::spawn(command, Session::Detached)?;
            Ok((
                Self {
                    child,
                    status: Cell::new(None),
                    exited: CancellationToken::new(),
                },
                pipes,
            ))
        };
        start().map_err(|error: io::Error| {
            phrase!(
                "stored-agent-cannot-start",
                program = program.to_string(),
                error = error.to_string(),
                place = place.to_string()
            )
            .into()
        })
    }

    pub fn process(&self) -> Option<Process> {
        self.child.process()
    }

    /// Reaps whatever has exited, and returns the agent's status once it has.
    pub fn reap(&self) -> Option<ExitStatus> {
        if let Some(status) = self.child.reap() {
            self.status.set(Some(status));
            self.exited.cancel();
        }
        self.status.get()
    }

    /// Gives it each of `turns` until there are no more. If it fails first, returns the turn under way and its end.
    pub async fn serve(
        &self,
        Pipes(stdin, stdout, stderr): Pipes,
        connection: &Connection<'_>,
        turns: &mut UnboundedReceiver<Turn>,
    ) -> Option<(Turn, Update)> {
        let mut diagnostics = std::pin::pin!(async {
            let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
            while let Ok(1..) = (&mut stderr)
                .take(MAX_LINE)
                .read_until(b'\n', &mut line)
                .await
            {
                connection.report(Update::Diagnostics(
                    String::from_utf8_lossy(&line).into_owned(),
                ));
                line.clear();
            }
            std::future::pending::<std::convert::Infallible>().await
        });
        // Something that it started may hold its stdout open, so the end of that is not the only sign of its death.
        let died = async {
            self.exited.cancelled().await;
            sleep(EXIT_PATIENCE).await;
        };
        let fault = tokio::select! {
            served = connection.serve(stdin, stdout, turns) => served.err()?,
            () = died => Fault::Closed,
            never = &mut diagnostics => match never {},
        };
        let end = if matches!(fault, Fault::Closed) {
            // Its last words on stderr usually say why.
            let _ = timeout(LAST_WORDS, diagnostics).await;
            Update::Unexplained(match self.reap() {
                Some(status) => phrase!("stored-agent-exited", status = status.to_string()).into(),
                None => fault.text(),
            })
        } else {
            Update::failed(fault.text())
        };
        Some((connection.take_turn()?, end))
    }
}
