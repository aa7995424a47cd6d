//! A turn as a task, from its prompt to its end.
//!
//! One that a person may be watching is recorded as silent, and is announced only once the rules say so.

use std::hash::{DefaultHasher, Hash, Hasher};

use taskbell_core::message::as_markdown;
use taskbell_core::task::{Filter, StatusFilter};
use taskbell_core::{
    Ending, Error, Finish, NewTask, NotifyPolicy, Outcome, Redactor, Result, RuntimeKind, Status,
    Task, TaskId, Text, limits, phrase,
};

use super::Hook;
use super::event::{End, Prompt, Work};
use super::rules::{self, Ended, FOLLOW_UP, History, TURN, Telling};
use crate::coding::{self, CodingAgent};
use crate::ops::{AnnounceTask, CreateTask, FinishTask, ListTasks, PolicyChange, SetPolicy};
use crate::terminal::flags::{adopting_parent, millis};
use crate::terminal::send::{Note, announced, check_audience};
use crate::terminal::{Change, Terminal};

/// How much of a prompt is kept.
const PROMPT: usize = 4096;
/// How many of a session's newest tasks the rules go by.
const HISTORY: usize = 50;
const WAIT_TOOL: &str = "wait_for_task";
const ASK_TOOL: &str = "ask_user";

fn hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Hook<'_> {
    /// How the run ids of this hook's turns begin. A hook that reports elsewhere has turns of its own.
    fn own_prefix(&self) -> String {
        let flags = &self.args.flags;
        let audience = format!("{:?}", (&flags.to, &flags.account, &flags.session));
        format!("turn-{}-", &hash(audience)[..8])
    }

    /// The same for each hook that hears of the turn, as when both a user's and a project's settings have one.
    fn run_id(&self) -> Option<String> {
        Some(self.own_prefix() + &hash((&self.turn.conversation, self.turn.id.as_ref()?)))
    }

    /// The run id of something `more` that is recorded about the turn.
    fn run_id_of(&self, more: impl Hash) -> Option<String> {
        Some(format!("{}-{}", self.run_id()?, hash(more)))
    }

    fn note(&self, text: Text, status: Ending, is_unfinished: bool) -> Note {
        Note {
            files: Default::default(),
            title: self.turn.title(),
            text: Redactor::default().fit(text, limits::TEXT),
            is_markdown: status == Ending::Succeeded,
            status,
            outcome: is_unfinished.then_some(Outcome::Blocked),
            run_id: self.run_id(),
        }
    }

    /// What `end` says, while the agent's `jobs` still run.
    fn note_of(&self, end: &End, jobs: Vec<Text>) -> Note {
        let (message, work) = match end {
            End::Failed(why) => return self.note(why.clone(), Ending::Failed, false),
            End::Stopped { message, work, .. } => (message.clone(), work),
        };
        let message = message.map_or_else(|| phrase!("stored-agent-no-message").into(), Text::from);
        let is_for_a_job =
            |work: &Work| !jobs.is_empty() && work.tool.as_deref() == Some(WAIT_TOOL);
        let others = work.iter().filter(|work| !is_for_a_job(work));
        let running = Vec::from_iter(jobs.iter().chain(others.map(|work| &work.name)).cloned());
        if running.is_empty() {
            return self.note(message, Ending::Succeeded, false);
        }
        let things = Text::join(running, "; ");
        let caveat = as_markdown(&phrase!("stored-agent-work-running", things = things).into());
        self.note(
            Text::join([caveat, message], "\n\n"),
            Ending::Succeeded,
            true,
        )
    }

    fn new_task(&self, kind: &str, text: impl Into<String>) -> NewTask {
        let mut new = self.args.flags.clone().new_task(RuntimeKind::Cli, text);
        if new.source_id.is_none() {
            new.label = new.label.or_else(|| self.turn.title().map(Text::from));
        }
        (new.task_id, new.run_id) = (Some(TaskId::random()), self.run_id());
        (new.task_kind, new.child_session_key) = (Some(kind.into()), self.turn.session());
        new
    }

    /// Whether it is for the rules to say if the chat hears of `turn`.
    fn decides_on(&self, turn: &Task) -> bool {
        self.args.flags.notify.is_none() && turn.notify_policy == NotifyPolicy::Silent
    }
}

