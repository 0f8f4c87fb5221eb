//! What a later run must know of a session, kept where the agent cannot write.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Ending;
use crate::setup::Setup;

#[derive(Serialize, Deserialize)]
pub(super) struct Memo {
    session: String,
    /// The workspace, and the folder that the agent started in.
    folders: [PathBuf; 2],
    /// Agents count this on through a loaded session, and do not say where they took it up.
    pub(super) cost: Option<f64>,
    /// The agent may no longer know its task.
    forgotten: bool,
}

impl Memo {
    pub(super) fn read(setup: &Setup, session: &str) -> Option<Self> {
        let memo: Self = serde_json::from_slice(&std::fs::read(path(setup)).ok()?).ok()?;
        (memo.session == session).then_some(memo)
    }

    pub(super) fn write(setup: &Setup, session: &str, cost: Option<f64>, ending: &Ending) {
        let forgotten =
            setup.habits.forgets_broken_turns && !matches!(ending, Ending::Submitted(_));
        let memo = Self { session: session.to_owned(), folders: folders(setup), cost, forgotten };
        let json = serde_json::to_vec(&memo).unwrap_or_default();
        if let Err(error) = fs_err::write(path(setup), json) {
            tracing::warn!(%error, "A session is not noted for its next run");
        }
    }

    /// A real agent's history is full of absolute paths, so it is of no use in another folder.
    pub(super) fn is_useless(&self, setup: &Setup) -> bool {
        self.forgotten || (setup.built_in.is_some() && self.folders != folders(setup))
    }
}

fn folders(setup: &Setup) -> [PathBuf; 2] {
    [setup.workspace.clone(), setup.cwd.clone()]
}

fn path(setup: &Setup) -> PathBuf {
    setup.state_dir.with_extension("json")
}
