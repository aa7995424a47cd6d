//! Files, and the bodies that carry them.

use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde_json::{Map, Value};

/// A file that a bot sent.
#[derive(Clone, Default)]
pub struct Upload {
    /// What it is called.
    pub name: String,
    /// What it holds.
    pub bytes: Bytes,
    /// Whether the chat shows it as a picture.
    pub is_image: bool,
    /// The part of the form that it came in.
    pub(crate) field: String,
}

impl std::fmt::Debug for Upload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} ({} bytes, image: {})",
            self.name,
            self.bytes.len(),
            self.is_image
        )
    }
}

impl Upload {
    /// As much of a PNG as says its size.
    pub fn png(width: u32, height: u32) -> Vec<u8> {
        [
            &b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..],
            &width.to_be_bytes(),
            &height.to_be_bytes(),
            b"\x08\x02\0\0\0",
        ]
        .concat()
    }

    /// The width and height of a PNG.
    pub(crate) fn png_size(&self) -> Option<(u64, u64)> {
        let header = self.bytes.strip_prefix(b"\x89PNG\r\n\x1a\n")?;
        let number =
            |at: usize| Some(u32::from_be_bytes(header.get(at..at + 4)?.try_into().ok()?).into());
        number(8).zip(number(12))
    }
}

/// A body's fields, however they were encoded, and its file. Any body with a length may be a file by itself.
pub(crate) async fn read(request: Request) -> (Value, Option<Upload>) {
    let kind = request
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|it| it.to_str().ok());
    let (kind, has_length) = (
        kind.unwrap_or_default().to_owned(),
        request.headers().contains_key(CONTENT_LENGTH),
    );
    if kind.starts_with("multipart/form-data") {
        return read_parts(request).await.unwrap_or_default();
    }
    let bytes = Bytes::from_request(request, &()).await.unwrap_or_default();
    let fields = match kind.as_str() {
        "application/x-www-form-urlencoded" => fields_in(&bytes),
        _ => serde_json::from_slice(&bytes).unwrap_or_default(),
    };
    (
        fields,
        has_length.then(|| Upload {
            bytes,
            ..Upload::default()
        }),
    )
}

pub(crate) fn fields_in(encoded: &[u8]) -> Value {
    let pairs = url::form_urlencoded::parse(encoded);
    Map::from_iter(pairs.map(|(name, value)| (name.into(), value.into()))).into()
}

async fn read_parts(request: Request) -> Option<(Value, Option<Upload>)> {
    let mut parts = Multipart::from_request(request, &()).await.ok()?;
    let (mut fields, mut upload) = (Value::Object(Map::new()), None);
    while let Some(part) = parts.next_field().await.ok()? {
        let field = part.name()?.to_owned();
        match part.file_name().map(String::from) {
            Some(name) => {
                upload = Some(Upload {
                    name,
                    field,
                    bytes: part.bytes().await.ok()?,
                    is_image: false,
                })
            }
            None if field == "payload_json" => {
                fields = serde_json::from_str(&part.text().await.ok()?).ok()?
            }
            None => fields[field] = part.text().await.ok()?.into(),
        }
    }
    Some((fields, upload))
}
