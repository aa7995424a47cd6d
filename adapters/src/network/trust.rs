//! Whose certificates are believed.

use std::sync::Arc;

use rustls::{ClientConfig, RootCertStore};

pub(super) struct Trust {
    roots: RootCertStore,
    /// What was wrong with the machine's roots. It matters only once a certificate is refused.
    pub blemish: Option<String>,
}

impl Trust {
    /// For connections that use no TLS, which need not wait for the machine's store to be read.
    pub fn nobody() -> Self {
        Self {
            roots: RootCertStore::empty(),
            blemish: None,
        }
    }

    /// The machine's roots, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, and Mozilla's, since a container may have
    /// none. This reads files.
    pub fn load() -> Self {
        let mut roots = RootCertStore::from_iter(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        let found = rustls_native_certs::load_native_certs();
        let (added, _) = roots.add_parsable_certificates(found.certs);
        let blemish = found.errors.first().map(ToString::to_string).or_else(|| {
            (added == 0).then(|| {
                "no PEM certificate was found in SSL_CERT_FILE, SSL_CERT_DIR or the system's store"
                    .into()
            })
        });
        Self { roots, blemish }
    }

    /// It names its provider, because a library may not install the process-wide one.
    pub fn into_tls(self) -> Result<ClientConfig, rustls::Error> {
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
