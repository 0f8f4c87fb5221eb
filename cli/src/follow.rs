//! Starting a job, and following it to its end through Ctrl-C and restarts of the daemon.

use std::time::Duration;

use maverick_api::Result;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::watch_response::Item;
use maverick_api::v1::{
    Error, ErrorKind, Event, JobResult, StartJobRequest, StartJobResponse, StopRequest,
    WatchRequest, event, job_result,
};
use tokio::signal::unix::{SignalKind, signal};

use crate::client::Client;
use crate::commands::allow;
use crate::interrupt::Handled;
use crate::output::one_line;

/// Tries to reach a daemon that has gone, a second apart.
const RECONNECTS: u32 = 60;

/// Shows a job's events.
pub(crate) trait View {
    fn event(&mut self, event: &Event);
    /// Asked of each event that is newer than the request: how the wait ends, if it ends there.
    /// The job goes on either way.
    fn leave(&self, event: &Event) -> Option<JobResult> {
        leave_if_paused(event)
    }
    /// Takes away whatever is redrawn, so that other output can follow.
    fn clear(&mut self) {}
}

/// Nobody should sit at a terminal that waits for them to do something elsewhere.
pub(crate) fn leave_if_paused(event: &Event) -> Option<JobResult> {
    matches!(event.detail, Some(event::Detail::Paused(pause)) if pause.needs_person).then(|| {
        let hint = "It goes on by itself. Run the command again to watch it, or end it with `maverick stop`";
        let error = Error::new(ErrorKind::Waiting, format!("The work is {}", event.text)).hint(hint);
        JobResult { error: Some(error), report: None }
    })
}

/// Events as notes on stderr.
struct Notes(crate::output::Output);

impl View for Notes {
    fn event(&mut self, event: &Event) {
        self.0.note(one_line(&event.text));
    }
}

impl Client {
    /// Runs a job whose events are only progress, and gives its report.
    pub(crate) async fn run_job(&mut self, order: Order) -> Result<Option<job_result::Report>> {
        let result = self.run_job_with(order, &mut Notes(self.out)).await?;
        result.error.map_or(Ok(result.report), Err)
    }

    /// If the job needs the person's consent and they can be asked, asks and starts it again.
    pub(crate) async fn run_job_with(
        &mut self,
        order: Order,
        view: &mut impl View,
    ) -> Result<JobResult> {
        loop {
            let started = self.start_job(order.clone()).await?;
            if started.attached {
                self.out.note("This is already running, with the options that it was started with");
            }
            let result = self.follow(started.job, started.cursor, view).await;
            view.clear();
            let result = result?;
            let needs_consent =
                result.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::NeedsConsent);
            if !(needs_consent && allow::offer(self).await?) {
                return Ok(result);
            }
        }
    }

    pub(crate) async fn start_job(&self, order: Order) -> Result<StartJobResponse> {
        let request =
            StartJobRequest { project: self.project(), caller: self.caller(), order: Some(order) };
        Ok(self.work().start_job(request).await?.into_inner())
    }

    /// The first Ctrl-C stops the job, and the second stops waiting for it. Events up to
    /// `since` are from before the request.
    pub(crate) async fn follow(
        &mut self,
        job: i64,
        since: i64,
        view: &mut impl View,
    ) -> Result<JobResult> {
        let (mut after, mut stopping) = (0, false);
        let (_handled, mut interrupts) = (Handled::by_caller(), signal(SignalKind::interrupt())?);
        loop {
            tokio::select! {
                result = self.watch(job, since, &mut after, view) => return result,
                _ = interrupts.recv() => {}
            }
            view.clear();
            if std::mem::replace(&mut stopping, true) {
                return Err(Error::new(
                    ErrorKind::Interrupted,
                    "The daemon finishes stopping by itself",
                ));
            }
            self.out.note("Stopping, and saving the work so far");
            self.work().stop(StopRequest { project: self.project(), job }).await?;
        }
    }

    async fn watch(
        &mut self,
        job: i64,
        since: i64,
        after: &mut i64,
        view: &mut impl View,
    ) -> Result<JobResult> {
        let mut failures = 0;
        loop {
            let attempt = async {
                let request = WatchRequest { project: self.project(), job, after: *after };
                let mut items = self.work().watch(request).await?.into_inner();
                while let Some(response) = items.message().await? {
                    match response.item {
                        Some(Item::Result(result)) => return Ok(result),
                        Some(Item::Event(event)) => {
                            (*after, failures) = (event.seq, 0);
                            if let Some(result) = view.leave(&event).filter(|_| event.seq > since) {
                                return Ok(result);
                            }
                            view.event(&event);
                        }
                        None => {}
                    }
                }
                Err(tonic::Status::unavailable("The stream ended before the job did"))
            };
            let status = match attempt.await {
                Ok(result) => return Ok(result),
                Err(status) => status,
            };
            if Error::sent_with(&status).is_some() || failures == RECONNECTS {
                return Err(status.into());
            }
            if failures == 0 {
                view.clear();
                self.out.note("Lost the daemon; reconnecting");
            } else {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            failures += 1;
            if let Err(error) = self.reconnect().await
                && failures == RECONNECTS
            {
                return Err(error);
            }
        }
    }
}

/// For a report of another kind than the job's.
pub(crate) fn unexpected_report() -> Error {
    Error::failed("The daemon's answer makes no sense to this command")
        .hint("Restart it with `maverick daemon stop`")
}
