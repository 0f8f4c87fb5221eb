use futures::{StreamExt, TryStreamExt, stream};
use maverick_api::MAX_IMPORT;
use maverick_api::v1::bead_service_server::BeadService;
use maverick_api::v1::*;
use maverick_core::{BeadId, Error, Result};
use maverick_engine::{BriefQuery, Project};
use tokio::task::block_in_place;
use tokio_util::io::ReaderStream;
use tonic::{Request, Streaming};

use super::{Api, Reply, Stream};
use crate::wire::{ToWire, all, given, limit, or_empty, queue};

const EXPORT_CHUNK: usize = 256 << 10;

#[tonic::async_trait]
impl BeadService for Api {
    type WatchBriefStream = Stream<WatchBriefResponse>;
    type ExportBeadsStream = Stream<ExportBeadsResponse>;

    async fn brief(&self, request: Request<BriefRequest>) -> Reply<BriefResponse> {
        let request = request.into_inner();
        self.on(request.project.clone(), None, async move |project, _| {
            Ok(project.brief(&brief_query(request, &project)?)?.to_wire())
        })
        .await
    }

    async fn watch_brief(
        &self,
        request: Request<WatchBriefRequest>,
    ) -> Reply<Self::WatchBriefStream> {
        let (request, api) = (request.into_inner().brief.unwrap_or_default(), self.clone());
        self.on(request.project.clone(), None, async move |project, _| {
            let start = (brief_query(request, &project)?, project, None);
            let briefs = stream::try_unfold(start, async |(query, project, last)| {
                let brief = project.next_brief(&query, last.as_ref()).await?;
                let response = WatchBriefResponse { brief: Some(brief.clone().to_wire()) };
                Ok(Some((response, (query, project, Some(brief)))))
            });
            Ok(api.until_stopping(briefs))
        })
        .await
    }

    async fn create_bead(&self, request: Request<CreateBeadRequest>) -> Reply<CreateBeadResponse> {
        let CreateBeadRequest { project, caller, id, edit } = request.into_inner();
        self.on(project, caller, async |project, caller| {
            let id = given(id).map(BeadId::new);
            let bead = project.create_bead(id, &queue::edit(edit)?, &caller)?;
            Ok(CreateBeadResponse { bead: Some(bead.to_wire()) })
        })
        .await
    }

    async fn update_beads(
        &self,
        request: Request<UpdateBeadsRequest>,
    ) -> Reply<UpdateBeadsResponse> {
        let UpdateBeadsRequest { project, caller, ids, edit } = request.into_inner();
        self.on(project, caller, async |project, caller| {
            let ids: Vec<_> = ids.into_iter().map(BeadId::new).collect();
            let beads = project.edit_beads(&ids, &queue::edit(edit)?, &caller)?;
            Ok(UpdateBeadsResponse { beads: all(beads) })
        })
        .await
    }

    async fn get_bead(&self, request: Request<GetBeadRequest>) -> Reply<GetBeadResponse> {
        let GetBeadRequest { project, id } = request.into_inner();
        self.on(project, None, async |project, _| Ok(project.story(&BeadId::new(id))?.to_wire()))
            .await
    }

    async fn list_beads(&self, request: Request<ListBeadsRequest>) -> Reply<ListBeadsResponse> {
        let request = request.into_inner();
        self.on(request.project.clone(), None, async |project, _| {
            let (beads, next) = project.list_beads(&queue::filter(request, &project)?)?;
            Ok(ListBeadsResponse { beads: all(beads), next_page_token: or_empty(next) })
        })
        .await
    }

    async fn import_beads(
        &self,
        request: Request<Streaming<ImportBeadsRequest>>,
    ) -> Reply<ImportBeadsResponse> {
        let mut parts = request.into_inner();
        let mut part = parts.message().await?.unwrap_or_default();
        self.on(part.project.clone(), part.caller.take(), async move |project, caller| {
            let (mut import, mut size) = (project.begin_import()?, 0);
            loop {
                size += part.data.len() as u64;
                if size > MAX_IMPORT {
                    return Err(Error::failed(format!(
                        "The file is over {} GiB",
                        MAX_IMPORT >> 30
                    ))
                    .hint("Split it, and import each part"));
                }
                block_in_place(|| import.push(&part.data))?;
                if part.last {
                    return Ok(project.finish_import(import, &caller)?.to_wire());
                }
                let cut_off = || Error::failed("The file was cut off, so nothing was imported");
                part = parts.message().await?.ok_or_else(cut_off)?;
            }
        })
        .await
    }

    async fn export_beads(
        &self,
        request: Request<ExportBeadsRequest>,
    ) -> Reply<Self::ExportBeadsStream> {
        let api = self.clone();
        self.on(request.into_inner().project, None, async move |project, _| {
            let file = tokio::fs::File::from_std(project.export()?);
            let chunks = ReaderStream::with_capacity(file, EXPORT_CHUNK).map_err(Error::from);
            let chunks = chunks.map_ok(|data| ExportBeadsResponse { data: data.into() });
            Ok(api.until_stopping(chunks.boxed()))
        })
        .await
    }
}

fn brief_query(request: BriefRequest, project: &Project) -> Result<BriefQuery> {
    let under = given(request.epic).map(|name| project.top_bead(&name)).transpose()?;
    Ok(BriefQuery { under, human: request.human, all: request.all, limit: limit(request.limit) })
}
