//! The maverick command.
