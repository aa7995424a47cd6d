use std::io::Write;
use std::process::ExitCode;

use taskbell_core::text;

use super::{Finding, examine};
use crate::cli::REFUSED;
use crate::config::Paths;

pub async fn run(paths: Paths) -> anyhow::Result<ExitCode> {
    let findings = examine(paths).await;
    let faults = findings
        .iter()
        .filter(|finding| finding.remedy.is_some())
        .count();
    let mut report = String::new();
    for Finding {
        subject,
        fact,
        remedy,
        is_warning,
    } in findings
    {
        let verdict = match remedy {
            Some(_) => "FAULT",
            None if is_warning => "warn",
            None => "ok",
        };
        report += &format!("{verdict:<5}  {subject}: {}\n", text::one_line(&fact));
        report.extend(remedy.map(|remedy| format!("       fix: {}\n", text::one_line(&remedy))));
    }
    report += &match faults {
        0 => "No faults.\n".into(),
        1 => "1 fault.\n".into(),
        _ => format!("{faults} faults.\n"),
    };
    // The exit code is the verdict, whether or not anyone reads the report to its end.
    let _ = std::io::stdout().write_all(report.as_bytes());
    Ok(if faults == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(REFUSED)
    })
}
