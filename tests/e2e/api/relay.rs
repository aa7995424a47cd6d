//! The network between two machines.

use std::io::Read;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::Home;

/// One address for a home's daemon, whichever port it has now. While it is down, connections are cut.
pub struct Relay {
    pub url: String,
    loses_an_answer: Arc<AtomicBool>,
    sent: Arc<Mutex<Vec<u8>>>,
}

impl Relay {
    pub fn to(home: &Home) -> Self {
        let (listener, url_file) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            home.path("state/api-url"),
        );
        let url = format!("http://{}", listener.local_addr().unwrap());
        let relay = Self {
            url,
            loses_an_answer: Arc::default(),
            sent: Arc::default(),
        };
        let (loses_an_answer, sent) = (Arc::clone(&relay.loses_an_answer), Arc::clone(&relay.sent));
        thread::spawn(move || {
            for worker in listener.incoming().flatten() {
                let Ok(url) = std::fs::read_to_string(&url_file) else {
                    continue;
                };
                let Ok(daemon) = TcpStream::connect(url.trim().trim_start_matches("http://"))
                else {
                    continue;
                };
                connect(
                    worker,
                    daemon,
                    loses_an_answer.swap(false, Ordering::SeqCst),
                    Arc::clone(&sent),
                );
            }
        });
        relay
    }

    /// The next connection is cut once the daemon has begun to answer.
    pub fn lose_next_answer(&self) {
        self.loses_an_answer.store(true, Ordering::SeqCst);
    }

    /// All that has been sent to the daemon.
    pub fn sent(&self) -> String {
        String::from_utf8_lossy(&self.sent.lock().unwrap()).into_owned()
    }
}

fn connect(
    mut worker: TcpStream,
    mut daemon: TcpStream,
    loses_answer: bool,
    sent: Arc<Mutex<Vec<u8>>>,
) {
    let (mut from_worker, mut to_daemon) =
        (worker.try_clone().unwrap(), daemon.try_clone().unwrap());
    thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = from_worker.read(&mut buffer) {
            sent.lock().unwrap().extend(&buffer[..length]);
            let _ = std::io::Write::write_all(&mut to_daemon, &buffer[..length]);
        }
        let _ = to_daemon.shutdown(Shutdown::Both);
    });
    thread::spawn(move || {
        let _ = if loses_answer {
            daemon.read_exact(&mut [0])
        } else {
            std::io::copy(&mut daemon, &mut worker).map(drop)
        };
        let _ = worker.shutdown(Shutdown::Both);
    });
}
