//! A datagram socket in the state dir, by which a command tells the resident process to look at the ledger.
//! A missed nudge only costs time, since the resident also polls.

use std::path::{Path, PathBuf};

use taskbell_core::Registry;

fn socket_path(state_dir: &Path) -> PathBuf {
    state_dir.join("tasks/nudge.sock")
}

/// Never waits: with no listener, or one that has nudges queued already, there is nothing to add.
#[cfg(feature = "cli")]
pub fn send(state_dir: &Path) {
    let _ = std::os::unix::net::UnixDatagram::unbound().and_then(|socket| {
        socket.set_nonblocking(true)?;
        socket.send_to(b"!", socket_path(state_dir))
    });
}

/// Passes nudges on to the registry, for ever. Only the holder of the resident lock may call it.
pub async fn listen(registry: &Registry) {
    let path = socket_path(registry.state_dir());
    let _ = tokio::fs::remove_file(&path).await;
    let listening = async {
        let socket = tokio::net::UnixDatagram::bind(&path)?;
        loop {
            socket.recv(&mut [0]).await?;
            registry.nudge();
        }
    };
    let Err::<std::convert::Infallible, std::io::Error>(error) = listening.await;
    tracing::warn!(
        "cannot listen on {}: {error}; notices may take a second longer",
        path.display()
    );
}
