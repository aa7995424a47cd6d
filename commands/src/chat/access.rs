use std::collections::HashMap;

use async_trait::async_trait;
use taskbell_core::UserId;
use taskbell_core::channel::Inbound;
use taskbell_core::route::Account;

/// What someone may do in a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Permission {
    /// Nothing.
    Denied,
    /// See its tasks.
    Look,
    /// Also start, stop and change them.
    Act,
}

/// Decides who may do what. It is asked for every command and every press of a button.
#[async_trait]
pub trait Access: Send + Sync {
    /// What the sender of this request may do.
    async fn permission(&self, inbound: &Inbound) -> Permission;
}

/// User ids that may act. `*` among them lets everyone else look.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowList(Vec<String>);

impl AllowList {
    /// What this user may do.
    pub fn permission(&self, user: &UserId) -> Permission {
        let lists = |wanted: &str| {
            self.0
                .iter()
                .any(|entry| entry.eq_ignore_ascii_case(wanted))
        };
        match (lists(user.as_str()), lists("*")) {
            (true, _) => Permission::Act,
            (false, true) => Permission::Look,
            (false, false) => Permission::Denied,
        }
    }

    /// Whether it lets nobody in.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T: ToString> FromIterator<T> for AllowList {
    fn from_iter<I: IntoIterator<Item = T>>(ids: I) -> Self {
        Self(
            ids.into_iter()
                .map(|id| id.to_string().trim().to_owned())
                .filter(|id| !id.is_empty())
                .collect(),
        )
    }
}

#[async_trait]
impl Access for AllowList {
    async fn permission(&self, inbound: &Inbound) -> Permission {
        Self::permission(self, &inbound.user)
    }
}

/// A list for each account. An account without one lets nobody in.
#[derive(Clone, Debug, Default)]
pub struct AllowLists(HashMap<Account, AllowList>);

impl FromIterator<(Account, AllowList)> for AllowLists {
    fn from_iter<I: IntoIterator<Item = (Account, AllowList)>>(lists: I) -> Self {
        Self(lists.into_iter().collect())
    }
}

#[async_trait]
impl Access for AllowLists {
    async fn permission(&self, inbound: &Inbound) -> Permission {
        self.0
            .get(&inbound.account)
            .map_or(Permission::Denied, |list| list.permission(&inbound.user))
    }
}
