//! A command line: what is recorded of it, what it is called, and what to say when it was meant for a shell.

use std::ffi::OsString;
use std::path::Path;

use taskbell_commands::terminal::TaskFlags;
use taskbell_core::text::Phrase;
use taskbell_core::{NewTask, Redactor, RuntimeKind, limits, phrase};

/// How much of a command line is kept: little enough to fit in a request even if every byte needs escaping.
const COMMAND_LINE: usize = limits::TEXT / 2;
const SHELL_SYNTAX: &str = "|&;<>()$`*?~";
const SHELL_WORDS: [&str; 13] = [
    ".", "cd", "eval", "exec", "exit", "export", "for", "if", "set", "source", "time", "ulimit",
    "while",
];

/// The task for a command line. What a chat may see of it is only the program's name.
pub fn describe(flags: TaskFlags, command: &[OsString], redactor: &Redactor) -> NewTask {
    let words = readable(command);
    let redacted: Vec<_> = words.iter().map(|word| redactor.redact(word)).collect();
    let mut new = flags.new_task(
        RuntimeKind::Cli,
        redactor.fit(typed(&redacted), COMMAND_LINE),
    );
    let program = program(command);
    // If the first word is more than a program, the others are not simply its arguments.
    let arguments = words
        .split_first()
        .filter(|(first, _)| Path::new(first).ends_with(&program) && !is_assignment(first));
    let title = title(program, arguments.map_or(&[], |(_, rest)| rest));
    new.program = Some(redactor.fit(&title, limits::NAME).into());
    new
}

