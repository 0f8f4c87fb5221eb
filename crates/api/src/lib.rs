//! The gRPC types, and finding, starting and connecting to the daemon. This is all that a client
//! knows of Maverick.

mod connect;
mod error;
mod paths;

pub use connect::{Connection, Endpoint, Startup, VERSION};
pub use paths::Paths;

/// The messages and services of `maverick.v1`.
#[allow(clippy::large_enum_variant, reason = "generated code")]
pub mod v1 {
    tonic::include_proto!("maverick.v1");

    /// For reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
}

pub type Result<T, E = v1::Error> = std::result::Result<T, E>;

/// The largest request that the daemon takes.
pub const MAX_REQUEST: usize = 256 << 20;

/// The largest file of beads that the daemon imports.
pub const MAX_IMPORT: u64 = 1 << 30;
