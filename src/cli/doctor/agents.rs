//! Whether each ACP agent opens a session, and in a mode that keeps the config's word on permissions.

use super::Finding;
use crate::config::{AcpConfig, Config, Permissions};
use crate::runtime::acp::{Modes, probe};

/// An agent that already has a fault among the `earlier` findings is not started.
pub(super) async fn sessions(config: &Config, earlier: &[Finding]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (id, agent) in &config.agents {
        let subject = format!("agents.{id}.acp");
        let is_faulty = earlier
            .iter()
            .any(|finding| finding.subject == subject && finding.remedy.is_some());
        let Some(acp) = agent.acp.as_ref().filter(|_| !is_faulty) else {
            continue;
        };
        findings.push(match probe(acp).await {
            Ok(modes) => mode(subject, acp, &modes),
            Err(error) => Finding::fault(
                subject,
                error,
                format_args!("to see all that it says, run `taskbell acp --agent {id} hello` and read that task's log"),
            ),
        });
    }
    findings
}

fn mode(subject: String, acp: &AcpConfig, modes: &Modes) -> Finding {
    let permissions = match acp.permissions {
        Permissions::Ask => "put to the chat",
        Permissions::Deny => "refused",
        Permissions::Grant => "granted",
    };
    match modes.choose(acp.mode.as_deref(), acp.permissions) {
        Err(unknown) => Finding::fault(subject, unknown, "set mode in the config"),
        Ok(Some(mode)) => Finding::ok(
            subject,
            format_args!("it works in the mode {mode}, and what it asks for is {permissions}"),
        ),
        Ok(None) if acp.permissions == Permissions::Grant => Finding::ok(
            subject,
            "it opens a session, and what it asks for is granted",
        ),
        Ok(None) => Finding::warning(
            subject,
            format_args!(
                "it has no modes, so it may act without asking, as its mode \"none\" allows; what it does ask for is {permissions}"
            ),
        ),
    }
}
