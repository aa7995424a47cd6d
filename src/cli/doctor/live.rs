//! `taskbell doctor --live`: proves an account against its real platform, and takes its messages away again.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use taskbell_adapters::{Adapter, listen_until_refused, noting_refused_form};
use taskbell_core::channel::{
    AccountState, CommandHandler, Health, Inbound, Reply, Request, SendError, Sent,
};
use taskbell_core::message::{Block, Button, LocalFile, Message, Row, Tone};
use taskbell_core::route::Target;
use taskbell_core::{AccountId, MessageId, text};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::Finding;
use crate::runtime::app::App;

const PRESS: &str = "doctor";
const REPORT_IT: &str = "if that does not say what to do, send this report to taskbell's makers";
/// Lets the adapter tell the platform that the last event was handled.
const LINGER: Duration = Duration::from_millis(1500);

/// No finding holds a token, an id, or anything that a person wrote.
pub(super) async fn examine(
    app: &App,
    to: &Target,
    account: Option<&AccountId>,
    wait: Duration,
) -> anyhow::Result<Vec<Finding>> {
    let platform = to.platform();
    let mut known = Vec::from_iter((app.config.accounts.iter()).filter(|it| {
        it.account().platform == platform && account.is_none_or(|id| *id == it.account().id)
    }));
    known.sort_by_key(|it| it.account().id != AccountId::default());
    let config = known.first().with_context(|| {
        format!("there is no such account on {platform}; run `taskbell init`, or check --account")
    })?;
    let mut trial = Trial {
        adapter: config.adapter().map_err(|why| anyhow!(why))?,
        to,
        posted: Vec::new(),
        findings: vec![Finding::ok(
            "taskbell",
            format_args!(
                "{} on {}, with {platform}",
                env!("CARGO_PKG_VERSION"),
                std::env::consts::OS
            ),
        )],
    };
    if trial.send_each_kind().await? {
        let has_daemon = app.registry.residency().has_resident().await;
        let deaf = match (config.receives(), has_daemon.unwrap_or(false)) {
            (false, _) => Some("this account does not receive from its platform"),
            (_, true) => Some("the daemon receives for this account; stop it, and run this again"),
            _ => None,
        };
        match deaf {
            Some(why) => trial.findings.push(Finding::warning(
                "press and reply",
                format_args!("not tried, since {why}"),
            )),
            None => trial.listen(wait).await,
        }
    }
    trial.clean_up().await;
    let id = to.address().map(|address| address.id().to_owned());
    let hide = |said: &str| {
        let said = app.config.settings.redactor.redact(said);
        id.as_ref()
            .map_or(said.clone(), |id| said.replace(id, "[chat]"))
    };
    (trial.findings.iter_mut()).for_each(|it| it.fact = hide(&it.fact));
    Ok(trial.findings)
}

struct Trial<'a> {
    adapter: Arc<dyn Adapter>,
    to: &'a Target,
    posted: Vec<MessageId>,
    findings: Vec<Finding>,
}

fn nonce() -> String {
    format!("doctor-{:x}", fastrand::u64(..))
}

