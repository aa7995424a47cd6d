//! How an agent's settings run taskbell.

use std::path::{Path, PathBuf};

use anyhow::Context;
use taskbell_core::route::Target;

use crate::config::Paths;

const NAME: &str = "taskbell";

pub struct Invocation {
    /// A full path, since an agent that an editor starts may have another `PATH`.
    pub program: String,
    options: Vec<String>,
    names_a_chat: bool,
}

impl Invocation {
    pub fn new(paths: &Paths, to: Option<&Target>) -> anyhow::Result<Self> {
        let mut options = Vec::new();
        if let Some(to) = to {
            options.extend(["--to".into(), to.to_string()]);
        }
        if paths.config_is_named {
            options.extend(["--config".into(), text_of(&paths.config_file)?]);
        }
        if !Paths::resolve(None, None).is_ok_and(|usual| usual.state_dir == paths.state_dir) {
            options.extend(["--state-dir".into(), text_of(&paths.state_dir)?]);
        }
        Ok(Self {
            program: text_of(&own_program()?)?,
            options,
            names_a_chat: to.is_some(),
        })
    }

    pub fn args(&self, command: &str) -> Vec<String> {
        [&[command.to_owned()], &self.options[..]].concat()
    }

    /// `command` as a line for a shell.
    pub fn line(&self, command: &str) -> String {
        let words = [vec![self.program.clone()], self.args(command)].concat();
        // Only a NUL cannot be quoted, and no path or argument holds one.
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    /// Whether to write over an entry that runs `program`. The user may have tuned it, so it stays unless they name a
    /// chat now, or the program has gone.
    pub fn supersedes(&self, program: Option<&str>) -> bool {
        let has_gone = |program: &Path| program.is_absolute() && !program.exists();
        self.names_a_chat || program.map(Path::new).is_none_or(has_gone)
    }
}

pub fn is_taskbell(program: &str) -> bool {
    let program = Path::new(program);
    program.ends_with(NAME) || std::env::current_exe().is_ok_and(|ours| ours == program)
}

/// A link on the `PATH` is preferred, since it outlasts an upgrade.
fn own_program() -> anyhow::Result<PathBuf> {
    let ours = std::env::current_exe().context("cannot tell where taskbell is installed")?;
    let link = which::which(NAME)
        .ok()
        .filter(|link| link.canonicalize().is_ok_and(|real| real == ours));
    Ok(link.unwrap_or(ours))
}

fn text_of(path: &Path) -> anyhow::Result<String> {
    let text = path.to_str().with_context(|| {
        format!(
            "an agent's settings cannot name {}, which is not UTF-8",
            path.display()
        )
    });
    Ok(text?.to_owned())
}
