//! Runs one agent process for one role, and returns what it submitted.
//!
//! Nothing here knows of beads, git or SQLite, and processes start only through the sandbox.

mod acp;
mod builtin;
mod catalog;
mod folder;
mod inbox;
mod launch;
mod lines;
mod login;
mod plain;
mod process;
mod reply;
mod report;
mod resets;
mod run;
mod secrets;
mod setup;
mod transcript;
mod trouble;
mod workspace;

pub use catalog::{install_advice, locate, login_paths, providers};
pub use inbox::{Inbox, Submit, Tool};
pub use launch::{Launch, MayEdit, Probe, Resume, Setting};
pub use report::{Ending, Offer, Report, Trouble, TroubleKind};
pub use run::{probe, run};
pub use secrets::Secrets;
