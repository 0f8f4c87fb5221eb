use maverick_api::v1::bead_service_server::BeadService;
use maverick_api::v1::*;
use tonic::Request;

use super::{Api, Reply};
use crate::wire::{all, given, limit};

#[tonic::async_trait]
impl BeadService for Api {
    async fn brief(&self, request: Request<BriefRequest>) -> Reply<BriefResponse> {
        let request = request.into_inner();
        self.on(request.project.clone(), None, async move |project, _| {
            let under = given(request.epic).map(|name| project.top_bead(&name)).transpose()?;
            let beads = match request.human {
                true => project.inbox(under.as_ref())?,
                false => project.brief(under.as_ref(), request.all, limit(request.limit))?,
            };
            Ok(BriefResponse { beads: all(beads) })
        })
        .await
    }
}
