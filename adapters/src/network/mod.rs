//! The one way to reach the network. Every request and socket gets its proxy and its trust roots from an `Endpoint`.

#[cfg(feature = "network")]
mod endpoint;

#[cfg(feature = "network")]
pub use endpoint::Endpoint;
#[cfg(any(feature = "discord", feature = "slack"))]
pub(crate) use endpoint::root_cause;

/// Why a request got no answer. No text here holds a path, a query or a proxy's password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// This variable applies to the address, but does not hold a proxy's URL.
    #[error("{0} is not the address of a proxy")]
    ProxySetting(&'static str),
    /// The proxy could not be reached, or did not let the request through.
    #[error("the proxy {address} from {variable} failed: {cause}")]
    Proxy {
        /// The variable that names the proxy.
        variable: &'static str,
        /// Its host and port.
        address: String,
        /// What went wrong.
        cause: String,
    },
    /// The server's certificate was not accepted.
    #[error("its certificate is not trusted: {0}")]
    Certificate(String),
    /// No connection could be made.
    #[error("{0}")]
    Unreachable(String),
    /// The request may have arrived, but no answer came in time.
    #[error("no answer came in time")]
    TimedOut,
    /// The request may have arrived, but the connection failed before the answer was whole.
    #[error("{0}")]
    Broken(String),
}

impl Fault {
    const UNKNOWN_ISSUER: &str = "its issuer is unknown";

    /// What to do about it, if the cause is a proxy or a certificate. Otherwise the caller knows better.
    pub fn remedy(&self) -> Option<String> {
        match self {
            Self::ProxySetting(variable) => Some(format!(
                "write {variable} as http://HOST:PORT or socks5://HOST:PORT, with any USER:PASSWORD@ percent-encoded"
            )),
            Self::Proxy { variable, .. } => Some(format!(
                "check the proxy and any password in {variable}, or add the host to NO_PROXY"
            )),
            Self::Certificate(flaw) if !flaw.starts_with(Self::UNKNOWN_ISSUER) => Some(
                "the server needs one that is in date, names this host, and is not a CA's own (basicConstraints=CA:FALSE)"
                    .into(),
            ),
            Self::Certificate(_) => Some(
                "if a private CA issued it, add that CA to the system's store or name its PEM file in SSL_CERT_FILE"
                    .into(),
            ),
            Self::Unreachable(_) | Self::TimedOut | Self::Broken(_) => None,
        }
    }
}
