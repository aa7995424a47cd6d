//! One server: the proxy that the environment names for it, and whose certificates are believed.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, iter};

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, RequestBuilder, Response, StatusCode, redirect};
use rustls::{ClientConfig, RootCertStore};
use taskbell_core::text;
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::Fault;

/// Well under a call's timeout, so that an unreachable host is known not to have got the request.
const CONNECT_TIME: Duration = Duration::from_secs(5);
/// A request that meets a connection as it is being closed may or may not have arrived. taskbell's own API closes idle
/// ones after ten seconds.
const IDLE_TIME: Duration = Duration::from_secs(8);
const PROBE_TIME: Duration = Duration::from_secs(10);

/// One server, and the way to it.
pub struct Endpoint {
    url: Url,
    transport: OnceCell<Transport>,
}

struct Transport {
    client: Client,
    proxy: Option<Proxy>,
    trust_problem: Option<String>,
}

impl Endpoint {
    /// The server at this `http` or `https` address. Nothing is read or opened before the first request.
    pub fn new(url: Url) -> Self {
        Self {
            url,
            transport: OnceCell::new(),
        }
    }

    /// The same through a host's own client, which has its own proxy and roots.
    #[cfg(feature = "telegram")]
    pub(crate) fn through(client: Client, url: Url) -> Self {
        let transport = Transport {
            client,
            proxy: None,
            trust_problem: None,
        };
        Self {
            url,
            transport: transport.into(),
        }
    }

    /// The address that it was given.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Builds the requests for [`Endpoint::send`]. They must go to this server, for which the proxy was chosen.
    pub async fn client(&self) -> Result<&Client, Fault> {
        Ok(&self.transport().await?.client)
    }

    /// Makes one attempt, and follows no redirect, which would hand the request to whoever it names.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let transport = self.transport().await?;
        let response = request
            .send()
            .await
            .map_err(|error| transport.explain(error))?;
        match (&transport.proxy, response.status()) {
            (Some(proxy), status @ StatusCode::PROXY_AUTHENTICATION_REQUIRED) => {
                Err(proxy.failed(status.to_string()))
            }
            _ => Ok(response),
        }
    }

    /// Finds out whether the server answers at all. It is sent nothing of the address but the host.
    pub async fn probe(&self) -> Result<(), Fault> {
        let origin = self.url.origin().ascii_serialization();
        let request = self.client().await?.head(origin).timeout(PROBE_TIME);
        self.send(request).await.map(drop)
    }

    async fn transport(&self) -> Result<&Transport, Fault> {
        self.transport
            .get_or_try_init(|| Transport::to(&self.url))
            .await
    }
}

impl Transport {
    async fn to(url: &Url) -> Result<Self, Fault> {
        let unusable = |error: &(dyn Error + 'static)| Fault::Unreachable(root_cause(error));
        let proxy = Proxy::for_address(url)?;
        let mut trust = if url.scheme() == "https" || proxy.as_ref().is_some_and(Proxy::uses_tls) {
            let loading = tokio::task::spawn_blocking(Trust::load);
            loading.await.map_err(|error| unusable(&error))?
        } else {
            Trust::nobody()
        };
        let trust_problem = trust.problem.take();
        let builder = Client::builder()
            .use_preconfigured_tls(trust.into_tls().map_err(|error| unusable(&error))?)
            .http1_only()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .pool_idle_timeout(IDLE_TIME);
        let builder = match &proxy {
            Some(proxy) => builder.proxy(proxy.for_client()?),
            None => builder.no_proxy(),
        };
        Ok(Self {
            client: builder.build().map_err(|error| unusable(&error))?,
            proxy,
            trust_problem,
        })
    }

    fn explain(&self, error: reqwest::Error) -> Fault {
        if !error.is_connect() && !error.is_builder() {
            return Fault::after_sending(error);
        }
        let error = error.without_url();
        let certificate = causes(&error).find_map(|cause| match cause.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(flaw)) => Some(match flaw {
                rustls::CertificateError::UnknownIssuer
                | rustls::CertificateError::BadSignature => Fault::UNKNOWN_ISSUER.into(),
                flaw => text::one_line(&flaw.to_string()),
            }),
            _ => None,
        });
        match (certificate, &self.trust_problem, &self.proxy) {
            (Some(flaw), Some(problem), _) => Fault::Certificate(format!("{flaw}, and {problem}")),
            (Some(flaw), None, _) => Fault::Certificate(flaw),
            (None, _, Some(proxy)) => proxy.failed(root_cause(&error)),
            (None, _, None) => Fault::Unreachable(root_cause(&error)),
        }
    }
}

impl Fault {
    /// What a failure means once the request has left, as when reading the answer's body.
    pub fn after_sending(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Broken(root_cause(&error.without_url()))
        }
    }
}

/// An `io::Error` leaves the error that it wraps out of its sources, and TLS errors come wrapped.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| {
        match error.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => error.source(),
        }
    })
}

/// The innermost error, which says what happened without naming the request.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    text::one_line(&causes(error).last().unwrap_or(error).to_string())
}

