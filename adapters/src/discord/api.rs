//! Calls to Discord's REST API, and what its refusals mean.

use reqwest::RequestBuilder;
use reqwest::header::CONTENT_LENGTH;
use reqwest::multipart::Form;
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serenity::http::{LightMethod, Request, Route};
use taskbell_core::channel::SendError;
use taskbell_core::message::LocalFile;

use super::render::Body;
use super::{Discord, NAME};
use crate::net::failure;
use crate::net::http::{self, Answer};
use crate::net::markup::{Markup, Refusal, or_plain};
use crate::net::upload::{self, Upload};

pub(super) const BAD_TOKEN: &str = "Discord refuses the bot token; reset it on the Bot page of the Developer Portal and configure the new one";

const INVALID_FORM_BODY: u64 = 50035;
const OPENING_DMS_TOO_FAST: u64 = 40003;
const TOO_MANY_EDITS_OF_AN_OLD_MESSAGE: u64 = 30046;

impl Discord {
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<&Value>,
    ) -> Result<T, SendError> {
        Ok(self.attempt(method, route, body).await?)
    }

    /// Makes a call that shows a message.
    pub(super) async fn show<'a, T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: impl Fn(Markup) -> Body<'a>,
    ) -> Result<T, SendError> {
        let call = |body| async move { self.attempt(method, route, Some(&body)).await };
        or_plain(|markup| json!(body(markup)), call).await
    }

    /// Posts `body` with one file.
    pub(super) async fn upload<'a, T: DeserializeOwned>(
        &self,
        route: Route<'_>,
        body: impl Fn(Markup) -> Body<'a>,
        file: &LocalFile,
    ) -> Result<T, SendError> {
        let call = |mut body: Value| async move {
            body["attachments"] = json!([{ "id": 0, "filename": file.name }]);
            let form = Form::new()
                .text("payload_json", body.to_string())
                .part("files[0]", Upload::part(file).await?);
            self.exchange(LightMethod::Post, route, None, Some(form))
                .await
        };
        or_plain(|markup| json!(body(markup)), call).await
    }

    async fn attempt<T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<&Value>,
    ) -> Result<T, Refusal> {
        self.exchange(method, route, body, None).await
    }

    /// serenity's `Http` is not used: with its rate limiter on, it ignores a proxy and calls the real Discord.
    async fn exchange<T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<&Value>,
        form: Option<Form>,
    ) -> Result<T, Refusal> {
        let limit = form.as_ref().map_or(self.timing.call, |_| upload::LIMIT);
        let token = self.token.expose_secret();
        let interaction_token = match route {
            Route::InteractionResponse { token, .. }
            | Route::WebhookOriginalInteractionResponse { token, .. }
            | Route::WebhookFollowupMessages { token, .. } => token,
            _ => "",
        };
        let request =
            Request::new(route, method).body(body.map(|body| body.to_string().into_bytes()));
        let answer = http::exchange(NAME, &self.api, limit, |client| {
            let built = request.build(
                client,
                &format!("Bot {token}"),
                Some(self.api.url().as_str()),
            );
            let built = match form {
                Some(form) => built.ok().and_then(|built| with_form(built, form)),
                None => built.ok(),
            };
            built.ok_or_else(|| {
                SendError::Permanent("cannot form a request to Discord; check api_url".into())
            })
        })
        .await?;
        if !(200..300).contains(&answer.status) {
            return Err(match refusal(&answer, &[token, interaction_token]) {
                SendError::Permanent(why) if answer.body["code"] == INVALID_FORM_BODY => {
                    Refusal::Markup(why)
                }
                other => other.into(),
            });
        }
        T::deserialize(&answer.body).map_err(|_| failure::unexpected(NAME, answer.status).into())
    }
}

/// serenity's own forms hold a whole file in memory.
fn with_form(request: RequestBuilder, form: Form) -> Option<RequestBuilder> {
    let (client, request) = request.build_split();
    let mut request = request.ok()?;
    request.headers_mut().remove(CONTENT_LENGTH);
    Some(RequestBuilder::from_parts(client, request).multipart(form))
}

fn refusal(answer: &Answer, secrets: &[&str]) -> SendError {
    let own_wait = answer.body["retry_after"].as_f64();
    let wait = failure::pause(own_wait.or(answer.retry_after()));
    match (
        answer.status,
        answer.body["code"].as_u64(),
        answer.body["message"].as_str(),
    ) {
        // A limit without Discord's own body comes from its edge, and covers this whole address.
        (429, ..) if answer.body["global"] == true || own_wait.is_none() => {
            SendError::WaitEverywhere(wait)
        }
        (429, ..) | (_, Some(OPENING_DMS_TOO_FAST | TOO_MANY_EDITS_OF_AN_OLD_MESSAGE), _) => {
            SendError::Wait(wait)
        }
        (401, Some(0), _) => SendError::BadCredentials(BAD_TOKEN.into()),
        (400.., Some(code @ 1..), Some(said)) => {
            let remedy = remedy(code)
                .map(|remedy| format!("; {remedy}"))
                .unwrap_or_default();
            SendError::Permanent(format!(
                "Discord says \"{}\" ({code}){remedy}",
                failure::quote(said, secrets)
            ))
        }
        (status, ..) => failure::unexpected(NAME, status),
    }
}

fn remedy(code: u64) -> Option<&'static str> {
    Some(match code {
        10003 => "check the channel id, and that the channel or thread still exists",
        10013 | 50033 => "check the user id",
        50001 => "invite the bot to the server and give it View Channel there",
        50013 => {
            "give the bot Send Messages, Send Messages in Threads and Attach Files in that channel"
        }
        50007 | 50278 => "the user must share a server with the bot and allow DMs from its members",
        50008 => "a forum takes no messages, so send to one of its posts",
        50083 | 160005 => "unarchive or unlock the thread",
        200000 => "exempt the bot from the server's AutoMod rule",
        _ => return None,
    })
}
