//! A file as the body of a request, read from the disk as it is sent.

use std::time::Duration;

use reqwest::Body;
use taskbell_core::channel::SendError;
use taskbell_core::message::LocalFile;

/// Enough for 10 MiB at 1 Mbit/s, and within what the outbox allows a call.
pub(crate) const LIMIT: Duration = Duration::from_secs(105);

/// A picture's type goes by its content, and any other by its name, so that a chat can play a video.
#[cfg(any(feature = "discord", feature = "matrix", feature = "telegram"))]
pub(crate) fn media_type(file: &LocalFile) -> &str {
    let guessed = mime_guess::from_path(&file.name).first_raw();
    guessed
        .filter(|it| file.image.is_none() && !it.starts_with("image/"))
        .unwrap_or(file.media_type())
}

pub(crate) struct Upload {
    pub body: Body,
    pub size: u64,
}

impl Upload {
    pub async fn open(file: &LocalFile) -> Result<Self, SendError> {
        let opening = async {
            let file = tokio::fs::File::open(&file.path).await?;
            let size = file.metadata().await?.len();
            std::io::Result::Ok(Self {
                body: file.into(),
                size,
            })
        };
        opening.await.map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => SendError::Permanent("its copy is gone".into()),
            _ => SendError::Transient(format!("cannot read its copy: {error}")),
        })
    }

    /// The file as one part of a form.
    #[cfg(any(feature = "discord", feature = "telegram"))]
    pub async fn part(file: &LocalFile) -> Result<reqwest::multipart::Part, SendError> {
        let Self { body, size } = Self::open(file).await?;
        let part = reqwest::multipart::Part::stream_with_length(body, size);
        let typed = part.file_name(file.name.clone()).mime_str(media_type(file));
        typed.map_err(|_| SendError::Permanent("its type cannot be named".into()))
    }
}
