//! A company's network in front of a server: TLS from a private CA, and a proxy as the only way there.
//!
//! The names are reserved ones that only the proxy knows, so a request that goes round it finds nothing.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{self, ServerConfig};

const SOCKS: u8 = 5;
const SOCKS_PASSWORD_METHOD: u8 = 2;
const SOCKS_NAME: u8 = 3;
const SOCKS_NOT_ALLOWED: u8 = 2;

type Caller = BufReader<TcpStream>;

/// The TLS front of one loopback server, and a proxy that speaks HTTP and SOCKS5. It stops when dropped.
pub struct Intranet {
    /// The CA's certificate, as PEM.
    pub authority: String,
    /// Where TLS is served, for a proxy other than this one.
    pub front: SocketAddr,
    /// Where the proxy listens.
    pub proxy: SocketAddr,
    state: Arc<Proxy>,
    runtime: Option<Runtime>,
}

struct Proxy {
    server: SocketAddr,
    front: SocketAddr,
    asked_for: Mutex<Vec<String>>,
    blocked: Mutex<Vec<String>>,
}

impl Intranet {
    /// The name of the server's API.
    pub const HOST: &str = "chat.test";
    /// The name of its sockets.
    pub const SOCKET_HOST: &str = "socket.test";
    /// Whom the proxy lets through.
    pub const USER: &str = "ada";
    /// It has characters that a URL must encode.
    pub const PASSWORD: &str = "proxy-secret@/1";

    /// Puts the server at this loopback address behind the names.
    pub fn around(server: SocketAddr) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("a runtime");
        let (authority, tls) = certify();
        let front = listen(&runtime, move |caller| {
            let accepting = tls.accept(caller);
            async move {
                let mut caller = accepting.await?;
                copy_bidirectional(&mut caller, &mut connect(server).await?)
                    .await
                    .map(drop)
            }
        });
        let state = Arc::new(Proxy {
            server,
            front,
            asked_for: Mutex::default(),
            blocked: Mutex::default(),
        });
        let serving = Arc::clone(&state);
        let proxy = listen(&runtime, move |caller| {
            Arc::clone(&serving).serve(BufReader::new(caller))
        });
        Self {
            authority,
            front,
            proxy,
            state,
            runtime: Some(runtime),
        }
    }

    /// The host of every connection that the proxy was asked for, refused ones too.
    pub fn asked_for(&self) -> Vec<String> {
        self.state.asked_for.lock().expect("no panic").clone()
    }

    /// Has the proxy refuse this host from now on.
    pub fn block(&self, host: &str) {
        self.state
            .blocked
            .lock()
            .expect("no panic")
            .push(host.into());
    }
}

impl Drop for Intranet {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Proxy {
    async fn serve(self: Arc<Self>, mut caller: Caller) -> io::Result<()> {
        let onward = match caller.fill_buf().await?.first() {
            Some(&SOCKS) => self.socks(&mut caller).await?,
            _ => self.http(&mut caller).await?,
        };
        if let Some(mut onward) = onward {
            copy_bidirectional(&mut caller, &mut onward).await?;
        }
        Ok(())
    }

    /// It looks nothing up: a reserved name leads to the server, and any other nowhere.
    fn route(&self, host: &str, port: u16) -> Option<SocketAddr> {
        self.asked_for.lock().expect("no panic").push(host.into());
        let is_blocked = self
            .blocked
            .lock()
            .expect("no panic")
            .iter()
            .any(|blocked| blocked == host);
        (host.ends_with(".test") && !is_blocked).then_some(if port == 443 {
            self.front
        } else {
            self.server
        })
    }

    async fn http(&self, caller: &mut Caller) -> io::Result<Option<TcpStream>> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if caller.read_line(&mut head).await? == 0 {
                return Ok(None);
            }
        }
        let (is_tunnel, target) = (
            head.starts_with("CONNECT "),
            head.split(' ').nth(1).unwrap_or_default(),
        );
        let url = format!("{}{target}", if is_tunnel { "https://" } else { "" });
        let url = url::Url::parse(&url).map_err(io::Error::other)?;
        let route = self.route(
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or(0),
        );
        let credentials =
            BASE64_STANDARD.encode(format!("{}:{}", Intranet::USER, Intranet::PASSWORD));
        let refusal = match route {
            _ if !head.contains(&format!(": Basic {credentials}\r\n")) => {
                "407 Proxy Authentication Required"
            }
            None => "403 Forbidden",
            Some(address) => {
                let mut onward = connect(address).await?;
                if is_tunnel {
                    caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                } else {
                    onward.write_all(head.as_bytes()).await?;
                }
                return Ok(Some(onward));
            }
        };
        let answer =
            format!("HTTP/1.1 {refusal}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        caller.write_all(answer.as_bytes()).await.map(|()| None)
    }

    async fn socks(&self, caller: &mut Caller) -> io::Result<Option<TcpStream>> {
        let (_version, _methods) = (caller.read_u8().await?, counted(caller).await?);
        caller.write_all(&[SOCKS, SOCKS_PASSWORD_METHOD]).await?;
        let (version, user, password) = (
            caller.read_u8().await?,
            counted(caller).await?,
            counted(caller).await?,
        );
        let is_known = user == Intranet::USER && password == Intranet::PASSWORD;
        caller.write_all(&[version, u8::from(!is_known)]).await?;
        if !is_known || caller.read_u32().await?.to_be_bytes() != [SOCKS, 1, 0, SOCKS_NAME] {
            return Ok(None);
        }
        let route = self.route(&counted(caller).await?, caller.read_u16().await?);
        let status = route.map_or(SOCKS_NOT_ALLOWED, |_| 0);
        caller
            .write_all(&[SOCKS, status, 0, 1, 0, 0, 0, 0, 0, 0])
            .await?;
        match route {
            Some(address) => connect(address).await.map(Some),
            None => Ok(None),
        }
    }
}

/// A SOCKS field: a length, and that many bytes.
async fn counted(caller: &mut Caller) -> io::Result<String> {
    let mut bytes = vec![0; caller.read_u8().await?.into()];
    caller.read_exact(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true).map(|()| stream)
}

fn listen<F>(runtime: &Runtime, serve: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a loopback port");
    let address = listener.local_addr().expect("an address");
    runtime.spawn(async move {
        listener.set_nonblocking(true).expect("a socket");
        let listener = TcpListener::from_std(listener).expect("a socket");
        while let Ok((caller, _)) = listener.accept().await {
            tokio::spawn(serve(caller));
        }
    });
    address
}

/// A new CA as PEM, and a server's side of TLS with a certificate from it.
fn certify() -> (String, TlsAcceptor) {
    let key = || KeyPair::generate().expect("a key");
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, "A private CA");
    let authority = CertifiedIssuer::self_signed(authority, key()).expect("a CA");
    let names = [Intranet::HOST, Intranet::SOCKET_HOST, "127.0.0.1"].map(String::from);
    let key = key();
    let certificate = CertificateParams::new(names)
        .and_then(|server| server.signed_by(&key, &authority))
        .expect("a certificate");
    #[allow(deprecated, reason = "it is the provider that the adapters use")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|config| {
            config
                .with_no_client_auth()
                .with_single_cert(vec![certificate.into()], key.into())
        })
        .expect("a TLS configuration");
    let encoded = BASE64_STANDARD.encode(authority.der());
    let pem = format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n");
    (pem, TlsAcceptor::from(Arc::new(config)))
}
