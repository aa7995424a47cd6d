use async_trait::async_trait;
use taskbell_core::route::{Account, SessionKey, Target};
use taskbell_core::{MessageId, Result, TaskId, UserId};

/// Work that someone asked for in chat. Its text is only ever a name to look up, or a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    /// `/tasks run <job>`. The name is empty if none was given.
    Job(String),
    /// `/tasks ask <agent> <prompt>`. Either is empty if it was not given.
    Ask {
        /// The agent's name.
        agent: String,
        /// What to ask it.
        prompt: String,
    },
    /// `/tasks continue <task> <prompt>`, or a reply to an agent's result.
    Continue {
        /// The earlier prompt, which the conversation can see.
        task: TaskId,
        /// What to ask next in its session.
        prompt: String,
    },
}

/// A request to start work, from someone who may act.
#[derive(Clone, Debug)]
pub struct Launch {
    /// What to start.
    pub work: Work,
    /// Who asked.
    pub user: UserId,
    /// The account that they asked through.
    pub account: Account,
    /// Where they asked, and where the task reports.
    pub conversation: Target,
    /// The message that asked, if there is one that the result can be a reply to.
    pub message_id: Option<MessageId>,
    /// That conversation's session, which the task belongs to.
    pub session: SessionKey,
}

/// Starts work from chat.
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Starts the work as a task that reports directly and has a live card. A refusal's text is shown in the chat,
    /// so it should say what can be started instead.
    async fn launch(&self, launch: Launch) -> Result<TaskId>;
}
