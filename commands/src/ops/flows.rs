//! Flows, which group the steps of longer work.

use taskbell_core::flow::{Flow, FlowAction, FlowDetail, FlowFilter, FlowPage, FlowStep, NewFlow};
use taskbell_core::work::FlowCancellation;
use taskbell_core::{Redactor, Registry, Result};

use super::Method::{Get, Post};
use super::{Body, Operation, Query, Scope, Spec};

#[cfg(feature = "openapi")]
pub(super) fn serve(server: &mut impl super::Server) {
    server.serve::<CreateFlow>();
    server.serve::<ListFlows>();
    server.serve::<GetFlow>();
    server.serve::<AdvanceFlow>();
    server.serve::<CancelFlow>();
}

pub struct CreateFlow;

impl Operation for CreateFlow {
    const SPEC: Spec = Spec {
        name: "create_flow",
        about: "Create a managed flow",
        route: (Post, "/v1/flows"),
        scopes: Scope::WORKING,
        answers: &[(201, "The flow, running at revision 0")],
    };
    type Path = ();
    type Input = Body<NewFlow>;
    type Answer = Flow;

    async fn run(registry: &Registry, (): (), Body(new): Self::Input) -> Result<Flow> {
        registry.task_flows().create(new).await
    }

    fn outgoing(Body(new): Self::Input, redactor: &Redactor) -> Result<Self::Input> {
        new.admitted(redactor).map(Body)
    }
}

pub struct ListFlows;

impl Operation for ListFlows {
    const SPEC: Spec = Spec {
        name: "list_flows",
        about: "List flows",
        route: (Get, "/v1/flows"),
        scopes: Scope::ANY,
        answers: &[(200, "The flows")],
    };
    type Path = ();
    type Input = Query<FlowFilter>;
    type Answer = FlowPage;

    async fn run(registry: &Registry, (): (), Query(filter): Self::Input) -> Result<FlowPage> {
        registry.task_flows().list(filter).await
    }
}

pub struct GetFlow;

impl Operation for GetFlow {
    const SPEC: Spec = Spec {
        name: "get_flow",
        about: "Get a flow",
        route: (Get, "/v1/flows/{lookup}"),
        scopes: Scope::ANY,
        answers: &[(200, "The flow and its tasks")],
    };
    type Path = String;
    type Input = ();
    type Answer = FlowDetail;

    async fn run(registry: &Registry, flow: String, (): ()) -> Result<FlowDetail> {
        registry.task_flows().get(&flow).await
    }
}

pub struct AdvanceFlow;

impl Operation for AdvanceFlow {
    const SPEC: Spec = Spec {
        name: "advance_flow",
        about: "Advance a managed flow\n\n\
            If `expectedRevision` is stale, the answer is 409 with the flow as it now stands.",
        route: (Post, "/v1/flows/{lookup}/{action}"),
        scopes: Scope::WORKING,
        answers: &[(200, "The flow at its next revision")],
    };
    type Path = (String, FlowAction);
    type Input = Body<FlowStep>;
    type Answer = Flow;

    async fn run(
        registry: &Registry,
        (flow, action): Self::Path,
        Body(step): Self::Input,
    ) -> Result<Flow> {
        registry.task_flows().advance(&flow, action, step).await
    }

    fn outgoing(Body(step): Self::Input, redactor: &Redactor) -> Result<Self::Input> {
        step.admitted(redactor).map(Body)
    }
}

pub struct CancelFlow;

impl Operation for CancelFlow {
    const SPEC: Spec = Spec {
        name: "cancel_flow",
        about: "Cancel a flow and its active tasks",
        route: (Post, "/v1/flows/{lookup}/cancel"),
        scopes: Scope::WORKING,
        answers: &[(200, "The flow, and what really stopped")],
    };
    type Path = String;
    type Input = ();
    type Answer = FlowCancellation;

    async fn run(registry: &Registry, flow: String, (): ()) -> Result<FlowCancellation> {
        registry.task_flows().cancel(&flow).await
    }
}
