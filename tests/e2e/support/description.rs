//! Holds the requests that the tests make, and their answers, to the daemon's own `/openapi.json`.

use std::sync::OnceLock;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Request, RequestBuilder, Response};
use serde_json::{Value, json};

use super::schema;

/// Every daemon of a test run is the same binary, so the first one's serves for all.
static SERVED: OnceLock<Description> = OnceLock::new();

/// A request and its answer.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub method: String,
    /// With its query.
    pub path: String,
    pub request: Vec<u8>,
    pub status: u16,
    pub media_type: String,
    /// Of a stream, the data of one event.
    pub answer: Vec<u8>,
}

pub struct Description(pub Value);

/// Sends `request`, and fails the test if it or its answer is not as described. A stream is left unread.
pub async fn send_checked(request: RequestBuilder) -> Response {
    // A benchmark has no description, and must not time the copying.
    if SERVED.get().is_none() {
        return request.send().await.unwrap();
    }
    let (client, request) = request.build_split();
    let request = request.unwrap();
    let mut exchange = Exchange::of(&request);
    let response = client.execute(request).await.unwrap();
    let (status, headers) = (response.status(), response.headers().clone());
    let media_type = headers.get(CONTENT_TYPE).map(|it| it.to_str().unwrap());
    exchange.media_type = media_type.unwrap_or_default().into();
    exchange.status = status.as_u16();
    if exchange.media_type == "text/event-stream" {
        return response;
    }
    exchange.answer = response.bytes().await.unwrap().into();
    exchange.assert_described();
    let mut read = axum::http::Response::new(exchange.answer);
    (*read.status_mut(), *read.headers_mut()) = (status, headers);
    read.into()
}

impl Exchange {
    fn of(request: &Request) -> Self {
        let (url, body) = (request.url(), request.body());
        Self {
            method: request.method().to_string(),
            path: format!("{}?{}", url.path(), url.query().unwrap_or_default()),
            request: (body.and_then(|body| body.as_bytes()).unwrap_or_default()).into(),
            ..Self::answer_to_get("", "", "")
        }
    }

    pub fn answer_to_get(path: &str, media_type: &str, answer: &str) -> Self {
        Self {
            method: "GET".into(),
            path: path.into(),
            request: Vec::new(),
            status: 200,
            media_type: media_type.into(),
            answer: answer.into(),
        }
    }

    pub fn assert_described(&self) {
        if let Some(Err(fault)) = SERVED.get().map(|served| served.check(self)) {
            let Self { method, path, .. } = self;
            panic!("{method} {path} is not as /openapi.json says: {fault}");
        }
    }
}

impl Description {
    pub(super) fn learn(fetch: impl FnOnce() -> Value) {
        SERVED.get_or_init(|| Self(fetch()));
    }

    /// An answer must always be as described, and a request if it was taken.
    pub fn check(&self, exchange: &Exchange) -> Result<(), String> {
        let (path, query) = (exchange.path.split_once('?')).unwrap_or((&exchange.path, ""));
        let is_taken = exchange.status < 300;
        let operation = self.route(path).map(|(route, named)| {
            let method = exchange.method.to_lowercase();
            (format!("/paths/{}/{method}", escaped(route)), named)
        });
        let Some((operation, mut given)) = operation.filter(|(at, _)| self.at(at).is_object())
        else {
            return match is_taken && path != "/openapi.json" {
                true => Err("it has no such operation".into()),
                false => Ok(()),
            };
        };
        if is_taken {
            given.extend(serde_urlencoded::from_str::<Vec<_>>(query).unwrap());
            self.check_parameters(&operation, given)?;
            self.check_request(&operation, &exchange.request)?;
        }
        self.check_answer(&operation, exchange)
    }

    fn at(&self, pointer: &str) -> &Value {
        self.0.pointer(pointer).unwrap_or(&Value::Null)
    }

    /// The route with the fewest parameters that fits, and their values.
    fn route(&self, path: &str) -> Option<(&str, Vec<(String, String)>)> {
        let routes = self.0["paths"].as_object().unwrap().keys();
        let fitting = routes.filter_map(|route| {
            let length = route.split('/').count();
            let parts = Vec::from_iter(path.splitn(length, '/'));
            let is_whole = route.ends_with("{path}") || path.split('/').count() == length;
            let mut named = Vec::new();
            for (wanted, part) in route.split('/').zip(&parts) {
                match wanted.strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
                    Some(name) => named.push((name.to_owned(), (*part).to_owned())),
                    None if wanted == *part => {}
                    None => return None,
                }
            }
            (is_whole && parts.len() == length).then_some((route.as_str(), named))
        });
        fitting.min_by_key(|(_, named)| named.len())
    }

    fn check_parameters(
        &self,
        operation: &str,
        given: Vec<(String, String)>,
    ) -> Result<(), String> {
        let list = format!("{operation}/parameters");
        let described = self.at(&list).as_array().cloned().unwrap_or_default();
        let is_given = |it: &&Value| given.iter().any(|(name, _)| it["name"] == *name);
        if let Some(missing) = (described.iter()).find(|it| it["required"] == true && !is_given(it))
        {
            return Err(format!("the parameter {} is required", missing["name"]));
        }
        given.iter().try_for_each(|(name, text)| {
            let index = described.iter().position(|it| it["name"] == *name);
            let index = index.ok_or(format!("it has no parameter {name}"))?;
            let schema = format!("{list}/{index}/schema");
            // In an address, a number is text too.
            (self.validate(&schema, &json!(text)))
                .or_else(|fault| self.validate(&schema, &text.parse().map_err(|_| fault)?))
        })
    }

    fn check_request(&self, operation: &str, body: &[u8]) -> Result<(), String> {
        let described = format!("{operation}/requestBody");
        let schema = format!("{described}/content/application~1json/schema");
        match self.at(&described) {
            Value::Null if matches!(body, b"" | b"{}") => Ok(()),
            Value::Null => Err("it takes no body".into()),
            _ if self.at(&schema).is_null() => Ok(()),
            it if body.is_empty() && it["required"] == true => Err("it needs a body".into()),
            _ if body.is_empty() => Ok(()),
            _ => self.validate(&schema, &taskbell_core::json::read(body).unwrap()),
        }
    }

    fn check_answer(&self, operation: &str, exchange: &Exchange) -> Result<(), String> {
        let Exchange { status, answer, .. } = exchange;
        let of = |status: &str| format!("{operation}/responses/{status}");
        let described = Some(of(&status.to_string())).filter(|it| self.at(it).is_object());
        let described = described.or_else(|| (*status >= 400).then(|| of("default")));
        let described = described.ok_or(format!("it never answers {status}"))?;
        let media_type = exchange.media_type.split(';').next().unwrap();
        let content = format!("{described}/content/{}", escaped(media_type));
        let schema = format!("{content}/schema");
        if self.at(&content).is_null() {
            return Err(format!("its {status} is never {media_type:?}"));
        }
        if media_type.ends_with("json") || media_type == "text/event-stream" {
            return self.validate(&schema, &serde_json::from_slice(answer).unwrap());
        }
        self.validate(&schema, &String::from_utf8_lossy(answer).into())
    }

    fn validate(&self, pointer: &str, value: &Value) -> Result<(), String> {
        schema::validate(&self.0, self.at(pointer), value)
    }
}

fn escaped(key: &str) -> String {
    key.replace('/', "~1")
}
