//! The links over which bots receive: sockets, and waiting polls.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket};
use serde_json::Value;

use crate::Event;
use crate::world::{Shared, World};

/// How a platform ends a socket on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Farewell {
    /// The routine request to open another.
    Reconnect,
    /// Discord forgets the session. On Slack, Socket Mode has been turned off.
    Revoke,
    /// A close frame with this code.
    Close(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkState {
    /// Open, but not logged in.
    Greeting,
    Live(usize),
    /// Neither reads nor writes, since even reading would answer a ping.
    Silent,
    /// About to say this, and then to be abandoned.
    Leaving(Farewell),
    /// Reads only to learn whether the bot has closed it.
    Abandoned,
    Dropped,
    /// A poll that a newer one has ended.
    Superseded,
}

#[derive(Default)]
pub(crate) struct Links {
    pub states: HashMap<u64, LinkState>,
    pub opened: usize,
}

impl Links {
    pub fn replace(&mut self, which: impl Fn(LinkState) -> bool, with: LinkState) {
        self.states
            .values_mut()
            .filter(|state| which(**state))
            .for_each(|state| *state = with);
    }
}

/// An open link, which is forgotten when this is dropped.
pub(crate) struct Link {
    shared: Arc<Shared>,
    number: u64,
}

/// A platform's side of a socket.
pub(crate) trait Protocol: Send {
    fn greet(&mut self, world: &mut World) -> Response;
    fn hear(&mut self, world: &mut World, frame: &Value) -> Response;
    fn wrap(&mut self, world: &mut World, event: &Event) -> Value;
    fn take_leave(&mut self, world: &mut World, farewell: Farewell) -> Response;
    /// The bot has sent a close frame with this code, of its own accord or in answer.
    fn closed(&mut self, _: &mut World, _code: u16) {}
}

pub(crate) enum Response {
    Nothing,
    Say(Value),
    /// Say this, and deliver that bot's events from now on.
    Admit(usize, Value),
    Close(u16),
}

impl Link {
    pub fn open(shared: &Arc<Shared>, state: LinkState) -> Self {
        let number = shared.change(|world| {
            let number = world.number();
            world
                .links
                .replace(|state| state == LinkState::Silent, LinkState::Abandoned);
            world.links.states.insert(number, state);
            world.links.opened += 1;
            number
        });
        Self {
            shared: Arc::clone(shared),
            number,
        }
    }

    pub fn state(&self, world: &World) -> LinkState {
        world.links.states[&self.number]
    }

    pub async fn serve(self, mut socket: WebSocket, mut protocol: impl Protocol) {
        let mut response = self.shared.change(|world| protocol.greet(world));
        while self.respond(&mut socket, response).await.is_some() {
            match self.next(&mut socket, &mut protocol).await {
                Some(next) => response = next,
                None => return,
            }
        }
    }

    async fn respond(&self, socket: &mut WebSocket, response: Response) -> Option<()> {
        let frame = match response {
            Response::Nothing => return Some(()),
            Response::Say(frame) => frame,
            Response::Admit(bot, frame) => {
                self.shared.change(|world| {
                    let state = world
                        .links
                        .states
                        .get_mut(&self.number)
                        .filter(|state| **state == LinkState::Greeting);
                    state.map(|state| *state = LinkState::Live(bot))
                });
                frame
            }
            Response::Close(code) => {
                let close = axum::extract::ws::CloseFrame {
                    code,
                    reason: "".into(),
                };
                self.shared
                    .change(|world| world.links.states.insert(self.number, LinkState::Abandoned));
                return socket.send(Message::Close(Some(close))).await.ok();
            }
        };
        socket.send(Message::text(frame.to_string())).await.ok()
    }

    /// What to say next, or none when the socket is over.
    async fn next(&self, socket: &mut WebSocket, protocol: &mut impl Protocol) -> Option<Response> {
        let state = self.state(&self.shared.look());
        if state == LinkState::Dropped {
            return None;
        }
        if let LinkState::Leaving(farewell) = state {
            return Some(self.shared.change(|world| {
                world.links.states.insert(self.number, LinkState::Abandoned);
                protocol.take_leave(world, farewell)
            }));
        }
        let news = self.shared.until(|world| match self.state(world) {
            now if now != state => Some(None),
            LinkState::Live(bot) => world.bots[bot].queue.pop_front().map(Some),
            _ => None,
        });
        tokio::select! {
            biased;
            event = news => Some(event.map_or(Response::Nothing, |event| {
                self.shared.change(|world| {
                    world.mark_sent(event.number);
                    Response::Say(protocol.wrap(world, &event))
                })
            })),
            frame = socket.recv(), if state != LinkState::Silent => Some(match frame?.ok()? {
                Message::Text(text) if state != LinkState::Abandoned => {
                    self.shared.change(|world| protocol.hear(world, &serde_json::from_str(&text).unwrap_or_default()))
                }
                Message::Close(Some(close)) => {
                    self.shared.change(|world| protocol.closed(world, close.code));
                    Response::Nothing
                }
                _ => Response::Nothing,
            }),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.shared
            .change(|world| world.links.states.remove(&self.number));
    }
}
