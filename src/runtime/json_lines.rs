//! Streams of JSON that an SDK parses for itself, a message to a line.

use std::io::{self, Cursor};

use futures_util::{StreamExt, stream};
use taskbell_core::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

/// A longer line is passed on in parts, so that the SDK's own limit can refuse it.
const PART: u64 = 32 << 20;

/// `lines`, each [`json::mended`]. The SDKs drop a message that they cannot parse, and its sender waits for ever.
pub fn mended(lines: impl AsyncRead + Send + Unpin) -> impl AsyncRead + Send + Unpin {
    let parts = stream::try_unfold(BufReader::new(lines), |mut lines| async {
        let mut line = Vec::new();
        let length = (&mut lines).take(PART).read_until(b'\n', &mut line).await?;
        let line = Cursor::new(json::mended(&line).into_owned());
        io::Result::Ok((length > 0).then_some((line, lines)))
    });
    StreamReader::new(Box::pin(parts.fuse()))
}
