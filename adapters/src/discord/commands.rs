//! Our slash commands, added beside whatever else the application has.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};
use serenity::builder::{CreateCommand, CreateCommandOption};
use serenity::http::{LightMethod, Route};
use serenity::model::application::{CommandOptionType, InteractionContext, InteractionType};
use serenity::model::id::ApplicationId;
use taskbell_core::channel::{CommandHandler, SendError};
use taskbell_core::message::Words;
use taskbell_core::phrase;

use super::answer::Asked;
use super::form::Layout;
use super::{Created, Discord, FIELD};
use crate::net::menu;

/// The other types are entries in menus, whose names are their own.
const SLASH_COMMAND: u64 = 1;

#[derive(Deserialize)]
struct Application {
    id: ApplicationId,
    interactions_endpoint_url: Option<String>,
}

impl Discord {
    /// Registers once in a process, one command at a time: the bulk call would delete the application's others.
    pub(super) async fn register_commands(&self, words: &Words) -> Result<(), SendError> {
        if self.commands.get().is_some() {
            return Ok(());
        }
        let application: Application = self
            .call(LightMethod::Get, Route::Oauth2ApplicationCurrent, None)
            .await?;
        if application
            .interactions_endpoint_url
            .is_some_and(|url| !url.is_empty())
        {
            return Err(SendError::Permanent(
                "Discord sends this bot's commands to its Interactions Endpoint URL; clear that in the Developer \
                 Portal, or set receive = false"
                    .into(),
            ));
        }
        let route = Route::Commands {
            application_id: application.id,
        };
        let existing: Vec<Value> = self.call(LightMethod::Get, route, None).await?;
        let (tasks, status) = (phrase!("slash-tasks"), phrase!("slash-status"));
        let is_taken = |name: &str, ours| {
            existing.iter().any(|command| {
                command["name"] == name
                    && command["type"]
                        .as_u64()
                        .is_none_or(|kind| kind == SLASH_COMMAND)
                    && !menu::is_ours(command["description"].as_str().unwrap_or_default(), ours)
            })
        };
        if is_taken("tasks", &tasks) {
            return Err(SendError::Permanent(
                "this bot's /tasks belongs to another program; set receive = false, or give taskbell a bot of its own"
                    .into(),
            ));
        }
        // One optional string: with subcommands, Discord would not offer the bare command.
        let args = CreateCommandOption::new(
            CommandOptionType::String,
            FIELD,
            menu::describe(words, &phrase!("slash-arguments")),
        );
        let mut ours = vec![(
            "tasks",
            CreateCommand::new("tasks")
                .description(menu::describe(words, &tasks))
                .add_option(args),
        )];
        if is_taken("status", &status) {
            tracing::info!(account = %self.account, "/status belongs to another program; use /tasks status");
        } else {
            ours.push((
                "status",
                CreateCommand::new("status").description(menu::describe(words, &status)),
            ));
        }
        let mut names = HashMap::new();
        for (name, command) in ours {
            let command =
                command.contexts(vec![InteractionContext::Guild, InteractionContext::BotDm]);
            let created: Created<String> = self
                .call(LightMethod::Post, route, Some(&json!(command)))
                .await?;
            names.insert(created.id, name);
        }
        self.commands.get_or_init(|| names);
        Ok(())
    }

    pub(super) async fn dispatch(&self, handler: &dyn CommandHandler, interaction: Value) {
        let Some(asked) = Asked::read(&interaction) else {
            return tracing::warn!(account = %self.account, "skipped an interaction that could not be read");
        };
        let text = |pointer| {
            interaction
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        // One server's command, or a menu's, can have the same name as ours.
        let ours = self
            .commands
            .get()
            .and_then(|ours| ours.get(text("/data/id")));
        match InteractionType::deserialize(&interaction["type"]) {
            Ok(InteractionType::Command) => {
                let args = match ours {
                    Some(&"status") => "status",
                    Some(_) => text("/data/options/0/value"),
                    None => return,
                };
                self.answer_tasks(handler, asked, args).await;
            }
            Ok(InteractionType::Component) => {
                self.answer_press(
                    handler,
                    asked,
                    text("/data/custom_id"),
                    &interaction["message"],
                    Layout::Label,
                )
                .await
            }
            Ok(InteractionType::Modal) => {
                self.answer_form(handler, asked, &interaction["data"]).await
            }
            _ => {}
        }
    }
}
