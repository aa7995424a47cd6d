//! Findings, counted and put in order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::{
    AuditFilter, Code, Counts, Finding, Report, ReportSummary, Severity, Subject, Timestamp,
    Totals, text,
};

/// Automatic renewal is due well before this, so by then it has failed.
const CERTIFICATE_WARNING: Duration = Duration::from_hours(14 * 24);

type Class = (Subject, Severity, Code);

/// What an audit has found. Of many findings of one class, most may be only counted.
#[derive(Default)]
pub(crate) struct Findings {
    listed: Vec<Finding>,
    counts: BTreeMap<Class, usize>,
}

impl Findings {
    pub fn list(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.count((finding.kind, finding.severity, finding.code), 1);
            self.listed.push(finding);
        }
    }

    pub fn count(&mut self, class: Class, more: usize) {
        *self.counts.entry(class).or_default() += more;
    }

    pub fn summary(&self) -> ReportSummary {
        ReportSummary {
            tasks: self.about(Subject::Task),
            task_flows: self.about(Subject::Flow),
            combined: self.totals(|_| true),
        }
    }

    pub fn report(self, filters: AuditFilter) -> Report {
        let (summary, filtered_count) = (
            self.summary(),
            self.sum(|(_, severity, code)| filters.passes(severity, code)),
        );
        let mut findings = self.listed;
        findings.retain(|finding| filters.passes(finding.severity, finding.code));
        findings.sort_by_key(|finding| (finding.severity, Reverse(finding.age_ms), finding.kind));
        findings.truncate(filters.limit.unwrap_or(usize::MAX));
        Report {
            count: summary.combined.total,
            filtered_count,
            displayed: findings.len(),
            filters,
            summary,
            findings,
        }
    }

    fn sum(&self, wanted: impl Fn(Class) -> bool) -> usize {
        self.counts
            .iter()
            .filter(|(class, _)| wanted(**class))
            .map(|(_, count)| count)
            .sum()
    }

    fn totals(&self, wanted: impl Fn(Subject) -> bool) -> Totals {
        let of = |level| self.sum(|(subject, severity, _)| wanted(subject) && severity == level);
        let (warnings, errors) = (of(Severity::Warn), of(Severity::Error));
        Totals {
            total: warnings + errors,
            warnings,
            errors,
        }
    }

    fn about(&self, subject: Subject) -> Counts {
        let codes = Code::ALL.iter().filter(|code| code.applies_to(subject));
        let by_code = codes.map(|&code| {
            (
                code,
                self.sum(|class| (class.0, class.2) == (subject, code)),
            )
        });
        Counts {
            by_code: by_code.collect(),
            totals: self.totals(|other| other == subject),
        }
    }
}

impl AuditFilter {
    pub(crate) fn passes(&self, severity: Severity, code: Code) -> bool {
        self.severity.is_none_or(|wanted| wanted == severity)
            && self.code.is_none_or(|wanted| wanted == code)
    }
}

impl Code {
    fn applies_to(self, subject: Subject) -> bool {
        match self {
            Self::Late => subject == Subject::Job,
            Self::CertificateExpiring => subject == Subject::Daemon,
            Self::StaleRunning | Self::InconsistentTimestamps => true,
            _ => (self >= Self::RestoreFailed) == (subject == Subject::Flow),
        }
    }
}

impl Finding {
    /// What there is to say of the daemon's certificate.
    pub fn of_certificate(expires_at: Timestamp, now: Timestamp) -> Option<Self> {
        let (severity, when) = match expires_at.since(now) {
            left if left > CERTIFICATE_WARNING => return None,
            Duration::ZERO => (
                Severity::Error,
                format!("expired {} ago", text::duration(now.since(expires_at))),
            ),
            left => (
                Severity::Warn,
                format!("expires in {}", text::duration(left)),
            ),
        };
        Some(Self::new(
            Subject::Daemon,
            "tls_cert",
            (severity, Code::CertificateExpiring),
            &format!("the certificate for HTTPS {when}"),
            "renew it; a running daemon takes up the new files by itself".into(),
        ))
    }

    pub(super) fn new(
        kind: Subject,
        id: &str,
        (severity, code): (Severity, Code),
        detail: &str,
        remedy: String,
    ) -> Self {
        let (detail, token) = (detail.to_owned(), id.to_owned());
        Self {
            kind,
            severity,
            code,
            detail,
            remedy,
            age_ms: None,
            status: None,
            token,
            task: None,
            flow: None,
        }
    }

    /// Out-of-order times give no meaningful age.
    pub(super) fn aged(self, age: Duration) -> Self {
        let age_ms = u64::try_from(age.as_millis())
            .ok()
            .filter(|_| self.code != Code::InconsistentTimestamps);
        Self { age_ms, ..self }
    }
}
