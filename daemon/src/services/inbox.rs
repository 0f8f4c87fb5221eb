use maverick_api::v1::inbox_service_server::InboxService;
use maverick_api::v1::*;
use maverick_core::BeadId;
use maverick_engine::Answer;
use tonic::Request;

use super::{Api, Reply};
use crate::wire::{ToWire, all, given, required};

#[tonic::async_trait]
impl InboxService for Api {
    async fn get_case(&self, request: Request<GetCaseRequest>) -> Reply<GetCaseResponse> {
        let GetCaseRequest { project, bead } = request.into_inner();
        self.on(project, None, async move |project, caller| {
            Ok(project.case(&BeadId::new(bead), &caller).await?.to_wire())
        })
        .await
    }

    async fn decide(&self, request: Request<DecideRequest>) -> Reply<DecideResponse> {
        let DecideRequest { project, caller, bead, verb, text, waive, content } =
            request.into_inner();
        self.on(project, caller, async move |project, caller| {
            let answer = Answer { verb: required("decision", &verb)?, text, waive, content };
            Ok(DecideResponse {
                decision: Some(
                    project.decide(&BeadId::new(bead), answer, &caller).await?.to_wire(),
                ),
            })
        })
        .await
    }

    async fn list_flows(&self, request: Request<ListFlowsRequest>) -> Reply<ListFlowsResponse> {
        self.on(request.into_inner().project, None, async |project, _| {
            Ok(ListFlowsResponse { flows: all(project.flows()?) })
        })
        .await
    }

    async fn approve(&self, request: Request<ApproveRequest>) -> Reply<ApproveResponse> {
        let ApproveRequest { project, caller, flow, task, gate } = request.into_inner();
        self.on(project, caller, async move |project, caller| {
            let task = project.task_name(given(task).as_deref())?;
            Ok(ApproveResponse {
                decision: Some(project.approve(&flow, &task, &gate, &caller).await?.to_wire()),
            })
        })
        .await
    }

    async fn set_auto_approve(
        &self,
        request: Request<SetAutoApproveRequest>,
    ) -> Reply<SetAutoApproveResponse> {
        let SetAutoApproveRequest { project, flow, on } = request.into_inner();
        self.on(project, None, async move |project, _| {
            project.set_auto_approve(&flow, on).map(|()| SetAutoApproveResponse {})
        })
        .await
    }
}