/// The variables that a command line sets, as `env NAME=value program` does.
pub fn assignments(command: &[OsString]) -> Vec<(String, String)> {
    let words = readable(command);
    let assignments = words.iter().filter(|word| is_assignment(word));
    let pairs = assignments.filter_map(|word| word.split_once('='));
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// The name of the file that is started.
pub fn program(command: &[OsString]) -> String {
    first_file(&readable(command)).unwrap_or_else(|| "command".into())
}

fn readable(command: &[OsString]) -> Vec<String> {
    command
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

/// `words` as one would type them into a shell.
fn typed(words: &[String]) -> String {
    // Only a NUL cannot be quoted, and no argument holds one.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// Neither a variable's value nor a whole command line, given by mistake, may become the title.
fn first_file(words: &[String]) -> Option<String> {
    let (first, rest) = words.split_first()?;
    let program = if Path::new(first).exists() {
        first.clone()
    } else {
        let mut words = shlex::Shlex::new(first).chain(rest.iter().cloned());
        words.find(|word| !is_assignment(word))?
    };
    Some(
        Path::new(&program)
            .file_name()?
            .to_string_lossy()
            .into_owned(),
    )
}

/// A command that only a shell could have run.
pub struct Mistake {
    /// It names no argument, so a chat may see it.
    pub cause: Phrase,
    /// What to type after `--` instead.
    pub remedy: String,
}

impl Mistake {
    /// Looks for one in a command that could not be started.
    pub fn in_command(command: &[OsString]) -> Option<Self> {
        let words = readable(command);
        let (first, rest) = words.split_first()?;
        let has_syntax = |word: &String| word.contains(|c| SHELL_SYNTAX.contains(c));
        let in_shell = |line: String| typed(&["sh".into(), "-c".into(), line]);
        let (cause, remedy) = if SHELL_WORDS.contains(&first.as_str()) {
            let word = |word: &String| match word.as_str() {
                "&&" | "||" | ";" | "|" => word.clone(),
                _ => typed(std::slice::from_ref(word)),
            };
            // `source` and `time` are not in every `sh`.
            let line = words.iter().map(word).collect::<Vec<_>>().join(" ");
            (
                phrase!("stored-run-shell-word"),
                typed(&["bash".into(), "-c".into(), line]),
            )
        } else if Path::new(first).exists() {
            return None;
        } else if is_assignment(first) && !rest.is_empty() {
            (
                phrase!("stored-run-variable"),
                format!("env {}", typed(&words)),
            )
        } else if first.contains(char::is_whitespace) || has_syntax(first) {
            let line = format!("{first} {}", typed(rest));
            (
                phrase!("stored-run-one-word"),
                in_shell(line.trim_end().into()),
            )
        } else {
            return None;
        };
        Some(Self { cause, remedy })
    }
}

/// A program that runs another. Each field is a list of words.
struct Launcher {
    names: &'static str,
    /// One of these has to come first, like the `run` of `uv run`.
    verbs: &'static str,
    switches: &'static str,
    /// The flags that take a value.
    options: &'static str,
    /// How many values come before the program, like the duration of `timeout`.
    operands: usize,
}

const fn launcher(names: &'static str, switches: &'static str, options: &'static str) -> Launcher {
    Launcher {
        names,
        verbs: "",
        switches,
        options,
        operands: 0,
    }
}

/// `-m` and `-jar` count as switches, since what follows them is the program. `-c` and `-e` are left out on purpose.
#[rustfmt::skip]
const LAUNCHERS: &[Launcher] = &[
    launcher("python pypy", "-m -u -B -E -I -O -OO -s -S", "-W -X"),
    launcher("node tsx ts-node", "--enable-source-maps --no-warnings", "-r --require --import"),
    launcher("sh bash dash zsh", "-e -u -x -l -eu -ex -eux", "-o -euo"),
    launcher("perl ruby php Rscript julia", "", ""),
    launcher("java", "-jar -ea", "-cp -classpath"),
    launcher("env", "-i", "-u -C"),
    launcher("sudo doas", "-E -H -n", "-u -g"),
    launcher("nice ionice", "", "-n -c"),
    launcher("nohup setsid time caffeinate", "-p -v", ""),
    launcher("stdbuf", "-oL -eL -o0 -e0", "-o -e"),
    launcher("npx bunx uvx", "-y --yes", "-p --package --from --with"),
    launcher("torchrun torch.distributed.run deepspeed", "-m --standalone",
        "--nproc-per-node --nnodes --node-rank --master-addr --master-port --rdzv-backend --rdzv-endpoint --rdzv-id --num-gpus"),
    launcher("srun", "-u -l --pty --exclusive",
        "-n -N -c -p -t -G -J -A --ntasks --nodes --cpus-per-task --partition --time --gpus --gres --mem"),
    launcher("mpirun mpiexec", "", "-n -np"),
    Launcher { operands: 1, ..launcher("timeout", "--foreground --preserve-status", "-k -s") },
    Launcher { operands: 1, ..launcher("flock", "-n -x", "-w") },
    Launcher { verbs: "run", ..launcher("uv poetry pipenv pdm pipx pixi", "-m -q --frozen --locked --no-sync", "--with --python --extra") },
    Launcher { verbs: "run", ..launcher("conda mamba micromamba", "--no-capture-output", "-n --name -p") },
    Launcher { verbs: "launch", ..launcher("accelerate", "-m --multi-gpu", "--config-file --num-processes --mixed-precision") },
    Launcher { verbs: "exec", ..launcher("bundle pnpm", "", "") },
];

/// Tools whose name says little without a subcommand, and the only subcommands that are shown.
const TOOLS: &str = "cargo go make just npm pnpm yarn mvn gradle gradlew docker git terraform";
const SUBCOMMANDS: &str = "all apply bench build check ci clean clippy clone compile deploy docs fetch install lint \
    package plan publish pull push release run start test verify";

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word) && !word.is_empty()
}

/// The title of `program`, which is a file's name, when it is run with `arguments`. It names the program that does the
/// work, and not whatever starts it. Any other argument may be a secret, so a word is taken for the program only when
/// every word before it is understood.
fn title(mut program: String, mut arguments: &[String]) -> String {
    while let Some((next, rest)) = launched_by(&program, arguments) {
        (program, arguments) = (next.into(), rest);
    }
    let mut title = vec![program.as_str()];
    if has(TOOLS, &program) {
        // `npm run build` has two; after another tool's `run` come the program's own arguments.
        let most = if has("npm pnpm yarn", &program) { 2 } else { 1 };
        let words = arguments.iter().map(String::as_str).take(most);
        title.extend(words.take_while(|word| has(SUBCOMMANDS, word)));
    }
    title.join(" ")
}

/// The program that a launcher starts, and that one's arguments.
fn launched_by<'a>(program: &str, arguments: &'a [String]) -> Option<(&'a str, &'a [String])> {
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let launcher = LAUNCHERS
        .iter()
        .find(|launcher| has(launcher.names, unversioned))?;
    let (mut words, mut operands) = (arguments.iter(), launcher.operands);
    if !launcher.verbs.is_empty() && !has(launcher.verbs, words.next()?) {
        return None;
    }
    loop {
        let word = words.next()?;
        let (flag, value) = word.split_once('=').unzip();
        let flag = flag.unwrap_or(word).replace('_', "-");
        if has(launcher.options, &flag) {
            if value.is_none() {
                words.next();
            }
        } else if has(launcher.switches, &flag) || word == "--" || is_assignment(word) {
            continue;
        } else if word.starts_with('-') {
            return None;
        } else if operands > 0 {
            operands -= 1;
        } else {
            return Some((file_name(word)?, words.as_slice()));
        }
    }
}

