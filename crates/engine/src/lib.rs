//! Plan, refuel, fly, review and land. The engine knows nothing of the wire.

mod auto_commit;
mod board;
mod brief;
mod checkout;
mod checks;
mod confine;
mod disk;
mod doctor;
mod flight;
mod flows;
mod git_hooks;
mod home;
mod hooks;
mod inbox;
mod init;
mod job;
mod land;
mod login;
mod notify;
mod pins;
mod plan;
mod project;
mod prompts;
mod queue;
mod refuel;
mod registry;
mod run;
mod settings;
mod stages;
mod survey;
mod tasks;
mod transfer;
mod trust;
mod verify;
mod workspaces;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use board::{BeadView, Status, TaskView};
pub use brief::{Brief, BriefQuery};
pub use disk::DiskItem;
pub use doctor::Finding;
pub use flows::FlowView;
pub use home::Home;
pub use inbox::{Answer, Case};
pub use init::Initialized;
pub use job::Started;
pub use maverick_store::{Filter, Readiness};
pub use project::{Caller, Project};
pub use queue::Story;
pub use registry::{Engine, Programs};
pub use run::{Parked, RunView};
pub use stages::StageView;
pub use transfer::{Import, ImportReport};
pub use trust::{Consent, ProviderView};

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
