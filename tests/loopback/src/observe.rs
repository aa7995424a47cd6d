//! Seeing what happened on a server, and waiting for it.

use std::time::Duration;

use crate::link::LinkState;
use crate::world::{World, text_in};
use crate::{Bot, Call, CallKind, Chat, Event, Form, Seen, Server};

/// Long enough for a loaded machine. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const SHOWN_ON_FAILURE: usize = 20;

impl World {
    fn timeline(&self, target: &str) -> impl DoubleEndedIterator<Item = &Seen> + ExactSizeIterator {
        self.timelines
            .get(target)
            .map_or(&[][..], Vec::as_slice)
            .iter()
            .map(|id| &self.messages[id])
    }

    fn all_messages(&self) -> Vec<Seen> {
        let mut all: Vec<Seen> = self.messages.values().cloned().collect();
        all.sort_by_key(|seen| seen.at);
        all
    }

    fn open_links(&self) -> usize {
        self.links
            .states
            .values()
            .filter(|state| !matches!(state, LinkState::Dropped | LinkState::Superseded))
            .count()
    }

    fn summary(&self) -> String {
        let message = |seen: &Seen| format!("  {}: {:?}\n", seen.chat.target(), seen.text);
        let call = |call: &Call| {
            format!(
                "  {} {:?} {:.300}\n",
                call.method,
                call.fault,
                call.body.to_string()
            )
        };
        let messages: String = self
            .all_messages()
            .iter()
            .rev()
            .take(SHOWN_ON_FAILURE)
            .map(message)
            .collect();
        let calls: String = self
            .calls
            .iter()
            .rev()
            .take(SHOWN_ON_FAILURE)
            .map(call)
            .collect();
        format!(
            "{} messages, newest first:\n{messages}{} calls, newest first:\n{calls}links: {:?}",
            self.messages.len(),
            self.calls.len(),
            self.links.states.values()
        )
    }
}

impl Server {
    /// The messages in exactly this conversation, oldest first.
    pub fn messages(&self, chat: &Chat) -> Vec<Seen> {
        self.shared
            .look()
            .timeline(&chat.target())
            .cloned()
            .collect()
    }

    /// The messages in every conversation, oldest first.
    pub fn all_messages(&self) -> Vec<Seen> {
        self.shared.look().all_messages()
    }

    /// How many messages there are in all.
    pub fn message_count(&self) -> usize {
        self.shared.look().messages.len()
    }

