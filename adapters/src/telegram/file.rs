//! Sending a file: as a photo if Telegram takes it for one, and else as a document.

use reqwest::multipart::Form;
use serde_json::json;
use taskbell_core::MessageId;
use taskbell_core::attachment::{Image, LocalFile};
use taskbell_core::channel::{SendError, Sent};
use taskbell_core::message::Message;
use taskbell_core::route::Target;

use super::{Posted, Telegram, address, render};
use crate::net::markup::Markup;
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
        let ((chat, topic), caption) = (address(to)?, render::body(caption, Markup::Plain));
        let mut form = Form::new()
            .text("chat_id", chat.to_string())
            .text("caption", caption.text)
            .text("caption_entities", json!(caption.entities).to_string())
            // The notice before it has rung already.
            .text("disable_notification", "true");
        if let Some(topic) = topic {
            form = form.text("message_thread_id", topic.0.0.to_string());
        }
        let form = form.part(field, Upload::part(file).await?);
        let posted: Posted = self
            .exchange(upload::LIMIT, method, |request| request.multipart(form))
            .await?;
        Ok(Sent::new(MessageId::new(posted.message_id)))
    }
}
