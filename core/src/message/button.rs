//! The buttons under a message: ours, and those that a host adds to a result.

use serde::{Deserialize, Serialize};

use crate::base::{Error, QuestionId, Result};
use crate::limits;
use crate::text::{self, Redactor, quoted};

const CHOOSE: &str = "choose ";
const STOP_ALL: &str = "stop-all ";
const AT: &str = " @";
const LABEL: usize = 40;
/// What every platform takes.
const ACTION: usize = 64;
const URL: usize = 512;
/// What adapters and clients put before our actions, to tell them from a host's.
const OUR_MARKS: [&str; 2] = ["tb:", "taskbell:"];

/// A button under a message. It has either an `action` or a `url`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Button {
    /// What it says: at most 40 UTF-16 units.
    pub label: String,
    /// What comes back when it is pressed, unique in its message: at most 60 bytes, or 64 if it is the host's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub action: String,
    /// The page that it opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// It came with a task's result, so a press is the host's to handle and is not passed on to taskbell.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub host: bool,
}

impl Button {
    /// The most bytes in an action of ours, which leaves a client room to mark it.
    pub(crate) const OUR_ACTION: usize = 60;

    /// A button whose `action` is the text that would follow `/tasks` to do the same.
    pub fn new(label: &str, action: impl Into<String>) -> Self {
        Self {
            label: text::head(&text::one_line(label), LABEL),
            action: action.into(),
            ..Self::default()
        }
    }

    /// The action of a button that asks for text. Where a press can open a form, the adapter opens one under the button's
    /// label, and passes on what is typed as a [`Request::Reply`](crate::channel::Request::Reply) to its message.
    pub const REPLY: &str = "reply";

    /// Whether a press with this action answers a question. It counts at most once however often it is passed on, so
    /// an adapter passes it on even if it cannot acknowledge it.
    pub fn is_answer(action: &str) -> bool {
        action.starts_with(CHOOSE)
    }

    /// Whether it confirms something that cannot be undone, so that a platform may show it in red.
    pub fn is_dangerous(&self) -> bool {
        !self.host && self.action.starts_with(STOP_ALL)
    }

    /// The same, for a `place` like `list 5` that a press is to show again. It is left out if it does not fit.
    pub(crate) fn at(mut self, place: &str) -> Self {
        if self.action.len() + AT.len() + place.len() <= Self::OUR_ACTION {
            self.action += &format!("{AT}{place}");
        }
        self
    }

    /// The command in an `action`, and the place that its button stood at, if it names one.
    pub fn split(action: &str) -> (&str, Option<&str>) {
        let is_place = |(_, place): &(&str, &str)| {
            place.split_once(' ').is_some_and(|(view, offset)| {
                ["list", "all", "jobs", "children", "show"].contains(&view)
                    && offset.parse::<usize>().is_ok()
            })
        };
        match action.rsplit_once(AT).filter(is_place) {
            Some((command, place)) => (command, Some(place)),
            None => (action, None),
        }
    }

    /// The action that chooses an option. People count options from 1.
    pub(crate) fn choosing(question: &QuestionId, index: u8) -> String {
        format!("{CHOOSE}{} {}", question.in_button(), index + 1)
    }
}

/// A host's own buttons, for the notice of a task's result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Buttons(pub Vec<Button>);

impl Buttons {
    /// These as the ledger would take them, or `None` if there are none.
    pub(crate) fn admitted(self, redactor: &Redactor) -> Result<Option<Self>> {
        if self.0.len() > limits::BUTTONS {
            return Err(Error::too_large(format!(
                "a result may have {} buttons; leave some out",
                limits::BUTTONS
            )));
        }
        let mut admitted: Vec<Button> = Vec::new();
        for given in self.0 {
            let label =
                redactor.admit("button's label", Some(given.label.clone()), limits::NAME)?;
            let label = label.unwrap_or_default();
            if let Some(fault) = given.fault(&admitted, redactor) {
                return Err(Error::invalid(format!(
                    "the button {} {fault}",
                    quoted(&label)
                )));
            }
            admitted.push(Button {
                url: given.url,
                host: true,
                ..Button::new(&label, given.action)
            });
        }
        Ok((!admitted.is_empty()).then_some(Self(admitted)))
    }
}

impl Button {
    /// What keeps a host's button from standing beside the `earlier` ones.
    fn fault(&self, earlier: &[Self], redactor: &Redactor) -> Option<String> {
        let (action, url) = (self.action.as_str(), self.url.as_deref());
        let is_a_page = |url: &str| {
            let is_web = url.starts_with("https://") || url.starts_with("http://");
            let is_one_word = url.bytes().all(|byte| byte.is_ascii_graphic());
            is_web && is_one_word && url.len() <= URL && url::Url::parse(url).is_ok()
        };
        Some(if text::one_line(&self.label).is_empty() {
            "needs a label".into()
        } else if action.is_empty() == url.is_none() {
            "needs either a url or an action".into()
        } else if url.is_some_and(|url| !is_a_page(url)) {
            format!("needs an http or https address of at most {URL} bytes, percent-encoded")
        } else if action.len() > ACTION || action.contains(char::is_control) {
            format!("needs an action of one line, and at most {ACTION} bytes")
        } else if OUR_MARKS.iter().any(|mark| action.starts_with(mark)) {
            "has an action that starts like taskbell's own; choose another".into()
        } else if url.is_none() && earlier.iter().any(|other| other.action == action) {
            "has the action of another; give each its own".into()
        } else if redactor.holds_configured_secret(url.unwrap_or(action)) {
            "holds one of taskbell's tokens; leave that out".into()
        } else {
            return None;
        })
    }
}
