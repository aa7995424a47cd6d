//! Where a message waits while its host fetches, sends and settles it.
//!
//! This is one attempt, as a request to a platform is, and so it is in memory. The ledger has the notice as under way.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::{NO_ID, Outgoing, OutgoingKind, Settlement};
use crate::base::{Error, EventId, MessageId, Result};
use crate::channel::{Capabilities, Channel, SendError, Sent};
use crate::message::{LocalFile, Message, to_markdown};
use crate::route::{Account, Origin, Target};
use crate::settings::AccountSettings;
use crate::text::quoted;

/// The wait for a host to fetch a message, and then to settle it, must together stay within the sender's own limit.
const LONGEST_DEADLINE: Duration = Duration::from_secs(55);
/// How many closed offers an account remembers, to tell a late or second settle from an unknown id.
const REMEMBERED: usize = 1000;
/// Left in a caption for the host to add a mention.
const MENTION: usize = 64;

const AWAY: &str = "its host is not fetching its messages; start the bot";

type Outcome = Result<Sent, SendError>;

/// The messages that are on their way to hosts, by account.
#[derive(Clone, Default)]
pub struct Hosts(Arc<Mutex<HashMap<Account, watch::Sender<Queue>>>>);

struct Queue {
    open: Vec<Offer>,
    closed: VecDeque<(String, Closed)>,
    /// How many requests wait for a message, and when the last one ended.
    readers: usize,
    seen_at: Instant,
    /// Whether the host has yet to come, or to come back since a message gave up on it.
    is_missed: bool,
}

struct Offer {
    message: Outgoing,
    file: Option<LocalFile>,
    fetched_at: Option<Instant>,
    answer: oneshot::Sender<Outcome>,
}

enum Closed {
    Settled,
    Overdue,
    /// It was overdue, and then turned out to have been posted.
    Posted(Sent),
}

impl Queue {
    fn new() -> Self {
        Self {
            open: Vec::new(),
            closed: VecDeque::new(),
            readers: 0,
            seen_at: Instant::now(),
            is_missed: true,
        }
    }

    fn place_of(&self, id: &str) -> Option<usize> {
        self.open.iter().position(|offer| offer.message.id == id)
    }

    fn add(&mut self, offer: Offer) {
        let id = &offer.message.id;
        self.open.retain(|other| !other.answer.is_closed());
        match self.closed.iter_mut().rfind(|(other, _)| other == id) {
            Some((_, closed @ Closed::Posted(_))) => {
                if let Closed::Posted(sent) = std::mem::replace(closed, Closed::Settled) {
                    let _ = offer.answer.send(Ok(sent));
                }
            }
            _ => self.open.push(offer),
        }
    }

    fn close(&mut self, place: usize, outcome: Outcome, closed: Closed) {
        let offer = self.open.remove(place);
        let _ = offer.answer.send(outcome);
        if self.closed.len() == REMEMBERED {
            self.closed.pop_front();
        }
        self.closed.push_back((offer.message.id, closed));
    }

    /// Gives up on the offer if the host has had its time. Otherwise says until when it has.
    fn expire(&mut self, id: &str, deadline: Duration) -> Option<Instant> {
        let (place, now) = (self.place_of(id)?, Instant::now());
        let fetched_at = self.open[place].fetched_at;
        let seen_at = if self.readers > 0 { now } else { self.seen_at };
        let due = fetched_at.unwrap_or(seen_at) + deadline;
        if due > now {
            return Some(due);
        }
        self.is_missed = true;
        let error = match fetched_at {
            Some(_) => SendError::Uncertain("its host fetched it, and did not settle it".into()),
            None => SendError::Transient(AWAY.into()),
        };
        self.close(place, Err(error), Closed::Overdue);
        None
    }

    fn fetch(&mut self) -> Vec<Outgoing> {
        let waiting = self.open.iter_mut().filter(|offer| offer.is_waiting());
        let fetch = |offer: &mut Offer| {
            offer.fetched_at = Some(Instant::now());
            offer.message.clone()
        };
        waiting.map(fetch).collect()
    }

