//! A serenity bot with a slow command of its own, `/count`, and taskbell's board as `/jobs`.
//!
//! ```sh
//! DISCORD_BOT_TOKEN=... TASKBELL_ALLOW=<your user id> cargo run --example serenity_bot
//! ```

use std::env;
use std::sync::Arc;
use std::time::Duration;

use serenity::all::{
    ClientBuilder, Command, CommandInteraction, CommandOptionType, Context, CreateCommand,
    CreateCommandOption, CreateInteractionResponse, CreateInteractionResponseMessage, EventHandler,
    GatewayIntents, Http, Interaction, Ready,
};
use taskbell::{
    AccountId, AllowList, BoxError, Discord, Permission, Progress, Taskbell, UserId, async_trait,
};

struct Host {
    bell: Taskbell,
    discord: Arc<Discord>,
    allow: AllowList,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let http = Http::new(&env::var("DISCORD_BOT_TOKEN").map_err(|_| "set DISCORD_BOT_TOKEN")?);
    let allow: AllowList = env::var("TASKBELL_ALLOW")
        .map_err(|_| "set TASKBELL_ALLOW")?
        .split(',')
        .collect();

    let discord = Arc::new(Discord::from_http(AccountId::default(), &http)?);
    let bell = Taskbell::builder("bot-state")
        .account(discord.clone(), "/jobs")
        .access(allow.clone())
        .start()
        .await?;

    let host = Host {
        bell: bell.clone(),
        discord,
        allow,
    };
    let mut client = ClientBuilder::new_with_http(http, GatewayIntents::empty())
        .event_handler(host)
        .await?;
    tokio::select! {
        ended = client.start() => ended?,
        interrupted = tokio::signal::ctrl_c() => interrupted?,
    }
    Ok(bell.shutdown().await?)
}

#[async_trait]
impl EventHandler for Host {
    async fn ready(&self, context: Context, _: Ready) {
        let args = CreateCommandOption::new(
            CommandOptionType::String,
            "args",
            "For example: cancel ab12, or help",
        );
        let jobs = CreateCommand::new("jobs")
            .description("Background tasks here")
            .add_option(args);
        for command in [
            jobs,
            CreateCommand::new("count").description("Count to ten, slowly"),
        ] {
            if let Err(error) = Command::create_global_command(&context, command).await {
                eprintln!("cannot register a command: {error}");
            }
        }
    }

    async fn interaction_create(&self, context: Context, interaction: Interaction) {
        match interaction {
            Interaction::Command(command) if command.data.name == "jobs" => {
                let args = command
                    .data
                    .options
                    .first()
                    .and_then(|option| option.value.as_str());
                self.discord
                    .answer_command(&self.bell, &command, args.unwrap_or_default())
                    .await;
            }
            Interaction::Command(command) if command.data.name == "count" => {
                if let Err(error) = self.start_counting(&context, &command).await {
                    eprintln!("cannot count: {error}");
                }
            }
            Interaction::Component(press) => self.discord.answer_button(&self.bell, &press).await,
            Interaction::Modal(modal) => self.discord.answer_modal(&self.bell, &modal).await,
            _ => {}
        }
    }
}

impl Host {
    async fn start_counting(
        &self,
        context: &Context,
        command: &CommandInteraction,
    ) -> Result<(), BoxError> {
        let answer = if self.allow.permission(&UserId::new(command.user.id)) == Permission::Act {
            self.bell
                .tasks()
                .create("Count to ten")
                .asked_in(self.discord.origin_of(command))
                .spawn(count)
                .await?;
            "Counting."
        } else {
            "You may not start that."
        };
        let answer = CreateInteractionResponseMessage::new()
            .content(answer)
            .ephemeral(true);
        Ok(command
            .create_response(context, CreateInteractionResponse::Message(answer))
            .await?)
    }
}

async fn count(progress: Progress) -> Result<String, BoxError> {
    for number in 1..=10 {
        tokio::time::sleep(Duration::from_secs(3)).await;
        progress.report(format!("{number}/10")).await?;
    }
    Ok("Reached ten.".into())
}