impl Trial<'_> {
    /// Makes a call, and notes how it went. It waits out one rate limit.
    async fn step<T>(
        &mut self,
        subject: &str,
        call: impl AsyncFn() -> Result<T, SendError>,
    ) -> Option<T> {
        let (mut outcome, mut refused_form) = noting_refused_form(call()).await;
        if let Err(SendError::Wait(pause) | SendError::WaitEverywhere(pause)) = outcome {
            sleep(pause.min(Duration::from_secs(30))).await;
            (outcome, refused_form) = noting_refused_form(call()).await;
        }
        self.findings.push(match (&outcome, refused_form) {
            (Ok(_), None) => Finding::ok(subject, "accepted"),
            (Ok(_), Some(why)) => {
                Finding::warning(subject, format_args!("went as plain text, since {why}"))
            }
            (Err(why), _) => Finding::fault(subject, why, REPORT_IT),
        });
        outcome.ok()
    }

    async fn post(
        &mut self,
        subject: &str,
        call: impl AsyncFn() -> Result<Sent, SendError>,
    ) -> Option<MessageId> {
        let id = self.step(subject, call).await?.message_id;
        self.posted.push(id.clone());
        Some(id)
    }

    async fn send(&mut self, subject: &str, message: Message) -> Option<MessageId> {
        let (adapter, to) = (self.adapter.clone(), self.to);
        (self.post(subject, async || adapter.send(to, &message, &nonce()).await)).await
    }

    /// Says whether the chat can be reached at all.
    async fn send_each_kind(&mut self) -> anyhow::Result<bool> {
        let (adapter, to) = (self.adapter.clone(), self.to);
        if self
            .step("token", async || adapter.check().await)
            .await
            .is_none()
        {
            return Ok(false);
        }
        let Some(first) = self.send("message", failure()).await else {
            return Ok(false);
        };
        let steps = sample(Vec::new()).planned("1/2 done");
        (self.step("edit", async || adapter.edit(to, &first, &steps).await)).await;
        let copy = tempfile::NamedTempFile::new().context("cannot make a file to send")?;
        tokio::fs::write(copy.path(), "This is a test of taskbell.\n").await?;
        let file = LocalFile::new("taskbell-test.txt", copy.path());
        let caption = Message::plain("A test file").quietly();
        let upload = async || adapter.send_file(to, &file, &caption, &nonce()).await;
        self.post("file", upload).await;
        Ok(true)
    }

    async fn listen(&mut self, wait: Duration) {
        let (forward, requests) = mpsc::unbounded_channel();
        let (health, changes) = watch::channel(Health::new(AccountState::Connecting));
        let handler = Arc::new(Forward(forward));
        let mut listening = pin!(listen_until_refused(self.adapter.clone(), handler, health));
        let refusal = tokio::select! {
            why = &mut listening => Some(why),
            () = self.converse(requests, changes, wait) => None,
            _ = tokio::signal::ctrl_c() => Some(SendError::Permanent("interrupted".into())),
        };
        match refusal {
            Some(why) => self
                .findings
                .push(Finding::fault("receiving", why, REPORT_IT)),
            None => drop(timeout(LINGER, listening).await),
        }
    }

    async fn converse(
        &mut self,
        mut requests: mpsc::UnboundedReceiver<Request>,
        mut health: watch::Receiver<Health>,
        wait: Duration,
    ) {
        let connecting = health.wait_for(|it| it.state == AccountState::Connected);
        if timeout(wait, connecting).await.map(drop).is_err() {
            let why = health
                .borrow()
                .reason
                .clone()
                .unwrap_or("no connection".into());
            return self
                .findings
                .push(Finding::fault("receiving", why, REPORT_IT));
        }
        let board = sample(vec![Button::new("Press", PRESS)]).quietly();
        if self.send("board", board).await.is_some() {
            eprintln!("In the chat, press the button \"Press\".");
            let is_press = |it: &Request| matches!(it, Request::Button(action) if action == PRESS);
            self.hear("press", &mut requests, wait, is_press).await;
        }
        let ask = match self.adapter.capabilities().hears_replies {
            true => Message::plain("Reply to this message with any word."),
            false => Message::plain("Press Reply, and write any word.")
                .with_buttons([Button::new("Reply", Button::REPLY)]),
        };
        if let Some(asked) = self.send("question", ask).await {
            eprintln!("Now reply to the last message with any word.");
            let is_reply = |it: &Request| matches!(it, Request::Reply { to, .. } if *to == asked);
            self.hear("reply", &mut requests, wait, is_reply).await;
        }
    }

    async fn hear(
        &mut self,
        subject: &str,
        requests: &mut mpsc::UnboundedReceiver<Request>,
        wait: Duration,
        is_it: impl Fn(&Request) -> bool,
    ) {
        let hearing = async {
            while !is_it(&requests.recv().await?) {}
            Some(())
        };
        self.findings.push(match timeout(wait, hearing).await {
            Ok(Some(())) => Finding::ok(subject, "heard"),
            _ => Finding::fault(
                subject,
                format_args!("none came within {}", text::duration(wait)),
                "if you did give it, check that no other program receives for this bot",
            ),
        });
    }

    async fn clean_up(&mut self) {
        let mut refusal = None;
        for id in &self.posted {
            refusal = self.adapter.delete(self.to, id).await.err().or(refusal);
        }
        self.findings.extend(match refusal {
            Some(why) => Some(Finding::warning(
                "cleaning up",
                format_args!("a test message is left, since {why}"),
            )),
            None => (!self.posted.is_empty())
                .then(|| Finding::ok("cleaning up", "the test messages are deleted")),
        });
    }
}

/// A notice with output that is long enough to be folded.
fn failure() -> Message {
    let blocks = [
        Block::Title("taskbell is testing this chat".into()),
        Block::Output(String::from_iter(
            (1..=6).map(|line| format!("line {line}\n")),
        )),
        Block::Note("These messages are deleted in a moment.".into()),
    ];
    Message::new(blocks).in_tone(Tone::Bad)
}

/// A board of two rows, with `buttons` in the second.
fn sample(buttons: Vec<Button>) -> Message {
    let row = |title: &str, tone, buttons| Row {
        name: if tone == Tone::Working {
            "here"
        } else {
            "done"
        }
        .into(),
        key: String::new(),
        tone,
        blocks: vec![Block::Title(title.into()), Block::Note("a test".into())],
        buttons,
    };
    let rows = vec![
        row("✅ A task that is done", Tone::Good, Vec::new()),
        row("⏳ A task that is running", Tone::Working, buttons),
    ];
    Message::new([Block::Title("taskbell is testing this chat".into())]).with_rows(rows)
}

struct Forward(mpsc::UnboundedSender<Request>);

#[async_trait]
impl CommandHandler for Forward {
    async fn handle(&self, inbound: Inbound) -> Reply {
        let _ = self.0.send(inbound.request);
        Reply::Silence
    }
}
