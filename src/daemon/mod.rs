//! `taskbell serve`: the resident services, and a supervised connection for each account.

mod watchdog;
use anyhow::Context;
use std::sync::Arc;
use std::time::Duration;

use taskbell_adapters::{Adapter, supervise};
use taskbell_commands::chat::{AllowLists, ChatCommands};
use taskbell_core::Registry;
use taskbell_core::channel::{AccountState, Channel, CommandHandler, Health, SendError};
use taskbell_core::route::Account;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::runtime::app::App;
use crate::runtime::launch::ConfiguredWork;
use crate::runtime::os;
use crate::runtime::process::unblock;
use crate::runtime::resident::Resident;

/// How soon a send-only account that could not be checked is tried again.
const RECHECK: Duration = Duration::from_secs(30);
pub const USE_A_LOCAL_DISK: &str =
    "move it to a local disk, and name it with --state-dir or TASKBELL_STATE_DIR";

/// Serves until `shutdown`. `console` stands in for the account that [`crate::config::Config::add_console`] added.
pub async fn serve(
    app: Arc<App>,
    console: Option<Arc<dyn Adapter>>,
    shutdown: CancellationToken,
) -> anyhow::Result<()> {
    if let Some(fault) = disk_fault(&app).await {
        tracing::warn!("{fault}; {USE_A_LOCAL_DISK}");
    }
    let adapters: Vec<_> = (app.config.accounts.iter())
        .map(|config| {
            console
                .clone()
                .filter(|console| console.account() == config.account())
                .map_or_else(|| config.adapter(), Ok)
        })
        .collect();
    let channels = adapters
        .iter()
        .flatten()
        .map(|adapter| Arc::clone(adapter) as Arc<dyn Channel>)
        .collect();
    let resident =
        Resident::claim(&app.registry, channels, crate::runtime::wake::wakers(&app)).await?;

    let access: AllowLists = app
        .config
        .accounts
        .iter()
        .map(|config| (config.account().clone(), config.allow.clone()))
        .collect();
    let commands = ChatCommands::new(app.registry.clone(), Arc::new(access));
    let commands: Arc<dyn CommandHandler> =
        Arc::new(commands.with_launcher(Arc::new(ConfiguredWork(Arc::clone(&app)))));
    // The first ping must find the uuids of the config.
    app.registry.jobs().adopt_config().await?;
    let warnings = app.registry.jobs().warnings().await?;
    for (job, why) in &warnings.items {
        tracing::warn!("the alerts of the job {job:?} would be held: {why}");
    }
    if let Some(others) = warnings.others() {
        tracing::warn!("other jobs whose alerts would be held: {others}; see `taskbell jobs`");
    }
    let api = listen(&app, Arc::clone(&commands), shutdown.clone()).await?;
    let mut connections = JoinSet::new();
    for (config, adapter) in app.config.accounts.iter().zip(adapters) {
        let (health, changes) = watch::channel(Health::new(AccountState::Connecting));
        connections.spawn(record_health(
            app.registry.clone(),
            config.account().clone(),
            changes,
        ));
        match adapter {
            Ok(adapter) if config.receives() => {
                drop(connections.spawn(supervise(adapter, Arc::clone(&commands), health)))
            }
            Ok(adapter) => drop(connections.spawn(check(adapter, health))),
            Err(reason) => {
                drop(health.send_replace(Health::because(AccountState::BadCredentials, reason)))
            }
        }
    }
    let with_hosts = app.registry.with_hosted_accounts().await?;
    if with_hosts.settings().accounts.is_empty() && !app.config.is_child {
        tracing::warn!(
            "no account is configured, so nothing can be sent to a chat; run `taskbell init`"
        );
    }
    tracing::info!("serving {}", app.paths.state_dir.display());

    let disconnecting = async {
        shutdown
            .run_until_cancelled(watchdog::keep_feeding(&app))
            .await;
        connections.shutdown().await;
    };
    let serving = async {
        let _on_return = shutdown.drop_guard_ref();
        // Its token and its address may have gone with the ledger, and a new start makes them again.
        resident
            .run(shutdown.clone())
            .await
            .context("the daemon has stopped; start it again")
    };
    let (served, (), ()) = tokio::join!(serving, disconnecting, api);
    tracing::info!("stopped");
    served
}

/// Says so if the ledger is on a network file system, where it may be damaged or a notice sent twice.
pub async fn disk_fault(app: &App) -> Option<String> {
    let folder = app.paths.state_dir.join("tasks");
    let name = unblock(move || os::network_file_system(&folder)).await?;
    Some(format!(
        "{} is on a network file system ({name}), where the ledger's locks do not hold",
        app.paths.state_dir.display()
    ))
}

/// Binds the HTTP API, if there is to be one, and returns what serves it.
#[cfg(feature = "http")]
async fn listen(
    app: &App,
    commands: Arc<dyn CommandHandler>,
    shutdown: CancellationToken,
) -> anyhow::Result<impl Future<Output = ()>> {
    let listener = crate::api::http::Listener::bind(app).await?;
    Ok(async move {
        if let Some(listener) = listener {
            listener.serve(app, commands, shutdown).await;
        }
    })
}

#[cfg(not(feature = "http"))]
async fn listen(
    app: &App,
    _: Arc<dyn CommandHandler>,
    _: CancellationToken,
) -> anyhow::Result<impl Future<Output = ()>> {
    let is_wanted = app
        .config
        .server
        .as_ref()
        .is_some_and(|server| server.listen.is_some() || server.watchdog_url.is_some());
    anyhow::ensure!(
        !is_wanted,
        "this build of taskbell lacks the http feature; remove [server] from the config"
    );
    Ok(async {})
}

/// A send-only account has no connection, so its token is checked once; from then on its sends tell its health.
async fn check(adapter: Arc<dyn Adapter>, health: watch::Sender<Health>) {
    loop {
        let found = match adapter.check().await {
            Ok(_) => Health::new(AccountState::Connected),
            Err(SendError::BadCredentials(reason)) => {
                Health::because(AccountState::BadCredentials, reason)
            }
            Err(error) => Health::because(AccountState::Degraded, error.to_string()),
        };
        let is_settled = found.state != AccountState::Degraded;
        health.send_replace(found);
        if is_settled {
            return;
        }
        tokio::time::sleep(RECHECK).await;
    }
}

async fn record_health(registry: Registry, account: Account, mut changes: watch::Receiver<Health>) {
    loop {
        let health = changes.borrow_and_update().clone();
        match &health.reason {
            Some(reason) => {
                tracing::warn!(
                    "{account}: {}: {}",
                    health.state,
                    registry.settings().redactor.redact(reason)
                )
            }
            None => tracing::info!("{account}: {}", health.state),
        }
        if let Err(error) = registry.health().report(account.clone(), health).await {
            tracing::error!("cannot record the state of {account}: {error}");
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}
