//! Git: workspaces, checkpoints and merging.