impl Terminal<'_> {
    pub(super) async fn begin_turn(&mut self, hook: &Hook<'_>, prompt: Prompt) -> Result<()> {
        if hook.run_id().is_none() || hook.turn.session().is_none() {
            return Ok(());
        }
        self.interrupt_all_but(hook, hook.run_id()).await?;
        let mut new = match prompt.text {
            // That holds what the work printed.
            Some(text) if coding::is_wake(&text) => hook.new_task(FOLLOW_UP, FOLLOW_UP),
            Some(text) => hook.new_task(TURN, Redactor::default().fit(text, PROMPT)),
            None => hook.new_task(TURN, TURN),
        };
        if !prompt.is_unattended {
            new.notify_policy.get_or_insert(NotifyPolicy::Silent);
        }
        let is_watched = hook.desk.pid_of(hook.turn.agent).is_some();
        new.lease_ms = millis(is_watched.then(|| hook.desk.lease()));
        let id = new.task_id.clone();
        let task = self.create_turn(new).await?;
        // A prompt that is typed during a turn is part of that turn.
        if is_watched && Some(&task.task_id) == id.as_ref() {
            hook.watch_turn(task.task_id);
        }
        Ok(())
    }

    async fn create_turn(&mut self, mut new: NewTask) -> Result<Task> {
        new.host.clone_from(&self.host);
        let ledger = self.ledger;
        let creating = adopting_parent(&mut new, |new| {
            ledger.call::<CreateTask>((), announced(new))
        });
        let task = creating.await?.task;
        self.change.get_or_insert(Change::Written);
        Ok(task)
    }

    pub(super) async fn end_turn(&mut self, hook: &Hook<'_>, end: End) -> Result<()> {
        let Some(turn) = self.task_of(hook).await? else {
            let note = hook.note_of(&end, Vec::new());
            return self.announce(note, hook.args.flags.clone()).await.map(drop);
        };
        let is_on_record = match &end {
            End::Stopped { is_again, .. } => turn.status() == Status::Succeeded && !is_again,
            End::Failed(_) => turn.status() == Status::Failed,
        };
        if turn.is_active() {
            return self.finish_turn(hook, &turn, &end).await;
        } else if is_on_record {
            return Ok(());
        }
        // It went on after what was taken for its end.
        let mut again = hook.new_task(turn.task_kind.as_deref().unwrap_or(TURN), turn.task);
        (again.run_id, again.created_at) = (hook.run_id_of(&end), Some(turn.created_at));
        again.notify_policy = Some(turn.notify_policy);
        match self.create_turn(again).await? {
            again if again.is_active() => self.finish_turn(hook, &again, &end).await,
            _ => Ok(()),
        }
    }

    async fn finish_turn(&mut self, hook: &Hook<'_>, turn: &Task, end: &End) -> Result<()> {
        let session = &match turn.task_kind.as_deref() {
            // Nothing from before its own prompt bears on it.
            Some(TURN) => self.active_in_session(hook).await?,
            _ => self.session_of(hook).await?,
        };
        let history = History { turn, session };
        let note = hook.note_of(end, history.running_jobs().map(Task::title).collect());
        let calls = |tool| match end {
            End::Stopped { work, .. } => work.iter().any(|it| it.tool.as_deref() == Some(tool)),
            End::Failed(_) => false,
        };
        let ended = Ended {
            at: self.ledger.now(),
            has_failed: note.status == Ending::Failed,
            leaves_work: note.outcome.is_some(),
            waits: calls(WAIT_TOOL),
            asks: calls(ASK_TOOL),
        };
        let telling =
            (hook.decides_on(turn)).then(|| history.telling(ended, hook.args.min_duration));
        let audience = check_audience(turn);
        if telling == Some(Telling::Now) && audience.is_ok() {
            let policy = PolicyChange {
                policy: NotifyPolicy::DoneOnly,
            };
            match self
                .ledger
                .call::<SetPolicy>(turn.task_id.as_str(), policy)
                .await
            {
                // Another hook has just ended it.
                Ok(_) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.finish_task(&turn.task_id, note.finish()).await?;
        match telling {
            Some(Telling::WhenStuck) => hook.watch_for_return(&turn.task_id, None),
            // Claude Code sees the keyboard, and runs a hook for that.
            Some(Telling::WhenIdle) if hook.turn.agent == CodingAgent::Codex => {
                hook.watch_for_return(&turn.task_id, Some(hook.args.idle));
            }
            _ => {}
        }
        audience.or_else(|fault| match hook.args.flags.notify {
            Some(NotifyPolicy::Silent) => Ok(()),
            _ => Err(fault),
        })
    }

    async fn finish_task(&mut self, id: &TaskId, report: Finish) -> Result<()> {
        let task = self.ledger.call::<FinishTask>(id.as_str(), report).await?;
        self.note_end(task);
        Ok(())
    }

    /// Sending takes a sweep, which a silent turn need not wait for.
    fn note_end(&mut self, task: Task) {
        match task.notify_policy {
            NotifyPolicy::Silent => drop(self.change.get_or_insert(Change::Written)),
            _ => self.change = Some(Change::NoticeDue(Some(task.task_id))),
        }
    }

    /// Ends the session's turns that still run. No hook is run for one that its user has stopped.
    pub(super) async fn interrupt_turns(&mut self, hook: &Hook<'_>) -> Result<()> {
        self.interrupt_all_but(hook, None).await
    }

    async fn interrupt_all_but(&mut self, hook: &Hook<'_>, spared: Option<String>) -> Result<()> {
        for task in self.in_session(hook, Some(Status::Running)).await? {
            if rules::is_turn(&task) && task.run_id != spared {
                self.interrupt(&task.task_id).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn interrupt(&mut self, turn: &TaskId) -> Result<()> {
        let report = Finish::with_error(Ending::Cancelled, phrase!("stored-agent-interrupted"));
        self.finish_task(turn, report).await
    }

    /// Announces the last turn, if it only waited to see whether its user was there.
    pub(super) async fn announce_if_unseen(&mut self, hook: &Hook<'_>) -> Result<()> {
        let session = &self.session_of(hook).await?;
        let Some(turn) = session.iter().find(|task| rules::is_turn(task)) else {
            return Ok(());
        };
        let telling = |ended| History { turn, session }.telling(ended, hook.args.min_duration);
        match Ended::of(turn).map(telling) {
            Some(Telling::WhenIdle) => self.announce_turn(hook, turn).await,
            _ => Ok(()),
        }
    }

    /// Announces the turn with this `id`, unless another has come or a job has been heard of since.
    pub(super) async fn announce_if_last(&mut self, hook: &Hook<'_>, id: &TaskId) -> Result<()> {
        let session = &self.session_of(hook).await?;
        let found = session.iter().find(|task| task.task_id == *id);
        match found.map(|turn| History { turn, session }) {
            Some(it) if it.is_latest() && !it.is_overtaken() => {
                self.announce_turn(hook, it.turn).await
            }
            _ => Ok(()),
        }
    }

    async fn announce_turn(&mut self, hook: &Hook<'_>, turn: &Task) -> Result<()> {
        if hook.decides_on(turn) {
            check_audience(turn)?;
            let id = turn.task_id.as_str();
            self.note_end(self.ledger.call::<AnnounceTask>(id, ()).await?);
        }
        Ok(())
    }

    /// Says that the agent waits at its terminal, unless the chat has the question itself.
    pub(super) async fn tell_of_wait(
        &mut self,
        hook: &Hook<'_>,
        text: Text,
        mark: u64,
    ) -> Result<()> {
        let turn = self.running_turn(hook).await?;
        if turn.is_some_and(|turn| turn.waiting_on().is_some()) {
            return Ok(());
        }
        let run_id = hook.run_id_of((&text, mark));
        let note = Note {
            run_id,
            ..hook.note(text, Ending::Succeeded, true)
        };
        self.announce(note, hook.args.flags.clone()).await.map(drop)
    }

    pub(super) async fn task_of(&self, hook: &Hook<'_>) -> Result<Option<Task>> {
        let Some(run_id) = hook.run_id() else {
            return Ok(None);
        };
        match self.ledger.get(&run_id).await {
            Ok(found) => Ok(Some(found.task)),
            Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn session_of(&self, hook: &Hook<'_>) -> Result<Vec<Task>> {
        self.in_session(hook, None).await
    }

    async fn active_in_session(&self, hook: &Hook<'_>) -> Result<Vec<Task>> {
        let mut tasks = self.in_session(hook, Some(Status::Queued)).await?;
        tasks.extend(self.in_session(hook, Some(Status::Running)).await?);
        Ok(tasks)
    }

    /// The session's jobs and this hook's turns, newest first.
    async fn in_session(&self, hook: &Hook<'_>, status: Option<Status>) -> Result<Vec<Task>> {
        let Some(session) = hook.turn.session() else {
            return Ok(Vec::new());
        };
        let filter = Filter {
            session_key: Some(session),
            status: status.map(StatusFilter::Is),
            limit: Some(HISTORY),
            ..Filter::default()
        };
        let (mut tasks, own) = (
            self.ledger.call::<ListTasks>((), filter).await?.tasks,
            hook.own_prefix(),
        );
        tasks.retain(|it| {
            !rules::is_turn(it) || it.run_id.as_ref().is_some_and(|id| id.starts_with(&own))
        });
        Ok(tasks)
    }
}
