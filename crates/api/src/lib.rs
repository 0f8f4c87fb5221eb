//! The gRPC types, and finding, starting and connecting to the daemon.
