//! The queue and the ledger, in SQLite.