/// Nothing for a URL, or for a line of code.
fn file_name(word: &str) -> Option<&str> {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+@~".contains(c);
    Path::new(word)
        .file_name()?
        .to_str()
        .filter(|_| word.chars().all(is_plain))
}

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(cases: &[(&str, &str)]) {
        for (line, wanted) in cases {
            let words = shlex::split(line).unwrap();
            assert_eq!(title(words[0].clone(), &words[1..]), *wanted, "{line}");
        }
    }

    #[test]
    fn a_title_looks_past_launchers() {
        check(&[
            (
                "env CUDA_VISIBLE_DEVICES=0 python train.py --key K",
                "train.py",
            ),
            ("python3.12 -u -W ignore -m pytest -k K", "pytest"),
            (
                "sudo -u ann nice -n 5 nohup time timeout -k 5 2h bash -e /srv/backup.sh K",
                "backup.sh",
            ),
            (
                "srun --gres=gpu:2 -N 1 torchrun --nproc_per_node 2 src/train.py",
                "train.py",
            ),
            (
                "python -m torch.distributed.run --nnodes=1 train.py",
                "train.py",
            ),
            ("uv run --with numpy python fit.py", "fit.py"),
            ("poetry run pytest", "pytest"),
            ("npx -y @scope/tool K", "tool"),
            ("node dist/app.js", "app.js"),
            ("java -jar app.jar K", "app.jar"),
            ("nice cargo test K", "cargo test"),
            ("npm run build", "npm run build"),
            ("make release TOKEN=K", "make release"),
        ]);
    }

    #[test]
    fn no_other_argument_becomes_a_title() {
        check(&[
            ("bash -c K", "bash"),
            ("sh -ec K", "sh"),
            ("python -c K", "python"),
            ("python - K", "python"),
            ("node -e K", "node"),
            ("node --eval=1 K", "node"),
            ("env -S K", "env"),
            ("env A=K", "env"),
            ("sudo -p K ls", "sudo"),
            ("srun --comment K ls", "srun"),
            ("timeout 5", "timeout"),
            ("uv add K", "uv"),
            ("uv run https://example.org/K", "uv"),
            ("make K", "make"),
            ("npm run K", "npm run"),
            ("cargo run test", "cargo run"),
            ("restic backup", "restic"),
        ]);
    }
}
