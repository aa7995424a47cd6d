use async_trait::async_trait;
use taskbell_core::inbox::Answer;

/// Why an agent was not woken.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A way to hand an agent its events, as JSON. `id` is the same whenever the events are.
#[async_trait]
pub trait Call: Send + Sync {
    async fn call(&self, id: &str, events: String) -> Result<Answer, Failure>;
}
