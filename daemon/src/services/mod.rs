//! The gRPC services. Each call converts its request, asks the engine, and converts the answer.

mod agent;
mod bead;
mod daemon;
mod inbox;
mod project;
mod work;

use std::path::PathBuf;
use std::sync::Arc;

use maverick_api::v1;
use maverick_engine::{Caller, Engine, Project};
use tokio_util::sync::CancellationToken;
use tonic::{Response, Status};

use self::daemon::Identity;
use crate::wire::ToWire;

#[derive(Clone)]
pub(crate) struct Api {
    engine: Engine,
    identity: Arc<Identity>,
    pub(crate) stopping: CancellationToken,
}

type Reply<T> = Result<Response<T>, Status>;
type Stream<T> = futures::stream::BoxStream<'static, Result<T, Status>>;

impl Api {
    pub(crate) fn new(engine: Engine, socket: PathBuf, program: PathBuf) -> Self {
        Self {
            engine,
            identity: Arc::new(Identity::new(socket, program)),
            stopping: CancellationToken::new(),
        }
    }

    /// Answers a call about a project. The work goes on if the client leaves, so that nothing is
    /// left half done.
    async fn on<T, F>(
        &self,
        project: String,
        caller: Option<v1::Caller>,
        answer: impl FnOnce(Arc<Project>, Caller) -> F + Send + 'static,
    ) -> Reply<T>
    where
        T: Send + 'static,
        F: Future<Output = maverick_core::Result<T>> + Send,
    {
        let needs_env = caller.is_some();
        let (engine, caller) = (self.engine.clone(), self.caller(caller));
        let work = tokio::spawn(async move {
            let project = engine.project(&project, &caller).await?;
            if needs_env {
                project.welcome(&caller).await;
            }
            answer(project, caller).await
        });
        work.await.unwrap_or_else(|panic| Err(panic.into())).map(Response::new).map_err(status)
    }

    fn caller(&self, caller: Option<v1::Caller>) -> Caller {
        let caller = caller.unwrap_or_default();
        let name = Some(caller.name)
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| self.identity.user.clone());
        let env =
            (!caller.environment.is_empty()).then(|| caller.environment.into_iter().collect());
        Caller { env, name }
    }

    /// Ends a stream when the daemon stops, and says so.
    fn until_stopping<T: Send + 'static>(
        &self,
        items: impl futures::Stream<Item = maverick_core::Result<T>> + Send + 'static,
    ) -> Stream<T> {
        use futures::StreamExt;
        let stopping = self.stopping.clone();
        let farewell = futures::stream::once(async move { stopping.is_cancelled() }).filter_map(
            async |stopped| {
                let error = maverick_core::Error::failed("The daemon is stopping");
                stopped.then(|| {
                    Err(error
                        .hint("Unfinished work goes on at its next start: `maverick daemon start`"))
                })
            },
        );
        let items = items.take_until(self.stopping.clone().cancelled_owned()).chain(farewell);
        items.map(|item| item.map_err(status)).boxed()
    }
}

fn status(error: maverick_core::Error) -> Status {
    error.to_wire().into()
}
