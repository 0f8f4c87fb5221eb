//! Maverick's model and rules. Nothing here does I/O, or knows of git, SQLite or the wire.

pub mod bead;
pub mod config;
pub mod consent;
mod environment;
mod error;
pub mod flow;
mod ids;
pub mod inbox;
pub mod job;
pub mod ledger;
pub mod plan;
pub mod progress;
mod provider;
pub mod resolver;
pub mod review;
pub mod schedule;
pub mod scope;
pub mod spend;
mod sync;
pub mod task;
pub mod text;
pub mod verdict;
pub mod yaml;

pub use environment::Environment;
pub use error::{Context, Error, ErrorKind, Result};
pub use ids::{BeadId, JobId, Oid, ProjectId, RunId, TaskName};
pub use provider::{
    Permission, Protocol, Provider, Recommendation, Role, Stage, Usage, canonical_name,
};
pub use sync::lock;
