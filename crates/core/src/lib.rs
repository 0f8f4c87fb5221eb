//! Maverick's model and rules. Nothing here does I/O, or knows of git, SQLite or the wire.

pub mod config;
mod environment;
mod error;
mod ids;
pub mod plan;
mod provider;
pub mod scope;
pub mod text;
pub mod yaml;

pub use environment::Environment;
pub use error::{Context, Error, ErrorKind, Result};
pub use ids::{BeadId, JobId, Oid, ProjectId, RunId, TaskName};
pub use provider::{
    Permission, Protocol, Provider, Recommendation, Role, Stage, Usage, canonical_name,
};
