//! The whole product, through its real programs. A test that needs more than Rust, a C compiler
//! and git is ignored by default, and `.ci/run` runs it.
#![expect(clippy::unwrap_used, reason = "a test stops at the first surprise")]

mod daemon;
mod flight;
mod gates;
mod land;
mod merge_queue;
mod pipeline;
