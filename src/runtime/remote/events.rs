//! Reading another machine's stream of changes.

use std::io;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use taskbell_core::work::{Change, Watch};
use taskbell_core::{Error, Result, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, Lines};
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::client::Client;
use crate::runtime::wire::STREAM_BEAT;

type Body = Lines<Box<dyn AsyncBufRead + Send + Unpin>>;

struct Reader<'a> {
    client: &'a Client,
    /// Its `after` follows what has been read, so that a new connection resumes there.
    watch: Watch,
    body: Option<Body>,
}

pub async fn follow(client: &Client, watch: Watch) -> Result<BoxStream<'_, Result<Change>>> {
    let mut reader = Reader {
        client,
        watch,
        body: None,
    };
    reader.body = Some(reader.connect().await?);
    Ok(stream::unfold(reader, |mut reader| async {
        Some((reader.next().await, reader))
    })
    .boxed())
}

impl Reader<'_> {
    async fn connect(&mut self) -> Result<Body> {
        let bytes = self
            .client
            .open("events", &self.watch)
            .await?
            .bytes_stream()
            .map_err(io::Error::other);
        Ok((Box::new(StreamReader::new(bytes)) as Box<dyn AsyncBufRead + Send + Unpin>).lines())
    }

    async fn next(&mut self) -> Result<Change> {
        let mut body = match self.body.take() {
            Some(body) => body,
            None => self.connect().await?,
        };
        let (mut id, mut data) = (None, None);
        while let Ok(Ok(Some(line))) = timeout(STREAM_BEAT * 3, body.next_line()).await {
            match line.split_once(": ") {
                Some(("id", seq)) => id = seq.parse().ok(),
                Some(("data", change)) => data = Some(json::read(change)),
                // An event counts only once it is whole.
                _ if line.is_empty() => {
                    self.watch.after = id.or(self.watch.after);
                    if let Some(change) = data {
                        self.body = Some(body);
                        return change.map_err(|error| {
                            Error::Unavailable(format!(
                                "cannot read an event ({error}); upgrade taskbell"
                            ))
                        });
                    }
                }
                _ => {}
            }
        }
        Err(Error::Unavailable(
            "the daemon's stream of events broke off".into(),
        ))
    }
}
