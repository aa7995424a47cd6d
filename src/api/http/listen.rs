//! The socket, and the file that tells local programs where it is.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use taskbell_core::channel::CommandHandler;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::auth::Token;
use super::{Context, connections, router};
use crate::config::ServerConfig;
use crate::runtime::app::App;

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7465));
/// How long requests under way get at shutdown. A client that stalls must not hold the daemon up.
const DRAIN_TIME: Duration = Duration::from_secs(3);

pub struct Listener {
    socket: TcpListener,
    token: Token,
    url_file: PathBuf,
}

impl Listener {
    /// `None` if the daemon is to run without the API. Only the resident process may call it.
    pub async fn bind(app: &App) -> anyhow::Result<Option<Self>> {
        let url_file = app.paths.state_dir.join("api-url");
        // One that a killed daemon left would send the token to whoever has that port now.
        let _ = tokio::fs::remove_file(&url_file).await;
        let Some(ServerConfig {
            listen,
            token: Some(token),
        }) = &app.config.server
        else {
            return Ok(None);
        };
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
        let url = format!("http://{}", socket.local_addr()?);
        let written = tokio::fs::write(&url_file, format!("{url}\n")).await;
        written.with_context(|| format!("cannot write {}", url_file.display()))?;
        tracing::info!("the HTTP API is at {url}");
        if !address.ip().is_loopback() {
            tracing::warn!(
                "the HTTP API is not encrypted; keep {address} to a network that you trust"
            );
        }
        Ok(Some(Self {
            socket,
            token: Token::new(token),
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
            registry: app.registry.clone(),
            commands,
            shutdown: shutdown.clone(),
        };
        let serving = tokio::spawn(connections::serve(
            self.socket,
            router(context, self.token),
            shutdown.clone(),
        ));
        shutdown.cancelled().await;
        let _ = tokio::fs::remove_file(&self.url_file).await;
        let _ = tokio::time::timeout(DRAIN_TIME, serving).await;
    }
}
