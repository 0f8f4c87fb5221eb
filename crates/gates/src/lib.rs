//! The checks that a tree must pass.
