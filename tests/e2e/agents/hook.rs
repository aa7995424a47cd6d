//! An agent's webhook endpoint, answered by the test itself.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::eventually;

pub const SECRET: &str = "whsec_c2lnbmluZy1rZXktb2YtdGhlLXRlc3Rz";

pub struct Hook(TcpListener);

/// A request that waits for its answer.
pub struct Wake {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    socket: TcpStream,
}

impl Hook {
    pub fn open() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn config(&self, secret: &str) -> String {
        let url = format!("http://{}/wake", self.0.local_addr().unwrap());
        format!(
            "[agents.main]\nheartbeat = \"200ms\"\nwake = {{ url = \"{url}\", secret = \"{secret}\" }}"
        )
    }

    pub fn next(&self) -> Wake {
        eventually("a wake", || Wake::read(self.0.accept().ok()?.0))
    }
}

impl Wake {
    /// `None` for a request that a stopping daemon cut short.
    fn read(socket: TcpStream) -> Option<Self> {
        socket.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(socket);
        let mut head = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let path = head.next()?.split(' ').nth(1)?.to_owned();
        let header = |line: String| {
            line.split_once(": ")
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers: BTreeMap<_, _> = head.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length")?.parse().unwrap()];
        reader.read_exact(&mut body).ok()?;
        Some(Self {
            path,
            headers,
            body: String::from_utf8(body).unwrap(),
            socket: reader.into_inner(),
        })
    }

    /// `status` may go on with more header lines.
    pub fn answer(mut self, status: &str, body: &str) {
        let length = body.len();
        write!(
            self.socket,
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )
        .unwrap();
    }
}
