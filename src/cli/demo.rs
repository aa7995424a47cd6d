//! `taskbell demo`: the real daemon and real commands in a temporary folder, with this terminal as the chat.

use std::io::{IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use taskbell_adapters::console::Console;
use taskbell_core::base::QuestionId;
use taskbell_core::{DeliveryStatus, Task, TaskId};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::config::{Paths, is_token_variable};
use crate::runtime::app::{App, load_config};
use crate::runtime::os;
use crate::runtime::process::{Work, unblock};

const POLL: Duration = Duration::from_millis(50);
/// Only a machine that is far too busy takes this long over one step.
const PATIENCE: Duration = Duration::from_mins(1);
/// Each job's name and script. The tour starts all but the last.
const JOBS: [(&str, &str); 4] = [
    (
        "inventory",
        "echo 'Counting programs'\nsleep 2\necho \"Found $(($(ls /usr/bin | wc -l))) programs in /usr/bin\"",
    ),
    (
        "restore",
        "echo 'Restoring from last-night.tar'\nsleep 3\ncp last-night.tar restored.tar",
    ),
    (
        "checksums",
        "for part in 1 2 3 4 5; do\n  echo \"Checking part $part of 5\"\n  \
         dd if=/dev/urandom bs=1024 count=512 2>/dev/null | cksum >>sums\n  sleep 1\ndone\n\
         echo \"Wrote $(($(wc -l <sums))) checksums\"\nrm sums",
    ),
    ("clock", "while sleep 1; do date; done"),
];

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
    run_tour(interrupt).await.map(|()| ExitCode::SUCCESS)
}

/// Runs until the tour is over, or on a terminal until the user leaves, and leaves nothing behind.
async fn run_tour(interrupt: CancellationToken) -> anyhow::Result<()> {
    let dir = tempfile::Builder::new()
        .prefix("taskbell-demo-")
        .tempdir()?;
    let app = Arc::new(set_up(dir.path())?);
    app.registry.file().prepare().await?;
    // Every wrapper then becomes our child, so that all of them can be stopped at the end.
    os::adopt_orphans();
    let everything = Work::of_wrapper(Some(TaskId::random().to_string()));

    // With room for one byte, a write returns only once the console is reading again: see `Tour::send`.
    let (keyboard, typed) = tokio::io::duplex(1);
    let console = Arc::new(Console::new(typed, tokio::io::stdout()));
    let shutdown = CancellationToken::new();
    let serving = async {
        let _on_return = interrupt.clone().drop_guard();
        crate::daemon::serve(Arc::clone(&app), Some(console), shutdown.clone()).await
    };
    let touring = async {
        let _on_return = shutdown.clone().drop_guard();
        let tour = Tour {
            app: &app,
            dir: dir.path(),
            keyboard,
        };
        interrupt
            .run_until_cancelled(tour.give())
            .await
            .unwrap_or(Ok(()))
    };
    let (served, toured) = tokio::join!(serving, touring);
    unblock(move || everything.stop_tree(Duration::ZERO)).await;
    app.registry.close().await?;
    dir.close()?;
    served.and(toured)
}

fn set_up(dir: &Path) -> anyhow::Result<App> {
    let mut toml = String::from(if cfg!(feature = "http") {
        "[server]\nlisten = \"127.0.0.1:0\"\n"
    } else {
        ""
    });
    for (name, script) in JOBS {
        std::fs::write(dir.join(format!("{name}.sh")), format!("{script}\n"))?;
        toml += &format!("[jobs.{name}]\ncommand = [\"sh\", \"{name}.sh\"]\ncwd = \".\"\n");
    }
    let paths = Paths::resolve(Some(dir.into()), Some(dir.join("config.toml")))?;
    std::fs::write(&paths.config_file, toml)?;
    let mut config = load_config(&paths)?;
    #[cfg(feature = "http")]
    crate::api::http::ensure_token(&mut config, &paths)?;
    config.add_console();
    Ok(App::new(paths, config))
}

struct Tour<'a> {
    app: &'a App,
    dir: &'a Path,
    keyboard: DuplexStream,
}

fn say(text: &str) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{text}")
}

