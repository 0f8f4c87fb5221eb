//! The one place that starts a child process.
