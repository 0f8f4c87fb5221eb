//! The disk that a project takes in the daemon's home, and freeing it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use maverick_core::job::Order;
use maverick_core::{Result, lock};
use maverick_store::{Filter, Readiness};
use maverick_vcs::{Use, disk_usage, remove_path};

use crate::job::Job;
use crate::{Caller, Project};

/// One folder.
pub struct DiskItem {
    /// `workspace`, `caches` or `session`.
    pub kind: &'static str,
    pub path: PathBuf,
    pub bytes: u64,
    /// Why cleaning would leave it. Absent if it would not.
    pub kept_for: Option<String>,
}

impl Project {
    pub async fn disk(self: Arc<Self>) -> Result<Vec<DiskItem>> {
        let mut items = self.workspace_items();
        items.extend(self.session_items()?);
        let caches = self.shared.home.caches(&self.key);
        let busy = !lock(&self.jobs).is_empty();
        items.extend(caches.exists().then(|| item("caches", caches, busy.then(in_use))));
        let measure = |item: DiskItem| DiskItem { bytes: disk_usage(&item.path), ..item };
        Ok(tokio::task::spawn_blocking(move || items.into_iter().map(measure).collect()).await?)
    }

    /// Once no task is open, keeps one workspace warm and gives back the others.
    pub(crate) async fn cool_down(self: &Arc<Self>, caller: &Caller) -> Result<()> {
        let open = self.store.read(|db| db.tasks())?.iter().any(|task| task.landed.is_none());
        if open || self.pool.places().len() <= 1 {
            return Ok(());
        }
        let (job, mut seen) = (self.start(Order::CoolDown, caller)?.job, 0);
        while let Some(entry) = self.entries_after(job, seen).await?.last() {
            seen = entry.seq;
        }
        Ok(())
    }

    fn workspace_items(&self) -> Vec<DiskItem> {
        let places = self.pool.places().into_iter().map(|place| {
            let kept_for = match place.state {
                Use::Idle => None,
                Use::Busy => Some(in_use()),
                Use::Unsaved(bead) => Some(format!("unsaved work of {bead}")),
            };
            item("workspace", place.folder, kept_for)
        });
        places.collect()
    }

    fn session_items(&self) -> Result<Vec<DiskItem>> {
        // Listed first, so that a bead which starts meanwhile is not taken for finished.
        let folders = fs_err::read_dir(self.shared.home.sessions(&self.key));
        let mut folders: Vec<_> =
            folders.into_iter().flatten().flatten().map(|e| e.path()).collect();
        folders.sort();
        let active = Filter { readiness: Some(Readiness::Active), ..Filter::default() };
        let active = self.store.read(|db| db.bead_ids(&active))?;
        let active: HashSet<_> = active.iter().map(|bead| bead.safe_name()).collect();
        let sessions = folders.into_iter().map(|path| {
            let open = active.contains(&*path.file_name().unwrap_or_default().to_string_lossy());
            item("session", path, open.then(|| "its bead is open".to_owned()))
        });
        Ok(sessions.collect())
    }
}

/// Frees all that is not in use, and holds no work that is only there.
pub(crate) async fn clean(job: &Job) -> Result<()> {
    let (project, home) = (&job.project, &job.project.shared.home);
    job.give_back_workspaces(0).await?;
    let finished = project.session_items()?.into_iter().filter(|item| item.kept_for.is_none());
    let mut folders: Vec<_> = finished.map(|item| item.path).collect();
    {
        // While the list is held, no job starts that could find the caches half removed.
        let (jobs, caches) = (lock(&project.jobs), home.caches(&project.key));
        if jobs.keys().all(|id| *id == job.id) && caches.exists() {
            let aside = home.temp().join(uuid::Uuid::new_v4().simple().to_string());
            fs_err::rename(caches, &aside)?;
            folders.push(aside);
        }
    }
    tokio::task::spawn_blocking(move || folders.iter().try_for_each(|f| remove_path(f))).await?
}

fn item(kind: &'static str, path: PathBuf, kept_for: Option<String>) -> DiskItem {
    DiskItem { kind, path, bytes: 0, kept_for }
}

fn in_use() -> String {
    "in use".to_owned()
}
