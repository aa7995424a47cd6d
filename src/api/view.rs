//! A session's board and status for a program that may post them in its chat, so the account's `detail` applies.

use serde::{Deserialize, Serialize};
#[cfg(feature = "http")]
use taskbell_core::chat::Board;
use taskbell_core::chat::Snapshot;
use taskbell_core::route::SessionKey;
use taskbell_core::view::Style;
use taskbell_core::{AccountSettings, Detail, Registry, Result, Task};

/// Data, and the same in words.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
pub struct Worded<T> {
    /// Plain text, which fits in one message on any platform.
    pub text: String,
    #[serde(flatten)]
    pub data: T,
}

#[cfg(feature = "http")]
pub async fn board(registry: &Registry, key: SessionKey, offset: usize) -> Result<Worded<Board>> {
    let style = style_of(registry, &key).await?;
    let mut board = registry
        .chats()
        .board(registry.sessions().scope(key).await?, offset)
        .await?;
    if !style.is_detailed() {
        board.tasks.iter_mut().for_each(Task::withhold_output);
        for flow in &mut board.flows {
            (flow.blocked_summary, flow.state_json, flow.wait_json) = (None, None, None);
        }
    }
    Ok(Worded {
        text: board.message(&style).to_string(),
        data: board,
    })
}

pub async fn status(registry: &Registry, key: SessionKey) -> Result<Worded<Snapshot>> {
    let style = style_of(registry, &key).await?;
    let mut snapshot = registry
        .chats()
        .snapshot(registry.sessions().scope(key).await?)
        .await?;
    if !style.is_detailed() {
        snapshot.focus.iter_mut().for_each(Task::withhold_output);
    }
    Ok(Worded {
        text: snapshot.message(&style).to_string(),
        data: snapshot,
    })
}

/// The stored route, or else the key, narrows down the session's account. If several remain, the strictest counts.
async fn style_of(registry: &Registry, key: &SessionKey) -> Result<Style> {
    let route = registry
        .sessions()
        .get(key.clone())
        .await?
        .and_then(|session| session.route)
        .unwrap_or_default();
    let accounts = &registry.settings().accounts;
    let named_in_key = || {
        let mut platforms = accounts
            .iter()
            .map(|settings| settings.account.platform.as_str());
        platforms.find(|platform| key.as_str().split(':').nth(2) == Some(platform))
    };
    let platform = route.channel.as_deref().or_else(named_in_key);
    let may_be_its_own = |settings: &&AccountSettings| {
        platform.is_none_or(|platform| platform == settings.account.platform.as_str())
            && route
                .account_id
                .as_ref()
                .is_none_or(|id| *id == settings.account.id)
    };
    let strict = accounts
        .iter()
        .filter(may_be_its_own)
        .find(|settings| settings.detail != Detail::Full);
    let now = registry.now();
    Ok(strict.map_or_else(
        || Style::unrestricted(now),
        |settings| Style::new(settings.clone(), now),
    ))
}
