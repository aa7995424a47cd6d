//! The names that the first release gave to what the services do. Programs that use them keep working.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::{
    Account, AgentId, AuditFilter, Board, Cancellation, Created, Depth, Event, EventId, Filter,
    Finish, Flow, FlowAction, FlowCancellation, FlowDetail, FlowFilter, FlowStatus, FlowStep,
    Handle, Health, Import, Inbound, Lookup, Maintenance, Mode, NewFlow, NewTask, NotifyPolicy,
    Origin, Overview, Page, Redirect, Report, Result, Scope, Selection, Session, SessionKey,
    Snapshot, Sweep, Task, TaskDetail,
};
use crate::services::handle::Registry;
use crate::store::locks::{ResidentLock, SenderLock};

macro_rules! moved {
    ($($service:ident { $($old:ident => $new:ident($($arg:ident: $type:ty),*) -> $answer:ty;)+ })+) => {
        impl Registry {$($(
            #[doc(hidden)]
            #[deprecated = concat!("use `.", stringify!($service), "().", stringify!($new), "`")]
pub async fn $old(&self, $($arg: $type),*) -> $answer {
                self.$service().$new($($arg),*).await
            }
        )+)+}
    };
}

moved! {
    tasks {
        create => create(new: NewTask) -> Result<Created>;
        record => record(new: NewTask, finish: Finish) -> Result<Task>;
        requester_of => requester_of(new: NewTask) -> Result<Option<SessionKey>>;
        start => start(task: impl Into<Lookup>) -> Result<Task>;
        progress => progress(task: impl Into<Lookup>, summary: impl Into<crate::Text>) -> Result<Task>;
        heartbeat => heartbeat(task: impl Into<Lookup>) -> Result<Task>;
        attach => attach(task: impl Into<Lookup>, handle: Handle) -> Result<Task>;
        finish => finish(task: impl Into<Lookup>, report: Finish) -> Result<Task>;
        set_policy => set_policy(task: impl Into<Lookup>, policy: NotifyPolicy) -> Result<Task>;
        cancel => cancel(task: impl Into<Lookup>) -> Result<Cancellation>;
        get => get(task: impl Into<Lookup>) -> Result<TaskDetail>;
        wait => wait(task: impl Into<Lookup>, patience: Duration) -> Result<TaskDetail>;
        list => list(filter: Filter) -> Result<Page>;
        log_tail => log_tail(task: &Task) -> Option<String>;
    }
    task_flows {
        create_flow => create(new: NewFlow) -> Result<Flow>;
        advance_flow => advance(lookup: &str, action: FlowAction, step: FlowStep) -> Result<Flow>;
        cancel_flow => cancel(lookup: &str) -> Result<FlowCancellation>;
        flow => get(lookup: &str) -> Result<FlowDetail>;
    }
    sessions {
        open_session => open(key: SessionKey, route: Origin) -> Result<()>;
        close_session => close(key: SessionKey) -> Result<()>;
        session => get(key: SessionKey) -> Result<Option<Session>>;
        session_of => key_of(origin: Origin) -> Result<SessionKey>;
        track => track(key: SessionKey, resource: Handle) -> Result<()>;
        scope => scope(session: SessionKey) -> Result<Scope>;
    }
    chats {
        remember => remember(inbound: &Inbound) -> Result<()>;
        is_first_delivery => is_first_delivery(inbound: &Inbound) -> Result<bool>;
        board => board(scope: Scope, offset: usize) -> Result<Board>;
        snapshot => snapshot(scope: Scope) -> Result<Snapshot>;
        visible_tasks => visible_tasks(scope: Scope) -> Result<Vec<Task>>;
    }
    outbox {
        retry => retry(tasks: Selection, redirect: Redirect) -> Result<Vec<Task>>;
        dismiss => dismiss(tasks: Selection) -> Result<Vec<Task>>;
        outbox_depth => depth() -> Result<Depth>;
    }
    inbox {
        read_inbox => read(agent: AgentId, patience: Duration) -> Result<Vec<Event>>;
        acknowledge => acknowledge(event: EventId, reply: Option<String>) -> Result<()>;
    }
    health {
        overview => overview() -> Result<Overview>;
        audit => audit(filter: AuditFilter) -> Result<Report>;
        report_health => report(account: Account, health: Health) -> Result<()>;
    }
    sweeper {
        sweep => sweep(mode: Mode) -> Result<Sweep>;
        sweep_briefly => sweep_briefly() -> Result<Sweep>;
        keep_sweeping => keep_sweeping() -> ();
        maintain => maintain(mode: Mode) -> Result<Maintenance>;
    }
    residency {
        become_resident => become_resident() -> Result<(ResidentLock, SenderLock)>;
        try_become_sender => try_become_sender() -> Result<Option<SenderLock>>;
        has_resident => has_resident() -> Result<bool>;
        start_afresh => start_afresh() -> Result<()>;
        poll_for_changes => poll_for_changes() -> ();
    }
    file {
        prepare => prepare() -> Result<()>;
        truncate_wal => truncate_wal() -> Result<()>;
        verify => verify() -> Result<()>;
        backup => backup(to: &Path) -> Result<()>;
        import_openclaw => import_openclaw(dir: impl Into<PathBuf>) -> Result<Import>;
    }
}

impl Registry {
    #[doc(hidden)]
    #[deprecated = "use `.task_flows().list`"]
    pub async fn flows(&self, status: Option<FlowStatus>) -> Result<Vec<FlowDetail>> {
        Ok(self
            .task_flows()
            .list(FlowFilter {
                status,
                ..FlowFilter::default()
            })
            .await?
            .flows)
    }

    #[doc(hidden)]
    #[deprecated = "use `.chats().scope_of`"]
    pub fn scope_of(&self, inbound: &Inbound) -> Scope {
        self.chats().scope_of(inbound)
    }
}
