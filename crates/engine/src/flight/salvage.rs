//! Work that never reached its checkpoint.

use maverick_core::progress::Step;
use maverick_core::{BeadId, Result, scope};

use crate::job::Job;
use crate::workspaces::untracked;

/// Checkpoints the work that a crash or a full disk left in workspaces. Of the beads in the air,
/// only `landing` has let go of its progress.
pub(super) async fn salvage(job: &Job, landing: Option<&BeadId>) -> Result<()> {
    let project = &job.project;
    for (mut workspace, owner) in
        project.pool.unsaved(&job.repo, &untracked(&*project.read_settings()?))?
    {
        let id = BeadId::new(owner);
        let Some(mut progress) = project.store.read(|db| db.progress(&id))? else { continue };
        let saved = async {
            let tree = workspace.snapshot(|path| !scope::is_ours(path)).await?;
            let earlier = job.repo.commit(&progress.checkpoint).await?;
            if tree != earlier.tree {
                // Unless the bead is still building, the work is only kept, under a name of its own.
                let building = matches!(progress.step, Step::Implement | Step::Fix { .. })
                    && (landing == Some(&id) || !project.airspace.has_any_under(Some(&id)));
                let name = if building {
                    id.safe_name()
                } else {
                    format!("{}-{}", id.safe_name(), tree.short())
                };
                progress.checkpoint = workspace.checkpoint(&name, &tree, &[&earlier.id]).await?.id;
                if building {
                    project.store.write(|db| db.put_progress(&id, &progress))?;
                }
            }
            workspace.saved()
        };
        if let Err(error) = saved.await {
            job.notice(format!(
                "warning: unsaved work of {id} stays in `{}`: {error}",
                workspace.path().display()
            ))?;
        }
    }
    Ok(())
}