    /// Every request so far, refused ones too.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.look().calls.clone()
    }

    /// Every attempt to post an ordinary message in this conversation.
    pub fn sends(&self, chat: &Chat) -> Vec<Call> {
        let is_send =
            |call: &&Call| call.kind == CallKind::Send && call.chat.as_ref() == Some(chat);
        self.shared
            .look()
            .calls
            .iter()
            .filter(is_send)
            .cloned()
            .collect()
    }

    /// The names of the bot's registered commands. Slack has no call to register one.
    pub fn commands(&self, bot: &Bot) -> Vec<String> {
        let world = self.shared.look();
        let names = world.bots[bot.number]
            .commands
            .iter()
            .map(|command| command.get("name").unwrap_or(&command["command"]));
        names.map(|name| text_in(name).to_owned()).collect()
    }

    /// How many sockets, or waiting Telegram polls, are open. A silenced socket counts until a later one opens.
    pub fn open_sockets(&self) -> usize {
        self.shared.look().open_links()
    }

    /// How many sockets, or waiting Telegram polls, have ever been opened.
    pub fn sockets_opened(&self) -> usize {
        self.shared.look().links.opened
    }

    /// How many times a bot has logged in to Discord's gateway anew, rather than resumed.
    pub fn logins(&self) -> u64 {
        self.shared.look().discord.logins
    }

    /// How many of Discord's "thinking" placeholders are showing.
    pub fn thinking(&self) -> usize {
        self.shared.look().discord.thinking()
    }

    /// How long after its delivery the event was acknowledged, if it has been. A Telegram message is acknowledged by
    /// the poll that confirms it.
    pub fn acknowledged(&self, event: &Event) -> Option<Duration> {
        self.shared.look().deliveries[&event.number].acknowledged_after
    }

    /// Waits for [`Server::acknowledged`].
    pub async fn wait_for_acknowledgement(&self, event: &Event) -> Duration {
        self.wait("an acknowledgement", |world| {
            world.deliveries[&event.number].acknowledged_after
        })
        .await
    }

    /// Waits until bot 0 can receive.
    pub async fn wait_until_connected(&self) {
        self.wait_until_bot_connected(&self.bot(0)).await;
    }

    /// Waits until this bot can receive.
    pub async fn wait_until_bot_connected(&self, bot: &Bot) {
        let live = LinkState::Live(bot.number);
        self.wait("a connection", |world| {
            world
                .links
                .states
                .values()
                .any(|state| *state == live)
                .then_some(())
        })
        .await;
    }

    /// Waits until [`Server::open_sockets`] is exactly `count`.
    pub async fn wait_for_open_sockets(&self, count: usize) {
        self.wait(&format!("{count} open sockets"), |world| {
            (world.open_links() == count).then_some(())
        })
        .await;
    }

    /// Waits for the conversation's message at `index`, from 0. This costs the same however many there are.
    pub async fn wait_for_message(&self, chat: &Chat, index: usize) -> Seen {
        let target = chat.target();
        let probe =
            |world: &World| Some(world.messages[world.timelines.get(&target)?.get(index)?].clone());
        self.wait(&format!("message {index} in {target}"), probe)
            .await
    }

    /// Waits until a message in the conversation, as posted or as edited, meets `condition`. Returns the newest that does.
    pub async fn wait_for(&self, chat: &Chat, condition: impl Fn(&Seen) -> bool) -> Seen {
        let target = chat.target();
        let probe = |world: &World| {
            world
                .timeline(&target)
                .rev()
                .find(|seen| condition(seen))
                .cloned()
        };
        self.wait(&format!("a matching message in {target}"), probe)
            .await
    }

    /// Waits until a message in the conversation shows `text`.
    pub async fn wait_for_text(&self, chat: &Chat, text: &str) -> Seen {
        let target = chat.target();
        let probe = |world: &World| {
            world
                .timeline(&target)
                .rev()
                .find(|seen| seen.text.contains(text))
                .cloned()
        };
        self.wait(&format!("{text:?} in {target}"), probe).await
    }

    /// Waits for the modal at `index`, from 0, of those that bots have opened.
    pub async fn wait_for_form(&self, index: usize) -> Form {
        self.wait("a modal", |world| world.forms.get(index).cloned())
            .await
    }

    /// Waits until there are `count` messages in all, for as long as more keep coming.
    pub async fn wait_for_total(&self, count: usize) {
        let (what, mut seen) = (format!("{count} messages in all"), 0);
        while seen < count {
            seen = self
                .wait(&what, |world| {
                    Some(world.messages.len()).filter(|now| *now > seen)
                })
                .await;
        }
    }

    /// Waits until `count` calls, past ones included, meet `condition`, and returns those. Each call is tested once.
    pub async fn wait_for_calls(
        &self,
        count: usize,
        condition: impl Fn(&Call) -> bool,
    ) -> Vec<Call> {
        let (mut found, mut tested) = (Vec::new(), 0);
        let probe = |world: &World| {
            found.extend(
                world.calls[tested..]
                    .iter()
                    .filter(|call| condition(call))
                    .cloned(),
            );
            tested = world.calls.len();
            (found.len() >= count).then(|| std::mem::take(&mut found))
        };
        self.wait(&format!("{count} matching calls"), probe).await
    }

    async fn wait<T>(&self, what: &str, mut probe: impl FnMut(&World) -> Option<T>) -> T {
        let found = tokio::time::timeout(PATIENCE, self.shared.until(|world| probe(world))).await;
        found.unwrap_or_else(|_| {
            panic!(
                "{:?} waited in vain for {what}\n{}",
                self.platform(),
                self.shared.look().summary()
            )
        })
    }
}
