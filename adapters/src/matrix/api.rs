//! Calls to the client API, and what its refusals mean. Answers are read a field at a time.

use std::borrow::Cow;
use std::time::Duration;

use reqwest::RequestBuilder;
use ruma::api::auth_scheme::{AuthScheme, SendAccessToken};
use ruma::api::client::account::whoami;
use ruma::api::client::state::get_state_event_for_key;
use ruma::api::path_builder::VersionHistory;
use ruma::api::{MatrixVersion, OutgoingRequest, OutgoingRequestExt, SupportedVersions};
use ruma::events::StateEventType;
use ruma::serde::Raw;
use ruma::{OwnedUserId, RoomId, UserId};
use secrecy::ExposeSecret;
use serde_json::Value;
use taskbell_core::channel::SendError;
use tokio::time::Instant;

use super::{Matrix, NAME, SERVER_KEY};
use crate::net::http::{self, Answer};
use crate::net::{failure, lock};

/// A request that ruma can address to any server since Matrix 1.1.
pub(super) trait Call:
    OutgoingRequest<Authentication: ByToken, PathBuilder = VersionHistory>
{
}

impl<R: OutgoingRequest<Authentication: ByToken, PathBuilder = VersionHistory>> Call for R {}

pub(super) trait ByToken: for<'a> AuthScheme<Input<'a> = SendAccessToken<'a>> {}
impl<S: for<'a> AuthScheme<Input<'a> = SendAccessToken<'a>>> ByToken for S {}

pub(super) fn raw<T>(content: &Value) -> Result<Raw<T>, SendError> {
    Raw::from_json_string(content.to_string()).map_err(|_| unformed())
}

fn unformed() -> SendError {
    SendError::Permanent(format!(
        "cannot form a request to Matrix; check {SERVER_KEY}"
    ))
}

/// The text at `key` of an answer that must have it.
pub(super) fn field<'a>(answer: &'a Value, key: &str) -> Result<&'a str, SendError> {
    answer[key].as_str().ok_or_else(not_matrix)
}

pub(super) fn not_matrix() -> SendError {
    in_own_terms(failure::unexpected(NAME, 200))
}

impl Matrix {
    pub(super) async fn call(&self, request: impl Call) -> Result<Value, SendError> {
        self.call_within(self.timing.call, request, |built| built)
            .await
    }

    pub(super) async fn call_within(
        &self,
        limit: Duration,
        request: impl Call,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, SendError> {
        self.read(self.exchange(limit, request, complete).await?)
    }

    /// `None` if the server has no such thing.
    pub(super) async fn look_up(&self, request: impl Call) -> Result<Option<Value>, SendError> {
        let found = async {
            match self
                .exchange(self.timing.call, request, |built| built)
                .await?
            {
                answer if answer.body["errcode"] == "M_NOT_FOUND" => Ok(None),
                answer => self.read(answer).map(Some),
            }
        };
        found.await.map_err(failure::before_posting)
    }

    /// The content of the room's one state event of this kind, if it has that.
    pub(super) async fn state(
        &self,
        room: &RoomId,
        kind: StateEventType,
    ) -> Result<Option<Value>, SendError> {
        let request = get_state_event_for_key::v3::Request::new(room.into(), kind, String::new());
        self.look_up(request).await
    }

    pub(super) async fn who_am_i(&self) -> Result<OwnedUserId, SendError> {
        let me = self.call(whoami::v3::Request::new()).await?;
        UserId::parse(field(&me, "user_id")?).map_err(|_| not_matrix())
    }

    pub(super) async fn me(&self) -> Result<&OwnedUserId, SendError> {
        let found = self.user.get_or_try_init(|| self.who_am_i()).await;
        found.map_err(failure::before_posting)
    }

    async fn exchange(
        &self,
        limit: Duration,
        request: impl Call,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, SendError> {
        let versions = SupportedVersions {
            versions: [MatrixVersion::V1_1].into(),
            features: Default::default(),
        };
        let token = SendAccessToken::Always(self.token.expose_secret());
        let request = request.try_into_http_request::<Vec<u8>>(
            self.api.url().as_str(),
            token,
            Cow::Owned(versions),
        );
        let (head, body) = request.map_err(|_| unformed())?.into_parts();
        let exchanged = http::exchange(NAME, &self.api, limit, |client| {
            let request = client.request(head.method, head.uri.to_string());
            Ok(complete(request.headers(head.headers).body(body)))
        });
        exchanged.await.map_err(in_own_terms)
    }

    fn read(&self, answer: Answer) -> Result<Value, SendError> {
        let (status, code) = (answer.status, answer.body["errcode"].as_str());
        if (200..300).contains(&status) && answer.body.is_object() {
            return Ok(answer.body);
        }
        let said = answer.body["error"].as_str().or(code).unwrap_or_default();
        let said = failure::quote(said, &[self.token.expose_secret()]);
        let refused = |remedy| SendError::Permanent(format!("Matrix says \"{said}\"{remedy}"));
        Err(match (status, code) {
            (429, _) => {
                *lock(&self.limited_at) = Some(Instant::now());
                let asked = answer.body["retry_after_ms"].as_f64().map(|ms| ms / 1000.0);
                SendError::WaitEverywhere(failure::pause(asked.or(answer.retry_after())))
            }
            (401, Some(_)) | (_, Some("M_USER_DEACTIVATED")) => SendError::BadCredentials(
                "Matrix refuses the access token; log the bot in again, and configure the new one"
                    .into(),
            ),
            (_, Some("M_UNRECOGNIZED")) => in_own_terms(failure::unexpected(NAME, status)),
            (403, Some("M_FORBIDDEN")) if said.contains("room") => {
                refused("; invite the bot to the room, and let it post there")
            }
            (400, Some(_)) if said.to_lowercase().contains("relation") => {
                refused("; check the id of the thread's first event")
            }
            (404, Some(_)) => refused("; check the room id"),
            (400..500, Some(_)) => refused(""),
            _ => in_own_terms(failure::unexpected(NAME, status)),
        })
    }
}

/// The shared remedies name the key that the other platforms have for their server.
fn in_own_terms(mut error: SendError) -> SendError {
    if let SendError::Transient(why) | SendError::Uncertain(why) = &mut error {
        *why = why.replace("api_url", SERVER_KEY);
    }
    error
}
