//! The HTTP API: its socket, and the routes behind it. Most of those are the [operations](taskbell_commands::ops).

mod access;
mod chat;
mod connections;
mod extract;
mod metrics;
mod page;
mod ping;
mod processes;
mod routes;
mod secrets;
mod streams;
pub mod tls;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use axum::handler::Handler;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::{any, get};
use axum::{Json, Router};
use futures_util::future::{OptionFuture, join};
use secrecy::SecretString;
use taskbell_commands::ops::{self, Server};
use taskbell_core::channel::CommandHandler;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::access::Context;
use self::routes::Routes;
use self::secrets::Secret;
use self::tls::Certificate;
use crate::config::ServerConfig;
use crate::runtime::app::App;
use crate::runtime::process::unblock;
use crate::runtime::wire::{Code, Problem};

pub use self::secrets::{CreateLink, ensure_token, new_token};

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7465));
/// How long requests under way get at shutdown. A client that stalls must not hold the daemon up.
const DRAIN_TIME: Duration = Duration::from_secs(3);

pub struct Listener {
    socket: TcpListener,
    port: u16,
    tls: Option<Arc<Certificate>>,
    token: Secret,
    ping_key: SecretString,
    url_file: PathBuf,
}

impl Listener {
    /// `None` if the daemon is to run without the API. Only the resident process may call it.
    pub async fn bind(app: &App) -> anyhow::Result<Option<Self>> {
        let url_file = app.paths.api_url_file();
        // One that a killed daemon left would send the token to whoever has that port now.
        let _ = tokio::fs::remove_file(&url_file).await;
        let Some(
            server @ ServerConfig {
                listen,
                token: Some(token),
                ping_key: Some(ping_key),
                ..
            },
        ) = &app.config.server
        else {
            return Ok(None);
        };
        let tls = Certificate::of(server, &app.registry).await?.map(Arc::new);
        let expires_at = OptionFuture::from(tls.as_deref().map(Certificate::expires_at));
        tls::note_expiry(app.registry.clone(), expires_at.await.flatten()).await;
        let address = listen.unwrap_or(DEFAULT_ADDRESS);
        let socket = match TcpListener::bind(address).await {
            Err(error) if listen.is_none() && error.kind() == ErrorKind::AddrInUse => {
                tracing::warn!(
                    "{address} is taken, so there is no HTTP API; set another as listen under [server]"
                );
                return Ok(None);
            }
            bound => bound.with_context(|| {
                format!("cannot listen on {address}; change listen under [server]")
            })?,
        };
        let bound = socket.local_addr()?;
        let url = format!("{}://{bound}", if tls.is_some() { "https" } else { "http" });
        let written = tokio::fs::write(&url_file, format!("{url}\n")).await;
        written.with_context(|| format!("cannot write {}", url_file.display()))?;
        if app.config.is_child {
            let mut parent = tokio::io::stdout();
            parent.write_all(format!("{url}\n").as_bytes()).await?;
            parent.flush().await?;
        }
        tracing::info!("`taskbell web` links to the page; the HTTP API is at {url}");
        if !address.ip().is_loopback() && tls.is_none() {
            tracing::warn!(
                "the HTTP API is not encrypted; keep {address} to a network that you trust, or set tls_cert and tls_key"
            );
        }
        Ok(Some(Self {
            socket,
            port: bound.port(),
            tls,
            token: Secret::new(token),
            ping_key: ping_key.clone(),
            url_file,
        }))
    }

    /// Serves until `shutdown`, then lets the requests under way finish.
    pub async fn serve(
        self,
        app: &App,
        commands: Arc<dyn CommandHandler>,
        shutdown: CancellationToken,
    ) {
        let context = Context {
            ledger: app.registry.clone(),
            commands,
            own_token: self.token,
            port: self.port,
            is_encrypted: self.tls.is_some(),
            ping_key: Secret::new(&self.ping_key),
            shown_ping_key: self.ping_key,
            address: app.daemon_address().await.unwrap_or_default(),
            ping_limit: Default::default(),
            shutdown: shutdown.clone(),
        };
        let renewing = OptionFuture::from(self.tls.clone().map(Certificate::keep_fresh));
        let serving = tokio::spawn(connections::serve(
            self.socket,
            self.tls,
            router(Arc::new(context)),
            shutdown.clone(),
        ));
        shutdown
            .run_until_cancelled(join(app.registry.tasks().keep_indexing(), renewing))
            .await;
        let _ = tokio::fs::remove_file(&self.url_file).await;
        let _ = tokio::time::timeout(DRAIN_TIME, serving).await;
    }
}

fn router(context: Arc<Context>) -> Router {
    let mut routes = Routes::new(Arc::clone(&context));
    ops::serve_all(&mut routes);
    routes.serve::<CreateLink>();
    chat::add_to(&mut routes);
    metrics::add_to(&mut routes);
    processes::add_to(&mut routes);
    streams::add_to(&mut routes);
    let (guarded, entries) = routes.into_parts();
    let document = async move || {
        let whole =
            move || Json(routes::document(&entries).merge_from(ping::described())).into_response();
        unblock(whole).await
    };
    let wrong_method = async || {
        Problem::new(
            Code::WrongMethod,
            "this route takes another method; see the Allow header",
        )
    };
    let no_route = async || {
        Problem::new(
            Code::NoSuchRoute,
            "there is no such route; see /openapi.json",
        )
    };
    let any_token = from_fn_with_state((Arc::clone(&context), None), access::require_token);
    let unknown = no_route.layer(any_token.clone());
    guarded
        .route("/openapi.json", get(document.layer(any_token.clone())))
        .method_not_allowed_fallback(wrong_method.layer(any_token))
        .merge(page::router(&context))
        .merge(
            Router::new()
                .route("/healthz", get(routes::health))
                .route("/ping/{*path}", any(ping::ping))
                .method_not_allowed_fallback(wrong_method),
        )
        .fallback(unknown.layer(from_fn(page::for_unknown_addresses)))
        .with_state(context)
}
