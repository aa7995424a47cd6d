//! `taskbell token`: tokens that can be handed out.

use std::process::ExitCode;

use serde_json::json;
use taskbell_core::base::TokenName;
use taskbell_core::reach::{Token, TokenScope};
use taskbell_core::route::Target;
use taskbell_core::{Registry, Result, Timestamp, text};

use super::output::Format;
use super::table::cell;
use super::{Screen, Terminal};

/// The arguments of `token`.
#[derive(Debug, clap::Args)]
pub struct TokenArgs {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Make a token and print it; it cannot be shown again
    Create {
        /// What to call it, like the machine that gets it
        name: TokenName,
        /// worker (only the tasks that it makes), read, agent:ID or admin
        #[arg(long)]
        scope: TokenScope,
        /// A chat that a worker may report to; the first is its default [default: any]
        #[arg(long, value_name = "TARGET")]
        to: Vec<Target>,
    },
    /// List the tokens, and the browsers that are signed in
    List,
    /// Make a token useless, or sign a browser out
    Revoke {
        /// As `token list` shows it
        name: TokenName,
    },
}

impl Terminal<'_> {
    /// Runs one of the `token` commands. A new token gets `secret`, which has this `digest`.
    pub async fn token(
        &mut self,
        registry: &Registry,
        args: TokenArgs,
        (secret, digest): (String, String),
    ) -> Result<ExitCode> {
        let (tokens, format, screen) = (registry.tokens(), Format { json: args.json }, self.screen);
        match args.command {
            Command::Create { name, scope, to } => {
                let mut created = json!(tokens.create(name, scope, to, digest).await?);
                created["token"] = json!(secret);
                self.out.answer(format, &created, |_| secret)?;
            }
            Command::List => {
                let all = tokens.list().await?;
                self.out.answer(format, &json!({ "tokens": all }), |_| {
                    table(&all, screen, registry.now())
                })?;
            }
            Command::Revoke { name } => {
                let token = tokens.revoke(name).await?;
                self.out.answer(format, &token, |token| {
                    format!("Token {}: revoked", token.name)
                })?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn table(tokens: &[Token], screen: Screen, now: Timestamp) -> String {
    if tokens.is_empty() {
        return "No tokens. `taskbell token create NAME --scope worker` makes one.".into();
    }
    let row = |token: &Token| {
        let targets = Vec::from_iter(token.targets.0.iter().map(Target::to_string)).join(" ");
        [
            cell(&token.name),
            cell(&token.scope),
            cell(text::duration(now.since(token.created_at))),
            cell(token.expires_at.map_or("-".into(), |at| {
                format!("in {}", text::duration(at.since(now)))
            })),
            cell(if targets.is_empty() { "-" } else { &targets }),
        ]
    };
    screen.table(
        ["NAME", "SCOPE", "AGE", "EXPIRES", "TO"],
        tokens.iter().map(row),
    )
}
