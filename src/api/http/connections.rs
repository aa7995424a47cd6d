//! Holds the API's connections, within bounds: callers must not use up the descriptors that sending needs, and those
//! who stay silent must not keep others out.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use nix::sys::resource::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::tls::Certificate;

/// How long a request's head may take to arrive, which is also how long a connection may be idle.
const HEAD_TIME: Duration = Duration::from_secs(10);
/// How long a caller may be silent before a newcomer can take its place.
const GRACE: Duration = Duration::from_millis(500);
const MAX_CONNECTIONS: usize = 4096;
/// Bytes that a connection reads ahead, and so the longest head of a request.
const READ_AHEAD: usize = 128 << 10;

/// The connection that a request came by.
#[derive(Clone)]
pub(super) struct Line {
    /// Since when it has been waiting for its caller, if it is. One that carries a stream always is.
    silent_since: Arc<watch::Sender<Option<Instant>>>,
    hung_up: CancellationToken,
}

impl Line {
    pub fn fall_silent(&self) {
        self.silent_since.send_replace(Some(Instant::now()));
    }

    pub fn speak(&self) {
        self.silent_since.send_replace(None);
    }

    pub fn hang_up(&self) {
        self.hung_up.cancel();
    }

    fn silence(&self) -> Duration {
        let since = *self.silent_since.borrow();
        since.map(|since| since.elapsed()).unwrap_or_default()
    }
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Line)>,
}

/// Accepts until `shutdown`, then waits for the requests under way.
pub(super) async fn serve(
    mut socket: TcpListener,
    tls: Option<Arc<Certificate>>,
    router: Router,
    shutdown: CancellationToken,
) {
    let (mut connections, limit) = (Connections::default(), limit());
    let accepting = async {
        loop {
            let (stream, peer) = axum::serve::Listener::accept(&mut socket).await;
            connections.make_room(limit).await;
            let line = Line {
                silent_since: Arc::new(watch::Sender::new(Some(Instant::now()))),
                hung_up: CancellationToken::new(),
            };
            let (tls, call) = (
                tls.clone(),
                Call {
                    peer,
                    router: router.clone(),
                    line: line.clone(),
                    shutdown: shutdown.clone(),
                },
            );
            let answering = line
                .hung_up
                .clone()
                .run_until_cancelled_owned(call.answer(stream, tls));
            let task = connections.tasks.spawn(async {
                answering.await;
            });
            connections.open.insert(task.id(), (task, line));
        }
    };
    shutdown.run_until_cancelled(accepting).await;
    drop(socket);
    while connections.tasks.join_next().await.is_some() {}
}

/// Half of the descriptors that this process may have.
fn limit() -> usize {
    let descriptors = getrlimit(Resource::RLIMIT_NOFILE).ok();
    descriptors
        .and_then(|(soft, _)| usize::try_from(soft / 2).ok())
        .map_or(MAX_CONNECTIONS, |half| half.min(MAX_CONNECTIONS))
}

impl Connections {
    /// Waits for a free place, and frees that of the caller who has been silent for longest.
    async fn make_room(&mut self, limit: usize) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        while self.open.len() >= limit {
            let silent = self
                .open
                .values()
                .map(|(task, line)| (task, line.silence()));
            let longest = silent.max_by_key(|(_, length)| *length);
            let patience = match longest {
                Some((_, length)) if length < GRACE => GRACE - length,
                longest => {
                    longest.inspect(|(task, _)| task.abort());
                    GRACE
                }
            };
            if let Ok(Some(ended)) = timeout(patience, self.tasks.join_next_with_id()).await {
                self.forget(ended);
            }
        }
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.open
            .remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }
}

struct Call {
    peer: SocketAddr,
    router: Router,
    line: Line,
    shutdown: CancellationToken,
}

impl Call {
    async fn answer(self, stream: TcpStream, tls: Option<Arc<Certificate>>) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = tls else {
            return talk(stream, self).await;
        };
        if let Ok(Ok(stream)) = timeout(HEAD_TIME, tls.acceptor().await.accept(stream)).await {
            talk(stream, self).await;
        }
    }
}

async fn talk(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    Call {
        peer,
        router,
        line,
        shutdown,
    }: Call,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        let line = line.clone();
        line.speak();
        request.extensions_mut().insert(ConnectInfo(peer));
        request.extensions_mut().insert(line.clone());
        let answering = router.call(request);
        async move {
            let response = answering.await;
            line.fall_silent();
            response
        }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME)
            .max_buf_size(READ_AHEAD)
            .serve_connection(TokioIo::new(stream), service)
    );
    if shutdown
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
