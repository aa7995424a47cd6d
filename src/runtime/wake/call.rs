use async_trait::async_trait;
use taskbell_core::inbox::Answer;

/// Why an agent was not woken.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A way to hand an agent its news, as JSON. `id` is the same whenever the news is.
#[async_trait]
pub trait Call: Send + Sync {
    async fn call(&self, id: &str, news: String) -> Result<Answer, Failure>;
}
