//! Git: workspaces, checkpoints and merging.
//!
//! A workspace is written by agents, so it is untrusted input to the git that runs here: its
//! `.git` pointer, its hooks and any repository nested in it are never followed.

mod checkout;
mod files;
mod forward;
mod git;
mod history;
mod leftovers;
mod pool;
mod repo;
mod submodules;
#[cfg(test)]
mod tests;
mod workspace;

pub use checkout::Change;
pub use files::{disk_usage, remove_path};
pub use history::Merge;
pub use leftovers::{Untracked, pattern_for};
pub use pool::{Place, Pool, Use};
pub use repo::{Author, Branch, Commit, Repo, find_root};
pub use workspace::{Detour, IgnoreRules, Workspace};
