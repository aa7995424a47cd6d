use std::error::Error;
use std::time::Duration;
use std::{io, iter};

use reqwest::{Client, RequestBuilder, Response, StatusCode, redirect};
use taskbell_core::text;
use tokio::sync::OnceCell;
use url::Url;

use super::Fault;
use super::proxy::Proxy;
use super::trust::Trust;

/// Well under a call's timeout, so that an unreachable host is known not to have got the request.
const CONNECT_TIME: Duration = Duration::from_secs(5);
/// A request that meets a connection as it is being closed may or may not have arrived. taskbell's own API closes idle
/// ones after ten seconds.
const IDLE_TIME: Duration = Duration::from_secs(8);
const PROBE_TIME: Duration = Duration::from_secs(10);

/// One server, and the way to it.
pub struct Endpoint {
    url: Url,
    way: OnceCell<Way>,
}

struct Way {
    client: Client,
    proxy: Option<Proxy>,
    trust_blemish: Option<String>,
}

impl Endpoint {
    /// The server at this `http` or `https` address. Nothing is read or opened before the first request.
    pub fn new(url: Url) -> Self {
        Self {
            url,
            way: OnceCell::new(),
        }
    }

    /// The same through a host's own client, which has its own proxy and roots.
    #[cfg(feature = "telegram")]
    pub(crate) fn through(client: Client, url: Url) -> Self {
        let way = Way {
            client,
            proxy: None,
            trust_blemish: None,
        };
        Self {
            url,
            way: way.into(),
        }
    }

    /// The address that it was given.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Builds the requests for [`Endpoint::send`]. They must go to this server, for which the proxy was chosen.
    pub async fn client(&self) -> Result<&Client, Fault> {
        Ok(&self.way().await?.client)
    }

    /// Makes one attempt, and follows no redirect, which would hand the request to whoever it names.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let way = self.way().await?;
        let response = request.send().await.map_err(|error| way.explain(error))?;
        match (&way.proxy, response.status()) {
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

    async fn way(&self) -> Result<&Way, Fault> {
        self.way.get_or_try_init(|| Way::to(&self.url)).await
    }
}

impl Way {
    async fn to(url: &Url) -> Result<Self, Fault> {
        let unusable = |error: &(dyn Error + 'static)| Fault::Unreachable(root_cause(error));
        let proxy = Proxy::for_address(url)?;
        let mut trust = if url.scheme() == "https" || proxy.as_ref().is_some_and(Proxy::uses_tls) {
            let loading = tokio::task::spawn_blocking(Trust::load);
            loading.await.map_err(|error| unusable(&error))?
        } else {
            Trust::nobody()
        };
        let trust_blemish = trust.blemish.take();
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
            trust_blemish,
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
        match (certificate, &self.trust_blemish, &self.proxy) {
            (Some(flaw), Some(blemish), _) => Fault::Certificate(format!("{flaw}, and {blemish}")),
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
