//! The checks that a tree must pass: what they are, and how their output is read.

pub mod builtin;
pub mod detect;
mod gate;
pub mod test_results;

pub use gate::{Effect, Gate};
