//! A disk that is nearly full pauses work. What failed on such a disk is tried again once there
//! is room, and is nobody's fault.

use std::path::Path;
use std::time::Duration;

use maverick_core::Result;
use maverick_core::ledger::Event;

use crate::job::Job;

const MIN_FREE_MB: u64 = 512;
/// Nothing announces that space has been freed.
const LOOK_AGAIN: Duration = Duration::from_secs(30);

/// Says whether it had to wait. `before_waiting` lets the caller give up what it holds.
pub(super) async fn wait_for_room(job: &Job, mut before_waiting: impl FnMut()) -> Result<bool> {
    let (mut attendance, mut waited) = (job.attendance.clone(), false);
    loop {
        attendance.mark_unchanged();
        let wanted =
            job.project.settings_in_force()?.config.workspace.min_free_mb.unwrap_or(MIN_FREE_MB);
        let folders = [job.project.shared.home.path(), job.repo.common_dir()];
        let Some(full) =
            folders.into_iter().find(|folder| free_mb(folder).is_some_and(|free| free < wanted))
        else {
            return Ok(waited);
        };
        before_waiting();
        waited = true;
        let text = format!(
            "The disk that holds `{}` has less than {wanted} MB free (`workspace.min_free_mb`). \
             Free some, as with `maverick workspace clean`",
            full.display()
        );
        job.project
            .with_last_room(|| job.pause(&Event::Paused { text: text.clone(), needs_person: true }))
            .ok();
        job.unless_stopped(tokio::time::timeout(LOOK_AGAIN, attendance.changed())).await?.ok();
    }
}

fn free_mb(folder: &Path) -> Option<u64> {
    rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >> 20)
}
