//! Starting a server, and making things happen on it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;

use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use url::Url;

use crate::link::LinkState;
use crate::world::{Shared, World};
use crate::{
    Act, Bot, Chat, Event, Farewell, Intranet, Platform, Rule, Seen, User, http, telegram,
};

/// One platform on a port of its own. It runs on its own thread, so a test may block, and stops when dropped.
pub struct Server {
    pub(crate) shared: Arc<Shared>,
    platform: Platform,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Starts a server with four bots and no conversation.
    pub fn start(platform: Platform) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("a runtime");
        let listener = {
            let _inside = runtime.enter();
            let socket = tokio::net::TcpSocket::new_v4().expect("a socket");
            socket
                .bind(([127, 0, 0, 1], 0).into())
                .and_then(|()| socket.listen(4096))
                .expect("a loopback port")
        };
        let shared = Arc::new(Shared::new(World::new(
            platform,
            listener.local_addr().expect("an address"),
        )));
        let router = http::router(Arc::clone(&shared));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
            runtime.spawn(axum::serve(listener, router).into_future());
            runtime.block_on(stopped).ok();
        });
        Self {
            shared,
            platform,
            running: Some((stop, thread)),
        }
    }

    /// The platform that it plays.
    pub fn platform(&self) -> Platform {
        self.platform
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.shared.look().address
    }

    /// Puts it behind TLS and a proxy. From now on, the addresses that it hands out have the intranet's names.
    pub fn behind_intranet(&self) -> Intranet {
        self.move_sockets_to(format!("wss://{}", Intranet::SOCKET_HOST));
        self.shared.look().response_origin = format!("https://{}", Intranet::HOST);
        Intranet::around(self.address())
    }

    /// Changes every later event, and the JSON of every answer, on its way to a bot.
    pub fn alter_payloads(&self, alter: impl Fn(&mut Value) + Send + Sync + 'static) {
        self.shared.look().alteration = Some(Arc::new(alter));
    }

    /// The value of `api_url`.
    pub fn api_url(&self) -> Url {
        self.url_under("")
    }

    /// Another value of `api_url`, with a path before it and a slash after.
    pub fn proxied_api_url(&self) -> Url {
        format!("{}/", self.url_under(http::PREFIX))
            .parse()
            .expect("a URL")
    }

    fn url_under(&self, prefix: &str) -> Url {
        let root = if self.platform == Platform::Slack {
            "/api"
        } else {
            ""
        };
        format!("http://{}{prefix}{root}", self.shared.look().address)
            .parse()
            .expect("a URL")
    }

    /// The bot with this number, from 0 to 3. Every bot is in every conversation.
    pub fn bot(&self, number: usize) -> Bot {
        self.shared.look().bots[number].bot.clone()
    }

    /// The person with this number.
    pub fn user(&self, number: u64) -> User {
        User::new(self.platform, number)
    }

    /// Opens the DM with the person who has this number. A chat that was never opened is not found.
    pub fn dm(&self, user: u64) -> Chat {
        self.open(Chat::dm(self.platform, &self.user(user)))
    }

    /// Opens the group or channel with this number.
    pub fn group(&self, number: u64) -> Chat {
        self.open(match self.platform {
            Platform::Telegram => {
                Chat::group(self.platform, format!("-100{}", 1_000_000_000 + number))
            }
            Platform::Discord => Chat::group(self.platform, 800_000_000 + number),
            Platform::Slack => Chat::group(self.platform, format!("C{}", 800_000_000 + number)),
            Platform::Matrix => Chat::group(self.platform, format!("!Room{number}:loopback.test")),
        })
    }

    /// Opens a topic or thread of `group`. Number 0 is Telegram's topic 42 and Slack's `1700000000.000100`.
    pub fn thread(&self, group: &Chat, number: u64) -> Chat {
        self.open(match self.platform {
            Platform::Telegram => group.in_thread(Some((42 + number).to_string())),
            Platform::Discord => Chat::group(self.platform, format!("{}{number:06}", group.id)),
            Platform::Slack => group.in_thread(Some(format!("{}.000100", 1_700_000_000 + number))),
            Platform::Matrix => group.in_thread(Some(format!("$Root{number}"))),
        })
    }

    /// Opens the conversation with this canonical target.
    pub fn chat(&self, target: &str) -> Chat {
        self.open(Chat::parse(self.platform, target))
    }

    fn open(&self, chat: Chat) -> Chat {
        self.shared.look().create(chat)
    }

    /// Does what a person would. The event waits until the bot is connected.
    pub fn act(&self, act: Act) -> Event {
        self.shared.change(|world| {
            let number = world.number();
            let payload = self.platform.dialect().event(world, &act, number);
            world.enqueue(act.bot, payload, number)
        })
    }

    /// Delivers the same event again. Discord refuses to have it acknowledged twice.
    pub fn repeat(&self, event: &Event) -> Event {
        self.shared.change(|world| {
            let number = world.number();
            world.enqueue(event.bot, event.payload.clone(), number)
        })
    }

    /// Sends bot 0 an event of an unknown kind, and one of a known kind that cannot be parsed.
    pub fn send_unknown_events(&self) {
        self.shared.change(|world| {
            for payload in self.platform.dialect().unknown_events() {
                let number = world.number();
                world.enqueue(0, payload, number);
            }
        });
    }

    /// Deletes a message, as a moderator would.
    pub fn delete(&self, message: &Seen) {
        self.shared.change(|world| world.delete(&message.id));
    }

    /// Turns a Telegram group into a supergroup, which it returns, and tells bot 0 by the two service messages.
    pub fn migrate(&self, group: &Chat) -> Chat {
        assert_eq!(
            self.platform,
            Platform::Telegram,
            "only Telegram's groups move"
        );
        self.shared.change(|world| telegram::migrate(world, group))
    }

    /// Gives bot 0 a command that another program registered.
    pub fn add_foreign_command(&self, name: &str) {
        let key = if self.platform == Platform::Telegram {
            "command"
        } else {
            "name"
        };
        self.shared.look().bots[0]
            .commands
            .push(json!({ key: name, "description": "Another program's" }));
    }

    /// Makes the Slack app one that was installed without `chat:write`, `files:write` or `im:write`.
    pub fn withhold_scope(&self, scope: &'static str) {
        self.shared.look().slack.withheld_scopes.push(scope);
    }

    /// Sets how many of its day's logins each Discord bot has left.
    pub fn set_logins_left(&self, left: u64) {
        self.shared.look().discord.set_logins_left(left);
    }

    /// Adds a fault. A call suffers the first one that strikes it.
    pub fn inject(&self, rule: Rule) {
        self.shared.look().rules.push(rule);
    }

    /// Removes every fault.
    pub fn clear_faults(&self) {
        self.shared.look().rules.clear();
    }

    /// Cuts every socket, or waiting Telegram poll, without a goodbye.
    pub fn drop_sockets(&self) {
        self.shared
            .change(|world| world.links.replace(|_| true, LinkState::Dropped));
    }

    /// Ends every socket that is logged in, as Discord or Slack would. Later events wait for a new one.
    pub fn dismiss_sockets(&self, farewell: Farewell) {
        assert!(self.platform.has_sockets());
        let is_live = |state| matches!(state, LinkState::Live(_));
        self.shared
            .change(|world| world.links.replace(is_live, LinkState::Leaving(farewell)));
    }

    /// Tells bots from now on to open their sockets at this origin, like `wss://127.0.0.1:8443`.
    pub fn move_sockets_to(&self, origin: String) {
        self.shared.look().socket_origin = origin;
    }

    /// Leaves every socket, or waiting Telegram poll, open but never answers on it again. New ones work.
    pub fn silence_sockets(&self) {
        self.shared.change(|world| {
            world
                .links
                .replace(|state| state != LinkState::Dropped, LinkState::Silent)
        });
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}
