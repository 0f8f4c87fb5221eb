use futures::{TryStreamExt, stream};
use maverick_api::v1::work_service_server::WorkService;
use maverick_api::v1::*;
use maverick_core::{JobId, Oid, TaskName};
use tonic::Request;

use super::{Api, Reply, Stream};
use crate::wire::{self, ToWire};

#[tonic::async_trait]
impl WorkService for Api {
    type WatchStream = Stream<WatchResponse>;

    async fn start_job(&self, request: Request<StartJobRequest>) -> Reply<StartJobResponse> {
        let StartJobRequest { project, caller, order } = request.into_inner();
        self.on(project, caller, async |project, caller| {
            let started = project.start(wire::order(order, &project, &caller)?, &caller)?;
            Ok(StartJobResponse {
                job: started.job.0,
                attached: started.attached,
                cursor: started.cursor,
            })
        })
        .await
    }

    /// Each watcher reads the ledger at its own pace, so a slow one holds nobody up.
    async fn watch(&self, request: Request<WatchRequest>) -> Reply<Self::WatchStream> {
        let (WatchRequest { project, job, after }, api) = (request.into_inner(), self.clone());
        self.on(project, None, async move |project, _| {
            let pages = stream::try_unfold((project, after), move |(project, after)| async move {
                let entries = project.entries_after(JobId(job), after).await?;
                let cursor = entries.last().map(|entry| entry.seq);
                let page = stream::iter(
                    entries.into_iter().map(|entry| Ok(wire::Watched(entry).to_wire())),
                );
                maverick_core::Result::<_>::Ok(cursor.map(|cursor| (page, (project, cursor))))
            });
            Ok(api.until_stopping(pages.try_flatten()))
        })
        .await
    }

    async fn stop(&self, request: Request<StopRequest>) -> Reply<StopResponse> {
        let StopRequest { project, job } = request.into_inner();
        self.on(project, None, async move |project, _| {
            let stopped = project.stop((job != 0).then_some(JobId(job)));
            Ok(StopResponse { jobs: stopped.iter().map(|job| job.0).collect() })
        })
        .await
    }

    async fn land(&self, request: Request<LandRequest>) -> Reply<LandResponse> {
        let LandRequest { project, caller, task, commit } = request.into_inner();
        self.on(project, caller, async move |project, caller| {
            project
                .land(&TaskName::new(task), &Oid::new(commit), &caller)
                .await
                .map(|()| LandResponse {})
        })
        .await
    }
}
