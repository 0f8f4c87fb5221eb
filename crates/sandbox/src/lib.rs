//! The one place that starts a child process: confinement, limits and clean-up.
//!
//! The daemon's own tools run through [`Command::output`]. Everything else runs through a
//! [`Sandbox`], under a *warden*: a small process that starts the command, inherits its orphans,
//! and ends them all when the command ends or the daemon's end of their socket closes.

mod backend;
mod capture;
mod child;
mod command;
mod credentials;
mod hint;
mod orders;
mod policy;
mod processes;
mod rules;
mod sandbox;
mod spawned;
mod warden;

pub use backend::Enforcement;
pub use child::{Child, Ending};
pub use command::Command;
pub use credentials::{credential_paths, is_credential};
pub use hint::denial_hint;
pub use policy::{Network, Policy};
pub use processes::is_descendant;
pub use sandbox::{Finished, Limits, Sandbox};
pub use spawned::adopt_orphans;
pub use warden::warden_main;
