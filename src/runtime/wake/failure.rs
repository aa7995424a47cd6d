/// Why an agent was not woken.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
