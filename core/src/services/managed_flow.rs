//! What a controller does with a flow.

use super::handle::FlowService;
use super::{cancel, ending, routing};
use crate::model::{
    Flow, FlowAction, FlowCancellation, FlowDetail, FlowFilter, FlowId, FlowPage, FlowStep,
    NewFlow, Result, SyncMode, Token,
};
use crate::rules::flow_steps;
use crate::store::{flows, task_search};

impl FlowService<'_> {
    /// Creates a managed flow, running at revision 0.
    pub async fn create(self, new: NewFlow) -> Result<Flow> {
        let settings = self.0.settings();
        let NewFlow {
            goal,
            owner_key,
            requester_origin,
            controller_id,
            current_step,
            state_json,
        } = new.admitted(&settings.redactor)?;
        let origin = settings.admit_origin(requester_origin.unwrap_or_default())?;
        self.0
            .store()
            .write(move |db| {
                let of_token = db.token.and_then(Token::audience);
                let audience = routing::audience(db, owner_key.clone(), origin.clone(), of_token)?;
                routing::check_named_account(
                    db,
                    Some(&origin),
                    owner_key.as_ref(),
                    &audience.route,
                )?;
                db.token
                    .map(|token| {
                        token.check_audience(
                            Some(&audience.route),
                            [audience.requester.as_ref(), None],
                            db.settings,
                        )
                    })
                    .transpose()?;
                let flow = Flow {
                    made_by: db.maker(),
                    controller_id,
                    current_step,
                    state_json,
                    ..flow_steps::new(SyncMode::Managed, goal, audience, db.now)
                };
                flows::insert(db, &flow).map(|()| flow)
            })
            .await
    }

    /// Advances a managed flow, unless it has changed since the expected revision.
    pub async fn advance(self, lookup: &str, action: FlowAction, step: FlowStep) -> Result<Flow> {
        let (lookup, step) = (
            lookup.to_owned(),
            step.admitted(&self.0.settings().redactor)?,
        );
        self.0
            .store()
            .write(move |db| {
                let flow = flows::find(db, &lookup)?;
                flow_steps::check_step(&flow, &step)?;
                let blocker = step
                    .blocked_task_id
                    .as_deref()
                    .map(|task| task_search::find(db, &task.into()))
                    .transpose()?;
                let flow = flow_steps::advance(flow, action, step, blocker, db.now)?;
                flows::save(db, &flow).map(|()| flow)
            })
            .await
    }

    /// Cancels the flow's active tasks and refuses it new ones, for good.
    pub async fn cancel(self, lookup: &str) -> Result<FlowCancellation> {
        let lookup = lookup.to_owned();
        let commit = self.0.store().write(move |db| {
            let flow = flow_steps::ask_to_cancel(flows::find(db, &lookup)?, db.now)?;
            flows::save(db, &flow)?;
            let cancelled = ending::cancel_flow(db, &flow.flow_id)?;
            ending::conclude_cancels(db, Some(&flow.flow_id))?;
            Ok((flow.flow_id, cancelled))
        });
        let (id, cancelled) = commit.await?;
        let stops = cancel::stop_all(self.0, cancelled).await?;
        let flow = self.get(id.as_str()).await?;
        Ok(FlowCancellation { flow, stops })
    }

    /// The flow named by its id, its owner's key (the newest) or a unique prefix of its id.
    pub async fn get(self, lookup: &str) -> Result<FlowDetail> {
        let lookup = lookup.to_owned();
        self.0
            .store()
            .read(move |db| flows::detail(db, flows::find(db, &lookup)?))
            .await
    }

    /// The flow alone, without its tasks.
    #[doc(hidden)]
    pub async fn record(self, id: &FlowId) -> Result<Flow> {
        let id = id.clone();
        self.0
            .store()
            .read(move |db| flows::find(db, id.as_str()))
            .await
    }

    /// One page of flows.
    pub async fn list(self, filter: FlowFilter) -> Result<FlowPage> {
        self.0
            .store()
            .read(move |db| flows::page(db, &filter))
            .await
    }
}
