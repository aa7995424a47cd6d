//! A message whose markup a platform refuses goes again as plain text.

use taskbell_core::channel::SendError;

/// How a message is rendered.
#[derive(Clone, Copy)]
pub(crate) enum Markup {
    /// With the platform's own styles.
    Native,
    /// As its text and buttons alone. It still mentions nobody.
    Plain,
}

/// Why a call failed.
pub(crate) enum Refusal {
    /// The platform could not make sense of a message, and posted nothing.
    Markup(String),
    Other(SendError),
}

impl From<SendError> for Refusal {
    fn from(error: SendError) -> Self {
        Self::Other(error)
    }
}

impl From<Refusal> for SendError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Markup(why) => Self::Permanent(why),
            Refusal::Other(error) => error,
        }
    }
}

/// Makes the `call` that shows a message, with the body that `render` gives. Every send, edit and reply goes through here.
pub(crate) async fn or_plain<B, T, F>(
    render: impl Fn(Markup) -> B,
    call: impl Fn(B) -> F,
) -> Result<T, SendError>
where
    B: PartialEq,
    F: Future<Output = Result<T, Refusal>>,
{
    match call(render(Markup::Native)).await {
        Err(Refusal::Markup(why)) if render(Markup::Plain) != render(Markup::Native) => {
            tracing::warn!("sending a message as plain text, since {why}");
            Ok(call(render(Markup::Plain)).await?)
        }
        answer => Ok(answer?),
    }
}
