//! The certificate for HTTPS, which is taken up again whenever its files change.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use taskbell_core::{Registry, Timestamp};
use tokio::sync::Mutex;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};
use x509_cert::der::Decode;

use crate::config;
use crate::runtime::process::unblock;

/// How often the files are looked at while nobody connects, so that the audit hears of a renewal.
const LOOK_AGAIN: Duration = Duration::from_mins(1);

/// The certificate's file and the key's.
type Files = [PathBuf; 2];
/// What any change to a file alters.
type Stamps = [Option<(u64, u64, i64, i64)>; 2];

pub struct Certificate {
    files: Files,
    /// With the stamps of the files that were last tried.
    in_use: Mutex<(Loaded, Stamps)>,
    ledger: Registry,
}

struct Loaded {
    acceptor: TlsAcceptor,
    /// `None` if it cannot be told.
    expires_at: Option<Timestamp>,
}

impl Certificate {
    /// `None` if the server is to speak plain HTTP.
    pub async fn of(
        server: &config::ServerConfig,
        ledger: &Registry,
    ) -> anyhow::Result<Option<Self>> {
        let files = match (server.tls_cert.clone(), server.tls_key.clone()) {
            (None, None) => return Ok(None),
            (Some(cert), Some(key)) => [cert, key],
            _ => anyhow::bail!("HTTPS needs both tls_cert and tls_key under [server]"),
        };
        let ledger = ledger.clone();
        let loading = unblock(move || {
            let stamps = stamps(&files);
            Ok(Some(Self {
                in_use: Mutex::new((load(&files)?, stamps)),
                files,
                ledger,
            }))
        });
        loading.await
    }

    pub async fn expires_at(&self) -> Option<Timestamp> {
        self.in_use.lock().await.0.expires_at
    }

    /// For the next connection. A renewal writes one file after the other, so a pair that cannot be used changes nothing.
    pub(super) async fn acceptor(&self) -> TlsAcceptor {
        let mut in_use = self.in_use.lock().await;
        let (files, tried) = (self.files.clone(), in_use.1);
        let (renewed, found) = unblock(move || {
            let found = stamps(&files);
            ((found != tried).then(|| load(&files)), found)
        })
        .await;
        in_use.1 = found;
        match renewed {
            Some(Ok(renewed)) => {
                tracing::info!("took up the new certificate");
                // A handshake does not wait for the ledger.
                tokio::spawn(note_expiry(self.ledger.clone(), renewed.expires_at));
                in_use.0 = renewed;
            }
            Some(Err(fault)) => tracing::warn!("the old certificate stays in use: {fault:#}"),
            None => {}
        }
        in_use.0.acceptor.clone()
    }

    pub(super) async fn keep_fresh(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LOOK_AGAIN).await;
            self.acceptor().await;
        }
    }
}

pub(super) async fn note_expiry(ledger: Registry, expires_at: Option<Timestamp>) {
    if let Err(error) = ledger.health().report_certificate(expires_at).await {
        tracing::error!("cannot record when the certificate expires: {error}");
    }
}

fn stamps(files: &Files) -> Stamps {
    files.each_ref().map(|path| {
        let file = path.metadata().ok()?;
        Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    })
}

/// A chain is good for as long as its first certificate: those after it may have stand-ins that a client knows.
fn expiry(chain: &[CertificateDer<'_>]) -> Option<Timestamp> {
    let own = x509_cert::Certificate::from_der(chain.first()?).ok()?;
    Some(Timestamp::from_millis(0) + own.tbs_certificate.validity.not_after.to_unix_duration())
}

fn load([cert, key]: &Files) -> anyhow::Result<Loaded> {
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
    let expires_at = expiry(&chain);
    #[allow(deprecated, reason = "it is the provider that the adapters use")]
    let provider = Arc::new(crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, private)
        .context("tls_cert and tls_key cannot be used together; the first certificate must be the key's own, and have a subjectAltName")?;
    Ok(Loaded {
        acceptor: Arc::new(config).into(),
        expires_at,
    })
}
