//! Ctrl-C ends the command, except while something has a better use for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

/// Once a process has listened for a signal, the signal no longer ends it by itself.
static ENDS_THE_COMMAND: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let ends = Arc::new(AtomicBool::new(true));
    signal_hook::flag::register_conditional_shutdown(
        signal_hook::consts::SIGINT,
        130,
        ends.clone(),
    )
    .ok();
    ends
});

/// While this lives, its holder deals with Ctrl-C.
pub(crate) struct Handled(());

impl Handled {
    pub(crate) fn by_caller() -> Self {
        ENDS_THE_COMMAND.store(false, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for Handled {
    fn drop(&mut self) {
        ENDS_THE_COMMAND.store(true, Ordering::SeqCst);
    }
}
