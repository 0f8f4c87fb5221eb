use maverick_api::v1::agent_service_server::AgentService;
use maverick_api::v1::*;
use tonic::Request;

use super::{Api, Reply};
use crate::wire::{all, word};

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
}