    /// `None` if it knows no such id. That a message was posted counts however late it comes, since it saves a repeat.
    fn settle(&mut self, id: &str, outcome: &Outcome) -> Option<Result<()>> {
        let is_about_it = |place: &usize| self.open[*place].fetched_at.is_some() || outcome.is_ok();
        if let Some(place) = self.place_of(id).filter(is_about_it) {
            self.close(place, outcome.clone(), Closed::Settled);
            return Some(Ok(()));
        }
        let (_, closed) = self.closed.iter_mut().rfind(|(other, _)| other == id)?;
        let why = match (&closed, outcome) {
            (Closed::Overdue, Ok(sent)) => {
                *closed = Closed::Posted(sent.clone());
                return Some(Ok(()));
            }
            (Closed::Overdue, Err(_)) => "was not settled in time, and will be offered again",
            _ => "has been settled already; nothing was changed",
        };
        Some(Err(Error::refused(format!("message {id} {why}"))))
    }
}

impl Offer {
    fn is_waiting(&self) -> bool {
        self.fetched_at.is_none() && !self.answer.is_closed()
    }
}

/// A request that waits for messages.
struct Reader(watch::Sender<Queue>);

impl Reader {
    fn of(queue: watch::Sender<Queue>) -> Self {
        quietly(&queue, |queue| queue.readers += 1);
        Self(queue)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        quietly(&self.0, |queue| {
            (queue.readers, queue.seen_at) = (queue.readers - 1, Instant::now());
        });
    }
}

/// Makes a change that no reader waits for.
fn quietly<T: Default>(queue: &watch::Sender<Queue>, change: impl FnOnce(&mut Queue) -> T) -> T {
    let mut result = T::default();
    queue.send_if_modified(|queue| {
        result = change(queue);
        false
    });
    result
}

impl Hosts {
    fn of(&self, account: &Account) -> watch::Sender<Queue> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let queue = queues.entry(account.clone());
        queue
            .or_insert_with(|| watch::Sender::new(Queue::new()))
            .clone()
    }

    /// What `find` makes of the first queue that knows `id`, among those of the accounts that are `within_reach`.
    fn with_offer<T>(
        &self,
        id: &str,
        within_reach: impl Fn(&Account) -> bool,
        find: impl Fn(&mut Queue) -> Option<T>,
    ) -> Result<T> {
        let queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut own = queues.iter().filter(|(account, _)| within_reach(account));
        own.find_map(|(_, queue)| quietly(queue, &find))
            .ok_or_else(|| {
                Error::not_found(format!(
                    "no message {} is under way; if it is still owed, it will be offered again",
                    quoted(id)
                ))
            })
    }

    /// The channel of a hosted account. Its host has `deadline` to fetch a message, and as long again to settle it.
    pub fn channel(&self, settings: AccountSettings, deadline: Duration) -> HostChannel {
        HostChannel {
            queue: self.of(&settings.account),
            settings,
            deadline: deadline.min(LONGEST_DEADLINE),
            route: None,
        }
    }

    /// Notes that the host is here. Says whether it has been missed.
    pub(crate) fn welcome(&self, account: &Account) -> bool {
        quietly(&self.of(account), |queue| {
            queue.seen_at = Instant::now();
            std::mem::take(&mut queue.is_missed)
        })
    }

    /// The messages that nobody has fetched, waiting up to `patience` for one. No two are posts in one conversation.
    pub async fn fetch(&self, account: &Account, patience: Duration) -> Vec<Outgoing> {
        let reader = Reader::of(self.of(account));
        let mut changes = reader.0.subscribe();
        let arriving = async {
            loop {
                let messages = quietly(&reader.0, Queue::fetch);
                if !messages.is_empty() || changes.changed().await.is_err() {
                    return messages;
                }
            }
        };
        timeout(patience, arriving).await.unwrap_or_default()
    }

    /// Gives the host's answer to whoever waits for it.
    pub fn settle(
        &self,
        id: &str,
        settlement: Settlement,
        within_reach: impl Fn(&Account) -> bool,
    ) -> Result<()> {
        let outcome = settlement.outcome()?;
        self.with_offer(id, within_reach, |queue| queue.settle(id, &outcome))?
    }

    /// The file of a message that is under way.
    pub fn file(&self, id: &str, within_reach: impl Fn(&Account) -> bool) -> Result<LocalFile> {
        self.with_offer(id, within_reach, |queue| {
            queue.open[queue.place_of(id)?].file.clone()
        })
    }

    /// Takes back what no host has fetched, from one account or from all, so that it is not taken for a possible repeat.
    pub(crate) fn withdraw(&self, only: Option<&Account>) {
        let queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (_, queue) in queues
            .iter()
            .filter(|(it, _)| only.is_none_or(|only| only == *it))
        {
            quietly(queue, |queue| {
                queue.open.retain(|offer| !offer.is_waiting())
            });
        }
    }
}

