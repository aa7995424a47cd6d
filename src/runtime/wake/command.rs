use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use taskbell_core::inbox::Answer;
use taskbell_core::{Redactor, limits, text};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use super::call::{Call, Failure};
use crate::config::{CommandLine, Paths};

/// More than a reply may hold, so that a secret that straddles the cut is still seen whole.
const CAPTURED: u64 = 2 * limits::TEXT as u64;
const STDERR_IN_LOG: usize = 500;
/// How long output is read after the exit. Something that the command left running may hold its pipes open.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// Runs a program with the event on its stdin, which is the only way that task text reaches it.
pub struct Command {
    pub line: CommandLine,
    pub paths: Paths,
    pub redactor: Redactor,
}

#[async_trait]
impl Call for Command {
    async fn call(&self, _id: &str, events: String) -> Result<Answer, Failure> {
        let CommandLine { program, args } = &self.line;
        let input = events + "\n";
        let mut command = tokio::process::Command::new(program);
        command
            .args(args)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        self.paths.pass_to(command.as_std_mut());
        crate::runtime::os::owner::start_as_oneself(command.as_std_mut());
        let mut group = Group(
            command
                .spawn()
                .map_err(|error| format!("cannot start {program}: {error}"))?,
        );
        let (mut output, mut complaints) = (Vec::new(), Vec::new());
        let status = {
            let (stdin, stdout, stderr) = (
                group.0.stdin.take(),
                group.0.stdout.take(),
                group.0.stderr.take(),
            );
            let mut talking = pin!(async {
                // A command need not read its event, so a broken pipe is no fault.
                let feeding = async { stdin?.write_all(input.as_bytes()).await.ok() };
                tokio::join!(
                    feeding,
                    capture(stdout, &mut output),
                    capture(stderr, &mut complaints)
                );
            });
            tokio::select! {
                () = &mut talking => group.0.wait().await?,
                status = group.0.wait() => {
                    let _ = tokio::time::timeout(LAST_OUTPUT, talking).await;
                    status?
                }
            }
        };
        let redacted = |bytes: &[u8]| self.redactor.redact(&String::from_utf8_lossy(bytes));
        if !status.success() {
            let complaints = text::tail(&text::one_line(&redacted(&complaints)), STDERR_IN_LOG);
            return Err(format!("{program} ended with {status}; its stderr: {complaints}").into());
        }
        let mut reply = redacted(&output);
        reply.truncate(reply.floor_char_boundary(limits::TEXT));
        Ok(if reply.trim().is_empty() {
            Answer::Silence
        } else {
            Answer::Reply(reply)
        })
    }
}

/// Keeps the start of a pipe's output, and reads the rest so that the writer is never blocked.
async fn capture(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) -> Option<u64> {
    let mut start = pipe?.take(CAPTURED);
    while start.read_buf(kept).await.ok()? > 0 {}
    tokio::io::copy(&mut start.into_inner(), &mut tokio::io::sink())
        .await
        .ok()
}

/// The leader of a process group, all of which is killed if this is dropped before the leader has ended.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // A child has an id only until it is reaped, so the number cannot be another's yet.
        if let Some(leader) = self.0.id().and_then(|id| i32::try_from(id).ok()) {
            let _ = killpg(Pid::from_raw(leader), Signal::SIGKILL);
        }
    }
}
