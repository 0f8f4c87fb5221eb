//! Git: workspaces, checkpoints and merging.
//!
//! A workspace is written by agents, so it is untrusted input to the git that runs here: its
//! `.git` pointer, its hooks and any repository nested in it are never followed.

mod git;
mod history;
mod pool;
mod repo;
#[cfg(test)]
mod tests;
mod workspace;

pub use history::Merge;
pub use pool::Pool;
pub use repo::{Author, Branch, Commit, Repo, find_root};
pub use workspace::{IgnoreRules, Workspace};
