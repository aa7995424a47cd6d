use reqwest::{Method, Response};
use serde_json::Value;

use super::{Api, Exchange};

/// An open stream of events.
pub struct Events {
    response: Response,
    unread: String,
}

impl Events {
    pub async fn of(api: &Api, last_event_id: Option<u64>) -> Self {
        let request = last_event_id
            .iter()
            .fold(api.request(Method::GET, "/v1/events"), |request, id| {
                request.header("last-event-id", *id)
            });
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self {
            response,
            unread: String::new(),
        }
    }

    /// `None` once the daemon has ended the stream.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.find("\n\n") {
                let event = String::from_iter(self.unread.drain(..end + 2));
                if let Some((id, data)) = event.split_once("\ndata: ") {
                    Exchange::answer_to_get("/v1/events", "text/event-stream", data)
                        .assert_described();
                    let change: Value = serde_json::from_str(data).unwrap();
                    assert_eq!(id, format!("id: {}", change["seq"]));
                    return Some(change);
                }
            }
            self.unread += &String::from_utf8_lossy(&self.response.chunk().await.unwrap()?);
        }
    }

    /// The kind of the next change, and the text of its task.
    pub async fn said(&mut self) -> String {
        let change = self.next().await.unwrap();
        format!(
            "{} {}",
            change["kind"].as_str().unwrap(),
            change["task"]["task"].as_str().unwrap_or_default()
        )
    }
}
