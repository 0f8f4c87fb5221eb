//! Reaching a run that is under way, and reading those that are over.

use std::collections::HashMap;
use std::sync::Mutex;

use jiff::Timestamp;
use maverick_core::bead::Comment;
use maverick_core::ledger::{Event, RunEnd, RunStart, Subject};
use maverick_core::{BeadId, Error, Result, RunId, TaskName, lock, text};
use maverick_store::Selection;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use crate::job::Job;
use crate::{Caller, Project};

const MAX_STEERING: usize = 16_000;

#[derive(Default)]
pub(crate) struct LiveRuns(Mutex<HashMap<RunId, LiveRun>>);

struct LiveRun {
    bead: Option<BeadId>,
    cancel: CancellationToken,
    steering: UnboundedSender<String>,
}

/// Keeps a run within reach until it is dropped.
pub(super) struct Listed<'a>(&'a LiveRuns, RunId);

pub struct RunView {
    pub id: RunId,
    pub bead: Option<BeadId>,
    pub started_at: Timestamp,
    pub start: RunStart,
    /// Absent while it runs, or if the daemon ended under it.
    pub end: Option<RunEnd>,
    pub running: bool,
}

impl LiveRuns {
    pub(super) fn list(&self, run: RunId, job: &Job) -> (Listed<'_>, UnboundedReceiver<String>) {
        let (steering, receiver) = unbounded_channel();
        lock(&self.0).insert(
            run,
            LiveRun { bead: job.subject.bead.clone(), cancel: job.cancel.clone(), steering },
        );
        (Listed(self, run), receiver)
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).remove(&self.1);
    }
}

impl Project {
    /// Ends one run, named by its id or its bead's. The work is kept, and the flight goes on.
    pub fn stop_run(&self, name: &str) -> Result<()> {
        let runs = lock(&self.runs.0);
        let found = runs.iter().find(|(id, run)| {
            id.to_string() == name || run.bead.as_ref().is_some_and(|b| b.as_str() == name)
        });
        let (_, run) = found.ok_or_else(|| {
            Error::not_found(format!("No run `{name}` is under way"))
                .hint("`maverick agent runs` lists the runs")
        })?;
        run.cancel.cancel();
        Ok(())
    }

    /// Tells a bead's running agent something, and its later ones too. Says whether one was running.
    pub fn steer(&self, bead: &BeadId, words: &str, caller: &Caller) -> Result<bool> {
        if words.trim().is_empty() || words.len() > MAX_STEERING {
            return Err(Error::usage(format!("The text must have from 1 to {MAX_STEERING} bytes"))
                .hint("Say what to do differently"));
        }
        self.store.write(|db| {
            if !db.bead(bead)?.is_active() {
                return Err(Error::failed(format!("Bead `{bead}` is closed"))
                    .hint("Make a new one with `maverick bead create`"));
            }
            let created_at = Some(Timestamp::now().into());
            let comment = Comment {
                author: caller.name.clone(),
                text: words.to_owned(),
                created_at,
                other: Default::default(),
            };
            db.update_bead(bead, |bead| bead.comments.push(comment))?;
            let text = format!("{} steered: {}", caller.name, text::headline(words, 200));
            db.append(
                &Subject { bead: Some(bead.clone()), ..Subject::default() },
                &Event::Notice { text },
            )
        })?;
        let runs = lock(&self.runs.0);
        let running = runs.values().find(|run| run.bead.as_ref() == Some(bead));
        Ok(running.is_some_and(|run| run.steering.send(words.to_owned()).is_ok()))
    }

    /// A task's runs, oldest first.
    pub fn runs_of(&self, task: &TaskName) -> Result<Vec<RunView>> {
        let of_kind = |kind| Selection::OfTask(task, kind);
        let live: Vec<RunId> = lock(&self.runs.0).keys().copied().collect();
        let (starts, ends) = self.store.read(|db| {
            Ok((db.entries(of_kind("run-started"))?, db.entries(of_kind("run-ended"))?))
        })?;
        let mut ends: HashMap<RunId, RunEnd> = ends
            .into_iter()
            .filter_map(|entry| {
                if let Event::RunEnded(end) = entry.event { Some((end.run, end)) } else { None }
            })
            .collect();
        let views = starts.into_iter().filter_map(|entry| {
            let (Event::RunStarted(start), id) = (entry.event, RunId(entry.seq)) else {
                return None;
            };
            Some(RunView {
                id,
                bead: entry.subject.bead,
                started_at: entry.at,
                start,
                end: ends.remove(&id),
                running: live.contains(&id),
            })
        });
        Ok(views.collect())
    }
}