/// Sends by offering each message to the account's host.
pub struct HostChannel {
    queue: watch::Sender<Queue>,
    settings: AccountSettings,
    deadline: Duration,
    route: Option<Origin>,
}

impl HostChannel {
    /// The same, naming the chat as this route does.
    pub(crate) fn by(self, route: Option<Origin>) -> Self {
        Self { route, ..self }
    }

    /// Each form of a message has an id of its own, so that the refusal of one is never taken for that of the next.
    fn post(&self, to: &Target, message: &Message, nonce: &str, has_file: bool) -> Outgoing {
        let is_a_reply = message.addressee().reply_to.is_some();
        let form = [is_a_reply, message.has_host_buttons(), has_file].map(u8::from);
        let id = format!("{nonce}-{}", form[0] + 2 * form[1] + 4 * form[2]);
        Outgoing::new(id, to, self.route.as_ref(), message)
    }

    async fn offer(&self, message: Outgoing, file: Option<LocalFile>) -> Outcome {
        let (id, (answer, mut answered)) = (message.id.clone(), oneshot::channel());
        self.queue.send_modify(|queue| {
            queue.add(Offer {
                message,
                file,
                fetched_at: None,
                answer,
            });
        });
        let outcome = loop {
            match quietly(&self.queue, |queue| queue.expire(&id, self.deadline)) {
                Some(due) => match timeout_at(due, &mut answered).await {
                    Ok(outcome) => break outcome,
                    Err(_) => continue,
                },
                None => break answered.await,
            }
        };
        outcome.unwrap_or_else(|_| {
            Err(SendError::Transient(
                "its host had not fetched it yet".into(),
            ))
        })
    }
}

#[async_trait]
impl Channel for HostChannel {
    fn account(&self) -> &Account {
        &self.settings.account
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Outcome {
        self.offer(self.post(to, message, nonce, false), None).await
    }

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        if id.as_str() == NO_ID {
            return Err(SendError::Permanent(
                "its host gave no messageId for it".into(),
            ));
        }
        let edit = Outgoing {
            kind: OutgoingKind::Edit,
            message_id: Some(id.clone()),
            reply_to_id: None,
            mention: None,
            ..Outgoing::new(
                EventId::random().to_string(),
                at,
                self.route.as_ref(),
                message,
            )
        };
        self.offer(edit, None).await.map(drop)
    }

    async fn send_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
        nonce: &str,
    ) -> Outcome {
        if !self.settings.capabilities.files {
            return Err(SendError::Permanent("this chat takes no files".into()));
        }
        let post = self.post(to, caption, nonce, true).with_file(file);
        self.offer(post, Some(file.clone())).await
    }

    fn fits_caption(&self, message: &Message) -> bool {
        let room = self.settings.hosted.as_ref().and_then(|it| it.max_caption);
        let length = message.laid_out(to_markdown::block).encode_utf16().count();
        room.is_some_and(|room| length + MENTION <= room)
    }

    fn capabilities(&self) -> Capabilities {
        self.settings.capabilities
    }
}
