//! Sending a file: Slack names an address, takes the bytes there, and is then told where to show them.

use reqwest::header::CONTENT_LENGTH;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use taskbell_core::MessageId;
use taskbell_core::channel::{SendError, Sent};
use taskbell_core::message::{LocalFile, Message};
use taskbell_core::route::Target;
use url::Url;

use super::api::lacking;
use super::{NAME, Slack};
use crate::net::upload::{self, Upload};
use crate::net::{failure, http, lock};
use crate::network::Endpoint;

/// The scopes that only files need, and which files.
const SCOPES: [(&str, &str); 2] = [
    ("files:write", "no file can be sent"),
    ("im:write", "files may not reach a DM"),
];

#[derive(Deserialize)]
struct Ticket {
    upload_url: String,
    file_id: String,
}

impl Slack {
    pub(super) async fn post_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
    ) -> Result<Sent, SendError> {
        let preparing = async { Ok((self.place_of(to).await?, self.upload(file).await?)) };
        let ((channel, thread), id) = preparing.await.map_err(failure::before_posting)?;
        // A title is plain text, while a comment could mention someone.
        let mut request =
            json!({ "files": [{ "id": id, "title": caption.to_string() }], "channel_id": channel });
        if let Some(thread) = thread {
            request["thread_ts"] = thread.into();
        }
        self.call::<IgnoredAny>("files.completeUploadExternal", &request)
            .await?;
        Ok(Sent::new(MessageId::new(id)))
    }

    /// Why files cannot be sent, if the token shows that.
    pub(super) async fn lack_of_scopes(&self) -> Option<Vec<String>> {
        let answer = self.post_form("auth.test", &[]).await.ok()?;
        let granted = answer.header("x-oauth-scopes")?;
        let lacks = |scope| granted.split(',').all(|granted| granted.trim() != scope);
        let lacked = SCOPES.into_iter().filter(|(scope, _)| lacks(*scope));
        Some(
            lacked
                .map(|(scope, loss)| format!("{loss}: {}", lacking(scope)))
                .collect(),
        )
    }

    /// The channel and thread. Here a user's id does not stand for their DM.
    async fn place_of<'a>(&self, to: &'a Target) -> Result<(String, Option<&'a str>), SendError> {
        let address = failure::address(NAME, &self.account, to)?;
        let (user, thread) = (address.id(), address.thread());
        if !address.is_user() {
            return Ok((address.id().into(), thread));
        }
        if let Some(known) = lock(&self.dm_channels).get(user) {
            return Ok((known.clone(), thread));
        }
        let opened: Value = self
            .call("conversations.open", &json!({ "users": user }))
            .await?;
        let channel = opened["channel"]["id"].as_str();
        Ok((
            channel
                .ok_or_else(|| failure::unexpected(NAME, 200))?
                .into(),
            thread,
        ))
    }

    /// Returns the file's id. Nobody sees it yet.
    async fn upload(&self, file: &LocalFile) -> Result<String, SendError> {
        let Upload { body, size } = Upload::open(file).await?;
        let fields = [("filename", &*file.name), ("length", &size.to_string())];
        let answer = self
            .post_form("files.getUploadURLExternal", &fields)
            .await?;
        let Ticket {
            upload_url,
            file_id,
        } = self.read(&answer)?;
        let url = Url::parse(&upload_url).map_err(|_| failure::unexpected(NAME, answer.status))?;
        let taken = http::exchange(NAME, &Endpoint::new(url.clone()), upload::LIMIT, |client| {
            Ok(client.post(url).header(CONTENT_LENGTH, size).body(body))
        })
        .await?;
        match taken.status {
            200 => Ok(file_id),
            status => Err(failure::unexpected(NAME, status)),
        }
    }
}
