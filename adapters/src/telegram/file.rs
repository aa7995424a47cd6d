//! Sending a file: as a photo if Telegram takes it for one, and else as a document.

use reqwest::multipart::Form;
use serde_json::Value;
use taskbell_core::channel::{SendError, Sent};
use taskbell_core::message::{Image, LocalFile, Message};
use taskbell_core::route::Target;

use super::Telegram;
use super::render::{self, Field};
use crate::net::markup::or_plain;
use crate::net::upload::{self, Upload};

/// Telegram's limits for a photo: on its width and height together, and on how many times longer it is than wide.
const MAX_SIDES: u64 = 10_000;
const MAX_RATIO: u64 = 20;

/// As a photo, a GIF would stop moving.
fn is_photo(image: &Image) -> bool {
    let (width, height) = (u64::from(image.width), u64::from(image.height));
    width + height <= MAX_SIDES
        && width.max(height) <= MAX_RATIO * width.min(height)
        && image.media_type != "image/gif"
}

impl Telegram {
    pub(super) async fn post_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
    ) -> Result<Sent, SendError> {
        if file.image.as_ref().is_some_and(is_photo) {
            match self.upload(("sendPhoto", "photo"), to, file, caption).await {
                Err(SendError::Permanent(_)) => {}
                settled => return settled,
            }
        }
        self.upload(("sendDocument", "document"), to, file, caption)
            .await
    }

    async fn upload(
        &self,
        (method, field): (&str, &'static str),
        to: &Target,
        file: &LocalFile,
        caption: &Message,
    ) -> Result<Sent, SendError> {
        let place = self.place(to)?;
        let fields = |markup| render::new_message(&place, caption, markup, Field::Caption);
        let call = |fields| async move {
            let form = form_of(fields).part(field, Upload::part(file).await?);
            self.exchange(upload::LIMIT, method, |request| request.multipart(form))
                .await
        };
        let posted = or_plain(fields, call).await?;
        Ok(self.confirm(posted, to, caption).await)
    }
}

/// In a form, whatever is not text is written as JSON.
fn form_of(fields: Value) -> Form {
    let fields = fields.as_object().into_iter().flatten();
    fields.fold(Form::new(), |form, (name, value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        form.text(name.clone(), text)
    })
}
