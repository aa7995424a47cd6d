//! The files that go with a task's result.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::named;

/// One file of a task: either it has a size, or it was left out.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    /// Its name, with no folder.
    pub name: String,
    /// Its length in bytes.
    pub size: Option<u64>,
    /// What kind of picture it is, by its content.
    pub image: Option<Image>,
    /// Why the chat does not get it.
    pub left_out: Option<Omission>,
    /// The platform's reason for refusing it.
    pub error: Option<String>,
    /// Whether the copy is still in the state dir.
    pub kept: bool,
}

/// A picture in a format that chats show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// `image/png`, `image/jpeg`, `image/gif` or `image/webp`.
    pub media_type: String,
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
}

/// Why a file is left out.
#[apply(named)]
pub enum Omission {
    /// Nothing has that name.
    Missing,
    /// It is a folder, a pipe or a device.
    NotAFile,
    /// It could not be read.
    Unreadable,
    /// It holds nothing, and platforms refuse that.
    Empty,
    /// It is over [`limits::FILE`](crate::limits::FILE).
    TooLarge,
    /// The task has [`limits::FILES`](crate::limits::FILES) already.
    TooMany,
    /// Its name holds a path or a control character, or is too long.
    BadName,
    /// It is outside the folder that its caller may name.
    Outside,
    /// No copy could be made.
    NotKept,
    /// The platform would not take it.
    Refused,
}

/// A file that was asked for, and does not go with the result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct LeftOut {
    /// Its name, or the pattern that it was looked for by.
    pub name: String,
    /// Why.
    pub reason: Omission,
}

impl LeftOut {
    /// `name` is left out for this reason.
    pub fn new(name: impl Into<String>, reason: Omission) -> Self {
        let name = name.into();
        Self { name, reason }
    }
}

/// A file on this machine, with the name that the chat knows it by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalFile {
    /// Its name, with no folder.
    pub name: String,
    /// Where its bytes are.
    pub path: PathBuf,
    /// What kind of picture it is, once it has been looked at.
    #[serde(skip)]
    pub image: Option<Image>,
}

impl LocalFile {
    /// The file at `path`, to be called `name`.
    pub fn new(name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            path: path.into(),
            image: None,
        }
    }

    /// The same, known to be a picture if its content says so. This reads the start of the file.
    #[must_use]
    pub fn examined(self) -> Self {
        let image = std::fs::File::open(&self.path).ok().and_then(Image::of);
        Self { image, ..self }
    }

    /// Its type, for a header.
    pub fn media_type(&self) -> &str {
        (self.image.as_ref()).map_or("application/octet-stream", |image| &image.media_type)
    }
}

impl Image {
    fn of(file: std::fs::File) -> Option<Self> {
        let mut reader = std::io::BufReader::new(file);
        let format = imagesize::reader_type(&mut reader).ok()?;
        let subtype = match format {
            imagesize::ImageType::Png => "png",
            imagesize::ImageType::Jpeg => "jpeg",
            imagesize::ImageType::Gif => "gif",
            imagesize::ImageType::Webp => "webp",
            _ => return None,
        };
        let size = format.reader_size(&mut reader).ok()?;
        Some(Self {
            media_type: format!("image/{subtype}"),
            width: size.width.try_into().ok()?,
            height: size.height.try_into().ok()?,
        })
    }
}

/// The files of a task, in the order that they were attached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Attachments(pub(crate) Vec<Attachment>);

impl std::ops::Deref for Attachments {
    type Target = [Attachment];

    fn deref(&self) -> &[Attachment] {
        &self.0
    }
}
