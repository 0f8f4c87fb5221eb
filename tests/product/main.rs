//! The whole product, through its real programs. A test that needs more than Rust, a C compiler
//! and git is ignored by default, and `.ci/run` runs it.
#![expect(clippy::unwrap_used, reason = "a test stops at the first surprise")]

mod agents;
mod auto_commit;
mod by_hand;
mod commits;
mod crashes;
mod daemon;
mod flight;
mod flows;
mod gates;
mod inbox;
mod land;
mod login;
mod merge_queue;
mod overnight;
mod pipeline;
mod power;
mod projects;
mod providers;
mod queue;
mod real;
mod remote;
mod repositories;
mod sandbox;
mod shape;
mod terminal;
mod transfer;
mod workspaces;
