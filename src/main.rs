//! The `taskbell` command.

fn main() -> std::process::ExitCode {
    taskbell::main()
}