impl Tour<'_> {
    async fn give(mut self) -> anyhow::Result<()> {
        self.send("").await?;
        say(
            "This terminal stands in for a chat, such as one in Telegram. The daemon and\n\
             the commands are real, and run in a temporary folder.\n",
        )?;
        #[cfg(feature = "http")]
        say(&format!(
            "Follow along in a browser, at\n{}\n",
            crate::cli::access::link(self.app).await?
        ))?;
        say("# Start three commands, and walk away.\n")?;
        let mut tasks = Vec::new();
        for (name, _) in &JOBS[..JOBS.len() - 1] {
            tasks.push(self.start(name).await?);
        }
        if let Some(slowest) = tasks.last() {
            let is_under_way = |task: &Task| task.elapsed(self.app.registry.now()).as_secs() > 0;
            self.wait_for(slowest, |task| {
                task.progress_summary.is_some() && is_under_way(task)
            })
            .await?;
        }
        say("\n# In the chat, /tasks shows what is going on.\n\n> /tasks")?;
        self.send("/tasks").await?;
        say("# As each one ends, the chat is told how.\n")?;
        for task in &tasks {
            self.wait_for(task, |task| {
                task.delivery_status == DeliveryStatus::Delivered
            })
            .await?;
        }
        self.ask().await?;
        if std::io::stdin().is_terminal() {
            self.chat().await?;
        }
        Ok(say("# To hear from your own bot, run: taskbell init")?)
    }

    fn command(&self, line: &str) -> tokio::process::Command {
        let mut command = std::process::Command::new(os::own_program());
        command
            .args(line.split(' '))
            .current_dir(self.dir)
            .stdin(Stdio::null());
        self.app.paths.pass_to(&mut command);
        command.into()
    }

    async fn ask(&mut self) -> anyhow::Result<()> {
        let (line, text) = (
            "confirm --to console --label cleanup",
            "Delete 3 old backups?",
        );
        say(&format!(
            "# Work can also ask, and wait. In a real chat the answers are buttons.\n\n$ taskbell {line} \"{text}\"\n"
        ))?;
        let mut asker = self.command(line).arg(text).spawn()?;
        let shown = tokio::time::timeout(PATIENCE, self.until_asked()).await;
        let answer = format!(
            "/tasks answer {} yes",
            shown.context("the question took too long")??.short()
        );
        say(&format!("> {answer}"))?;
        self.send(&answer).await?;
        let exit = asker.wait().await?.code().unwrap_or(-1);
        Ok(say(&format!(
            "\n# The command has exited {exit}, so a script would now go on.\n"
        ))?)
    }

    /// Waits until the chat shows the newest task's question.
    async fn until_asked(&self) -> anyhow::Result<QuestionId> {
        let tasks = self.app.registry.tasks();
        loop {
            for task in tasks.list(Default::default()).await?.tasks.iter().take(1) {
                let mut notices = tasks.get(&task.task_id).await?.deliveries.into_iter();
                if let Some(id) = notices.find_map(|it| {
                    it.question_id()
                        .cloned()
                        .filter(|_| it.message_id.is_some())
                }) {
                    return Ok(id);
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn start(&self, name: &str) -> anyhow::Result<TaskId> {
        let line = format!("run --detach --to console --label {name} -- sh {name}.sh");
        say(&format!("$ taskbell {line}"))?;
        let output = self.command(&line).output().await?;
        anyhow::ensure!(
            output.status.success(),
            "{name} did not start: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8_lossy(&output.stdout).trim().parse()?)
    }

    async fn wait_for(&self, id: &TaskId, condition: impl Fn(&Task) -> bool) -> anyhow::Result<()> {
        let waiting = async {
            loop {
                let task = self.app.registry.tasks().get(id).await?.task;
                if condition(&task) || task.delivery_status == DeliveryStatus::Delivered {
                    return Ok(());
                }
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::time::timeout(PATIENCE, waiting)
            .await
            .context("a job of the demo took too long")?
    }

    /// Types a line into the chat, and returns once it has been answered: the empty lines after it are read only then.
    async fn send(&mut self, line: &str) -> std::io::Result<()> {
        self.keyboard
            .write_all(format!("{line}\n\n\n").as_bytes())
            .await
    }

    async fn chat(&mut self) -> anyhow::Result<()> {
        say(
            "# Your turn. Type any of these, or press Ctrl-D to leave.\n\n\
             \x20  /tasks                 the board\n\
             \x20  /tasks run checksums   start a job from the chat, and watch its progress\n\
             \x20  /tasks run clock       start one that never ends...\n\
             \x20  /tasks cancel ID       ...and stop it\n\
             \x20  /tasks logs ID         a task's output\n",
        )?;
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            match String::from_utf8_lossy(&line).trim() {
                "quit" | "exit" | "/quit" => break,
                line => self.send(line).await?,
            }
        }
        Ok(())
    }
}
