//! `tasks`, `status`, `send` and `import`, as a person or a script sees them.

mod audit;
mod bad_input;
mod flows;
mod hook_questions;
mod hooks;
mod output;
mod send;
mod tasks;
mod turns;

use std::process::Command;

use crate::support::{Home, fed};

/// `sh -ec script`, in the home's environment and with `taskbell` on the path.
fn shell(home: &Home, script: &str) -> Command {
    let taskbell = home.command(&[]);
    let folder = std::path::Path::new(taskbell.get_program())
        .parent()
        .unwrap();
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-ec", script])
        .current_dir(home.path(""))
        .env_clear();
    shell.envs(
        taskbell
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    shell.env(
        "PATH",
        format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()),
    );
    shell
}

/// The code blocks of this language in a page of the docs.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}
