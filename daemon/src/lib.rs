//! maverickd: start-up and the gRPC services.
