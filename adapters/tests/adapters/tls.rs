//! The other tests use plain connections. These reach the TLS handshake, with a certificate that nobody vouches for.

use std::net::SocketAddr;
use std::sync::Arc;

use taskbell_core::channel::{AccountState, SendError};
use taskbell_core::message::Message;
use taskbell_loopback::Platform;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{self, AlertDescription, ServerConfig};

use crate::rig::{Rig, adapter, eager};

on_every_platform!(no_token_goes_to_an_api_with_an_unknown_certificate);

/// Takes one connection, and says how its handshake went.
struct Impostor {
    address: SocketAddr,
    handshake: JoinHandle<std::io::Result<()>>,
}

impl Impostor {
    async fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        #[allow(deprecated, reason = "it is the provider that the adapters use")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let versions = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap();
        let config = versions
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.into()], identity.signing_key.into());
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self {
            address: listener.local_addr().unwrap(),
            handshake: tokio::spawn(async move {
                acceptor.accept(listener.accept().await?.0).await.map(drop)
            }),
        }
    }

    async fn assert_refused(self) {
        let error = self.handshake.await.unwrap().unwrap_err();
        assert_eq!(
            error.downcast().ok(),
            Some(rustls::Error::AlertReceived(AlertDescription::UnknownCA))
        );
    }
}

async fn no_token_goes_to_an_api_with_an_unknown_certificate(platform: Platform) {
    let (mut rig, impostor) = (Rig::new(platform), Impostor::start().await);
    let api_url = format!("https://{}", impostor.address).parse().unwrap();
    rig.adapter = adapter(platform, &rig.server.bot(0), api_url, eager());
    let sent = rig
        .send(&rig.server.group(0), &Message::plain("done"))
        .await;
    assert!(
        matches!(&sent, Err(SendError::Transient(why)) if why.contains("certificate")),
        "{sent:?}"
    );
    impostor.assert_refused().await;
}

#[tokio::test]
async fn no_socket_opens_on_an_unknown_certificate() {
    for platform in [Platform::Discord, Platform::Slack] {
        let (rig, impostor) = (Rig::new(platform), Impostor::start().await);
        rig.server
            .move_sockets_to(format!("wss://{}", impostor.address));
        let reason = rig.supervise().wait_for(AccountState::Degraded).await;
        assert!(
            reason.contains("cannot open the socket") && reason.contains("certificate"),
            "{reason}"
        );
        impostor.assert_refused().await;
    }
}
