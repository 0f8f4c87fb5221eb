use maverick_api::v1::agent_service_server::AgentService;
use maverick_api::v1::*;
use maverick_core::BeadId;
use tonic::Request;

use super::{Api, Reply};
use crate::wire::{self, all, given, word};

#[tonic::async_trait]
impl AgentService for Api {
    async fn list_providers(
        &self,
        request: Request<ListProvidersRequest>,
    ) -> Reply<ListProvidersResponse> {
        let ListProvidersRequest { project, caller } = request.into_inner();
        self.on(project, caller, async |project, caller| {
            let max_permission = project.ceiling()?.to_string();
            Ok(ListProvidersResponse {
                providers: all(project.providers(&caller)?),
                max_permission,
            })
        })
        .await
    }

    async fn trust(&self, request: Request<TrustRequest>) -> Reply<TrustResponse> {
        let TrustRequest { project, caller, provider, max_permission } = request.into_inner();
        self.on(project, caller, async move |project, caller| {
            project
                .trust(&provider, word("permission", &max_permission)?, &caller)
                .map(|()| TrustResponse {})
        })
        .await
    }

    async fn untrust(&self, request: Request<UntrustRequest>) -> Reply<UntrustResponse> {
        let UntrustRequest { project, caller, provider } = request.into_inner();
        self.on(project, caller, async move |project, caller| {
            project.untrust(&provider, &caller).map(|()| UntrustResponse {})
        })
        .await
    }

    async fn list_stages(&self, request: Request<ListStagesRequest>) -> Reply<ListStagesResponse> {
        let ListStagesRequest { project, caller, stage } = request.into_inner();
        self.on(project, caller, async move |project, caller| {
            let only = word("stage", &stage)?;
            let stages = project.stages(only, &caller)?.into_iter();
            Ok(ListStagesResponse {
                stages: all(stages.filter(|view| only.is_none_or(|only| only == view.stage))),
            })
        })
        .await
    }

    async fn set_stage(&self, request: Request<SetStageRequest>) -> Reply<SetStageResponse> {
        let SetStageRequest { project, caller, stage, choice } = request.into_inner();
        self.on(project, caller, async move |project, caller| {
            let change = choice.map(wire::choice).transpose()?;
            project
                .set_stage(wire::required("stage", &stage)?, change, &caller)
                .map(|()| SetStageResponse {})
        })
        .await
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let ListRunsRequest { project, task, limit } = request.into_inner();
        self.on(project, None, async move |project, _| {
            let runs = project.runs_of(&project.task_name(given(task).as_deref())?)?;
            let older = wire::limit(limit).map_or(0, |limit| runs.len().saturating_sub(limit));
            Ok(ListRunsResponse { runs: all(runs.into_iter().skip(older)) })
        })
        .await
    }

    async fn stop_run(&self, request: Request<StopRunRequest>) -> Reply<StopRunResponse> {
        let StopRunRequest { project, run } = request.into_inner();
        self.on(project, None, async move |project, _| {
            project.stop_run(&run).map(|()| StopRunResponse {})
        })
        .await
    }

    async fn steer(&self, request: Request<SteerRequest>) -> Reply<SteerResponse> {
        let SteerRequest { project, caller, bead, text } = request.into_inner();
        self.on(project, caller, async move |project, caller| {
            Ok(SteerResponse { delivered: project.steer(&BeadId::new(bead), &text, &caller)? })
        })
        .await
    }
}
