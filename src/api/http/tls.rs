//! The certificate for HTTPS.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::config;
use crate::runtime::process::unblock;

/// `None` if the server is to speak plain HTTP.
pub async fn of(server: &config::ServerConfig) -> anyhow::Result<Option<TlsAcceptor>> {
    match (server.tls_cert.clone(), server.tls_key.clone()) {
        (None, None) => Ok(None),
        (Some(cert), Some(key)) => unblock(move || acceptor(&cert, &key)).await.map(Some),
        _ => anyhow::bail!("HTTPS needs both tls_cert and tls_key under [server]"),
    }
}

fn acceptor(cert: &Path, key: &Path) -> anyhow::Result<TlsAcceptor> {
    let read = |setting, path: &Path| {
        let text =
            std::fs::File::open(path).and_then(|file| taskbell_core::text::read(file, 1 << 20));
        text.with_context(|| format!("cannot read {setting}, {}", path.display()))
    };
    let chain = Result::<Vec<_>, _>::from_iter(CertificateDer::pem_slice_iter(
        read("tls_cert", cert)?.as_bytes(),
    ));
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain
        .with_context(|| format!("tls_cert, {}, holds no certificate in PEM", cert.display()))?;
    // The parser's complaint could quote the key.
    let private = PrivateKeyDer::from_pem_slice(read("tls_key", key)?.as_bytes()).ok();
    let private = private.with_context(|| {
        format!(
            "tls_key, {}, holds no private key in PEM without a password",
            key.display()
        )
    })?;
    #[allow(deprecated, reason = "it is the provider that the adapters use")]
    let provider = Arc::new(crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, private)
        .context("tls_cert and tls_key cannot be used together; the first certificate must be the key's own, and have a subjectAltName")?;
    Ok(Arc::new(config).into())
}