struct Trust {
    roots: RootCertStore,
    /// What was wrong with the machine's roots. It matters only once a certificate is refused.
    problem: Option<String>,
}

impl Trust {
    /// For connections that use no TLS, which need not wait for the machine's store to be read.
    fn nobody() -> Self {
        Self {
            roots: RootCertStore::empty(),
            problem: None,
        }
    }

    /// The machine's roots, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, and Mozilla's, since a container may have
    /// none. This reads files.
    fn load() -> Self {
        let mut roots = RootCertStore::from_iter(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        let found = rustls_native_certs::load_native_certs();
        let (added, _) = roots.add_parsable_certificates(found.certs);
        let problem = found.errors.first().map(ToString::to_string).or_else(|| {
            (added == 0).then(|| {
                "no PEM certificate was found in SSL_CERT_FILE, SSL_CERT_DIR or the system's store"
                    .into()
            })
        });
        Self { roots, problem }
    }

    /// It names its provider, because a library may not install the process-wide one.
    fn into_tls(self) -> Result<ClientConfig, rustls::Error> {
        #[allow(
            deprecated,
            reason = "ring is the one provider that builds with only a C compiler"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        Ok(ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(self.roots)
            .with_no_client_auth())
    }
}

const SOCKS_PORT: u16 = 1080;

#[derive(Clone)]
struct Proxy {
    variable: &'static str,
    /// It may hold a password.
    url: Url,
}

impl Proxy {
    /// A setting that cannot be used is a fault: going round it could send a token where it must not go.
    fn for_address(address: &Url) -> Result<Option<Self>, Fault> {
        let variables: &[_] = match address.scheme() {
            "https" => &["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"],
            // Under CGI, whoever sends the request can set HTTP_PROXY.
            _ if env::var_os("REQUEST_METHOD").is_some() => {
                &["http_proxy", "ALL_PROXY", "all_proxy"]
            }
            _ => &["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"],
        };
        first_set(variables)
            .filter(|_| !is_this_machine(address) && !is_exempt(address))
            .map(|(variable, value)| {
                let url = parse(&value).ok_or(Fault::ProxySetting(variable))?;
                Ok(Self { variable, url })
            })
            .transpose()
    }

    fn uses_tls(&self) -> bool {
        self.url.scheme() == "https"
    }

    fn for_client(&self) -> Result<reqwest::Proxy, Fault> {
        reqwest::Proxy::all(self.url.clone()).map_err(|_| Fault::ProxySetting(self.variable))
    }

    fn failed(&self, cause: String) -> Fault {
        let host = self.url.host_str().unwrap_or_default();
        let port = self.url.port_or_known_default().unwrap_or(SOCKS_PORT);
        Fault::Proxy {
            variable: self.variable,
            address: format!("{host}:{port}"),
            cause,
        }
    }
}

fn first_set(variables: &[&'static str]) -> Option<(&'static str, String)> {
    variables.iter().find_map(|&variable| {
        let value = env::var_os(variable)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some((variable, value))
    })
}

fn parse(setting: &str) -> Option<Url> {
    let (scheme, rest) = setting.split_once("://").unwrap_or(("http", setting));
    let scheme = scheme.to_ascii_lowercase();
    let scheme = match scheme.as_str() {
        // The proxy looks names up, since a network with no other way out often has no public DNS either.
        "socks" | "socks5" | "socks5h" => "socks5h",
        known @ ("http" | "https" | "socks4" | "socks4a") => known,
        _ => return None,
    };
    // A `/`, `?` or `#` in a password ends the authority early, and part of the password would pass for the host.
    let authority = rest.trim_end_matches('/');
    let url = Url::parse(&format!("{scheme}://{authority}")).ok()?;
    let is_whole = url.has_host() && !authority.contains(['/', '\\', '?', '#']);
    // reqwest would go direct, without a word, past a proxy that its matcher cannot read.
    (is_whole && intercepts(url.as_str(), "", "http://host/")).then_some(url)
}

fn is_this_machine(address: &Url) -> bool {
    match address.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        None => false,
    }
}

/// The matcher knows hosts, domains and address ranges. People also write `*.domain`, `host:port` and spaces.
fn is_exempt(address: &Url) -> bool {
    let Some((_, list)) = first_set(&["NO_PROXY", "no_proxy"]) else {
        return false;
    };
    let port = format!(":{}", address.port_or_known_default().unwrap_or_default());
    let origin = address.origin().ascii_serialization();
    list.split([',', ' ']).any(|entry| {
        let hosts = entry.strip_suffix(&port).unwrap_or(entry);
        let hosts = hosts.trim_start_matches("*.").trim_matches(['[', ']']);
        hosts == "*" || !intercepts("http://proxy", hosts, &origin)
    })
}

fn intercepts(proxy: &str, exempt: &str, origin: &str) -> bool {
    let matcher = Matcher::builder().all(proxy).no(exempt).build();
    origin
        .parse()
        .map_or(true, |uri| matcher.intercept(&uri).is_some())
}
