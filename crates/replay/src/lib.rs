//! An ACP agent that replays a script, with no model. The demo, the tests and the benchmarks use it.
//!
//! ```json
//! {"scenes": [{
//!   "when": {"role": "implementer"},
//!   "steps": [
//!     {"write": {"path": "{{unit}}.txt", "content": "done"}},
//!     {"submit": {"summary": "Wrote {{unit}}.txt"}}
//!   ]
//! }]}
//! ```
//!
//! `script.rs` describes the whole format. Nothing is kept between processes.

mod agent;
mod mcp;
mod script;
#[cfg(test)]
mod tests;
mod turn;

use std::io;
use std::path::Path;

use agent_client_protocol::ByteStreams;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use self::script::Script;

/// Speaks ACP on stdio until the client hangs up. An `exit` step ends the process.
pub fn serve(script: &Path) -> io::Result<()> {
    let script = Script::load(script)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Unlike the crate's `Stdio`, these write out what was said before an `exit`.
    let stdio = ByteStreams::new(tokio::io::stdout().compat_write(), tokio::io::stdin().compat());
    let ending = runtime.block_on(agent::run(script, stdio));
    // A thread may still wait for input, or for an MCP call's answer.
    runtime.shutdown_background();
    match ending.map_err(io::Error::other)? {
        Some(code) => std::process::exit(code),
        None => Ok(()),
    }
}
