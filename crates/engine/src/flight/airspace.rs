//! The beads of a project that are in the air, whichever flight has them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use maverick_core::bead::Bead;
use maverick_core::scope::FileScope;
use maverick_core::{BeadId, TaskName, lock};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::queue::Queue;
use crate::Project;
use crate::job::Job;

#[derive(Default)]
pub(crate) struct Airspace {
    beads: Mutex<HashMap<BeadId, Airborne>>,
    queues: Mutex<HashMap<TaskName, Weak<Queue>>>,
    departures: watch::Sender<()>,
    /// Held by whoever makes or replaces a task's branch.
    pub(crate) branching: tokio::sync::Mutex<()>,
}

struct Airborne {
    task: TaskName,
    /// The bead, and those above it.
    lineage: Vec<BeadId>,
    scope: FileScope,
    cancel: CancellationToken,
}

/// A bead's place in the air. It leaves when this is dropped.
pub(super) struct Clearance {
    project: Arc<Project>,
    bead: BeadId,
}

/// Lets the first of `lineage` in, unless it is in the air or shares files with a bead that is.
pub(super) fn enter(job: &Job, task: &TaskName, lineage: &[Bead]) -> Option<Clearance> {
    let bead = lineage.first()?;
    let scope = bead.work.file_scope.clone();
    let mut beads = lock(&job.project.airspace.beads);
    if beads.contains_key(&bead.id)
        || beads.values().any(|other| other.task == *task && other.scope.overlaps(&scope))
    {
        return None;
    }
    let lineage = lineage.iter().map(|bead| bead.id.clone()).collect();
    beads.insert(
        bead.id.clone(),
        Airborne { task: task.clone(), lineage, scope, cancel: job.cancel.clone() },
    );
    Some(Clearance { project: job.project.clone(), bead: bead.id.clone() })
}

impl Airspace {
    pub(crate) fn has_any_under(&self, top: Option<&BeadId>) -> bool {
        lock(&self.beads).values().any(|bead| top.is_none_or(|top| bead.lineage.contains(top)))
    }

    /// Makes a bead checkpoint and leave.
    pub(crate) fn recall(&self, bead: &BeadId) {
        lock(&self.beads).get(bead).inspect(|bead| bead.cancel.cancel());
    }

    /// Wakes when a bead leaves.
    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.departures.subscribe()
    }

    /// Whether any bead has started work on the task's branch.
    pub(crate) fn is_merging(&self, task: &TaskName) -> bool {
        lock(&self.queues).get(task).is_some_and(|queue| queue.strong_count() > 0)
    }

    /// The merge queue of a task's branch.
    pub(super) fn queue(&self, task: &TaskName) -> Arc<Queue> {
        let mut queues = lock(&self.queues);
        queues.retain(|_, queue| queue.strong_count() > 0);
        queues.get(task).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            queues.insert(task.clone(), Arc::downgrade(&queue));
            queue
        })
    }
}

impl Drop for Clearance {
    fn drop(&mut self) {
        lock(&self.project.airspace.beads).remove(&self.bead);
        self.project.airspace.departures.send_replace(());
    }
}
