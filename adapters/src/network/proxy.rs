//! Which proxy, if any, the environment names for an address.

use std::env;

use hyper_util::client::proxy::matcher::Matcher;
use url::{Host, Url};

use super::Fault;

const SOCKS_PORT: u16 = 1080;

#[derive(Clone)]
pub(super) struct Proxy {
    variable: &'static str,
    /// It may hold a password.
    url: Url,
}

impl Proxy {
    /// A setting that cannot be used is a fault: going round it could send a token where it must not go.
    pub fn for_address(address: &Url) -> Result<Option<Self>, Fault> {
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

    pub fn uses_tls(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub fn for_client(&self) -> Result<reqwest::Proxy, Fault> {
        reqwest::Proxy::all(self.url.clone()).map_err(|_| Fault::ProxySetting(self.variable))
    }

    pub fn failed(&self, cause: String) -> Fault {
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
