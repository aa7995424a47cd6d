use std::io::{Read, Write};
use std::net::TcpStream;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Description, Exchange, Home, PATIENCE, send_checked};

/// A program that uses the HTTP API of a home's running daemon.
pub struct Api {
    pub url: String,
    pub token: String,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    /// Null unless it is JSON.
    pub body: Value,
}

/// A request whose answer has not been read, and its path if it is a long poll.
pub struct Poll(TcpStream, Option<String>);

impl Api {
    /// Finds the daemon as a local program would, by the files in its state dir.
    pub fn of(home: &Home) -> Self {
        Self::with_token(
            home,
            std::fs::read_to_string(home.path("state/api-token"))
                .unwrap()
                .trim(),
        )
    }

    pub fn with_token(home: &Home, token: &str) -> Self {
        let url = std::fs::read_to_string(home.path("state/api-url"))
            .unwrap()
            .trim()
            .to_owned();
        let http = reqwest::Client::builder()
            .no_proxy()
            .timeout(PATIENCE)
            .build()
            .unwrap();
        let api = |token: &str| Self {
            url: url.clone(),
            token: token.into(),
            http: http.clone(),
        };
        // The benchmarks share this file, and must not time the check.
        let own = home.read("state/api-token");
        if env!("CARGO_CRATE_NAME") == "e2e" && !own.is_empty() {
            let head = "GET /openapi.json HTTP/1.1\r\nConnection: close";
            Description::learn(|| api(own.trim()).send_head(head).answer());
        }
        api(token)
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(&body)).await
    }

    /// Posts with no body.
    pub async fn signal(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::POST, path)).await
    }

    /// Creates a subagent task with these `fields` added, and returns its path.
    pub async fn create(&self, fields: Value) -> String {
        let mut new = json!({ "runtime": "subagent", "task": "look into it" });
        new.as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        let created = self.post("/v1/tasks", new).await;
        assert_eq!(created.status, 201, "{created:?}");
        format!("/v1/tasks/{}", created.body["taskId"].as_str().unwrap())
    }

    pub async fn succeed(&self, task: &str, summary: &str) -> Value {
        self.post(
            &format!("{task}/finish"),
            json!({ "status": "succeeded", "summary": summary }),
        )
        .await
        .ok()
    }

    /// Writes a request by hand: `head` is its first line and any headers, and it has no body.
    pub fn send_head(&self, head: &str) -> Poll {
        let mut socket = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!(
            "{head}\r\nHost: test\r\nAuthorization: Bearer {}\r\n\r\n",
            self.token
        );
        socket.write_all(request.as_bytes()).unwrap();
        Poll(socket, None)
    }

    /// Returns once the daemon has taken the request up: it has answered a later connection.
    pub fn start_poll(&self, path: &str) -> Poll {
        let poll = self.send_head(&format!("GET {path} HTTP/1.1\r\nConnection: close"));
        self.send_head("GET /v1/status HTTP/1.1\r\nConnection: close")
            .answer();
        Poll(poll.0, Some(path.into()))
    }
}

impl Poll {
    pub fn answer(mut self) -> Value {
        let mut response = String::new();
        self.0.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        if let Some(path) = self.1.filter(|_| head.starts_with("HTTP/1.1 200")) {
            Exchange::answer_to_get(&path, "application/json", body).assert_described();
        }
        serde_json::from_str(body).unwrap()
    }
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = send_checked(request).await;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self {
            status,
            headers,
            body: response.json().await.unwrap_or_default(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        self.body
    }

    /// Asserts that it is a problem of this status and code, whose detail holds `cause`.
    #[track_caller]
    pub fn problem(self, status: u16, code: &str, cause: &str) -> Value {
        assert_eq!(
            (self.status, &self.body["status"], &self.body["code"]),
            (status, &json!(status), &json!(code))
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert!(
            self.body["detail"].as_str().unwrap().contains(cause),
            "wanted {cause:?}: {self:?}"
        );
        self.body
    }
}
