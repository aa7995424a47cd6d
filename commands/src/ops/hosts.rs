//! What a bot that does its own sending asks: to have an account, and for that account's messages.

use serde::Serialize;
use taskbell_core::host::{Outgoing, Settlement};
use taskbell_core::route::{Account, Platform};
use taskbell_core::settings::{Declaration, HostedAccount};
use taskbell_core::{AccountId, Registry, Result};

use super::Method::{Delete, Get, Post, Put};
use super::{Body, Operation, OptionalBody, Scope, Spec, Wait};

#[cfg(feature = "openapi")]
pub(super) fn serve(server: &mut impl super::Server) {
    server.serve::<HostAccount>();
    server.serve::<ForgetAccount>();
    server.serve::<ReadOutbox>();
    server.serve::<Settle>();
}

pub struct HostAccount;

impl Operation for HostAccount {
    const SPEC: Spec = Spec {
        name: "host_account",
        about: "Declare an account that the caller sends for\n\n\
            It replaces what was declared, and is refused if the config has that account.",
        route: (Put, "/v1/accounts/{channel}/{accountId}"),
        scopes: &[Scope::Bot],
        answers: &[(200, "The account")],
    };
    type Path = (Platform, AccountId);
    type Input = OptionalBody<Declaration>;
    type Answer = HostedAccount;

    async fn run(
        registry: &Registry,
        (platform, id): Self::Path,
        OptionalBody(declared): Self::Input,
    ) -> Result<HostedAccount> {
        registry
            .outbox()
            .host(Account::new(platform, id), declared)
            .await
    }
}

pub struct ForgetAccount;

impl Operation for ForgetAccount {
    const SPEC: Spec = Spec {
        name: "forget_account",
        about: "Forget a hosted account\n\nIts notices are held until it is declared again.",
        route: (Delete, "/v1/accounts/{channel}/{accountId}"),
        scopes: &[Scope::Bot],
        answers: &[(200, "The account as it was")],
    };
    type Path = (Platform, AccountId);
    type Input = ();
    type Answer = HostedAccount;

    async fn run(registry: &Registry, (platform, id): Self::Path, (): ()) -> Result<HostedAccount> {
        registry
            .outbox()
            .forget_host(Account::new(platform, id))
            .await
    }
}

pub struct ReadOutbox;

impl Operation for ReadOutbox {
    const SPEC: Spec = Spec {
        name: "read_outbox",
        about: "Fetch what a hosted account is to send, optionally waiting for something",
        route: (Get, "/v1/accounts/{channel}/{accountId}/outbox"),
        scopes: &[Scope::Bot],
        answers: &[(200, "The messages, if any")],
    };
    type Path = (Platform, AccountId);
    type Input = Wait;
    type Answer = Outbox;

    async fn run(registry: &Registry, (platform, id): Self::Path, wait: Wait) -> Result<Outbox> {
        let messages = registry
            .outbox()
            .fetch(Account::new(platform, id), wait.patience()?)
            .await?;
        Ok(Outbox { messages })
    }
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Outbox {
    /// They may be sent side by side. One that is not settled in 30 seconds is offered again, as a possible repeat.
    pub messages: Vec<Outgoing>,
}

pub struct Settle;

impl Operation for Settle {
    const SPEC: Spec = Spec {
        name: "settle",
        about: "Say what came of a message from the outbox\n\n\
            The conversation's next message waits for this. A second settle gets a 409.",
        route: (Post, "/v1/outbox/{id}/settle"),
        scopes: &[Scope::Bot],
        answers: &[(200, "It is settled")],
    };
    type Path = String;
    type Input = Body<Settlement>;
    type Answer = Settled;

    async fn run(
        registry: &Registry,
        id: String,
        Body(settlement): Self::Input,
    ) -> Result<Settled> {
        registry.outbox().settle(&id, settlement)?;
        Ok(Settled { id })
    }
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Settled {
    pub id: String,
}
