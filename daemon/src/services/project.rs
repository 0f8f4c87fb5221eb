use maverick_api::v1::project_service_server::ProjectService;
use maverick_api::v1::*;
use tonic::{Request, Response};

use super::{Api, Reply};
use crate::wire::{ToWire, all};

#[tonic::async_trait]
impl ProjectService for Api {
    async fn list_projects(&self, _: Request<ListProjectsRequest>) -> Reply<ListProjectsResponse> {
        let projects = self.engine.projects().iter().map(|project| project.to_wire()).collect();
        Ok(Response::new(ListProjectsResponse { projects }))
    }

    async fn init_project(
        &self,
        request: Request<InitProjectRequest>,
    ) -> Reply<InitProjectResponse> {
        let InitProjectRequest { project, caller } = request.into_inner();
        self.on(project.clone(), caller, async move |found, caller| {
            let made = found.init(project.as_ref(), &caller)?;
            let commands = made
                .commands
                .into_iter()
                .map(|(gate, line)| init_project_response::Command { gate, line });
            let project_type = made.project_type.unwrap_or_default();
            Ok(InitProjectResponse {
                created: made.created,
                project_type,
                folder: made.folder.unwrap_or_default(),
                commands: commands.collect(),
                bd_export: crate::wire::or_empty(
                    made.bd_export.as_ref().map(|path| path.display()),
                ),
            })
        })
        .await
    }

    async fn get_status(&self, request: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        self.on(request.into_inner().project, None, async |project, _| {
            let status = project.status()?;
            let jobs = status.jobs.iter().map(|(id, order)| get_status_response::Job {
                id: id.0,
                kind: order.kind().into(),
            });
            Ok(GetStatusResponse {
                project: Some(project.to_wire()),
                jobs: jobs.collect(),
                tasks: all(status.tasks),
                flying: all(status.flying),
                inbox: status.inbox as u64,
                next: status.next,
                trouble: status.trouble,
                parked: all(status.parked),
                today: Some(status.today.to_wire()),
            })
        })
        .await
    }

    async fn get_consent(&self, request: Request<GetConsentRequest>) -> Reply<GetConsentResponse> {
        self.on(request.into_inner().project, None, async |project, _| {
            let consent = project.consent()?;
            let pending = consent
                .pending
                .into_iter()
                .map(|(setting, value)| get_consent_response::Grant { setting, value });
            Ok(GetConsentResponse { pending: pending.collect(), fingerprint: consent.fingerprint })
        })
        .await
    }

    async fn get_disk(&self, request: Request<GetDiskRequest>) -> Reply<GetDiskResponse> {
        self.on(request.into_inner().project, None, async |project, _| {
            let items = project.disk().await?.into_iter().map(|item| get_disk_response::Item {
                kind: item.kind.to_owned(),
                path: item.path.display().to_string(),
                bytes: item.bytes,
                kept_for: item.kept_for.unwrap_or_default(),
            });
            Ok(GetDiskResponse { items: items.collect() })
        })
        .await
    }

    async fn allow(&self, request: Request<AllowRequest>) -> Reply<AllowResponse> {
        let AllowRequest { project, fingerprint } = request.into_inner();
        self.on(project, None, async move |project, _| {
            project.allow(&fingerprint).map(|()| AllowResponse {})
        })
        .await
    }

    async fn diagnose(&self, request: Request<DiagnoseRequest>) -> Reply<DiagnoseResponse> {
        let DiagnoseRequest { project, caller } = request.into_inner();
        Ok(Response::new(DiagnoseResponse {
            checks: all(self.engine.doctor(&project, &self.caller(caller)).await),
        }))
    }
}
