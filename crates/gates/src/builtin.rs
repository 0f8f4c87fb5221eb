//! Checks that need no command.

use maverick_core::scope::FileScope;
use maverick_core::text;
use maverick_core::verdict::{SCOPE, Verdict};

/// Fails if a changed file is protected.
pub fn scope(scope: &FileScope, changed: &[String]) -> Option<Verdict> {
    let touched: Vec<_> = changed.iter().filter(|path| scope.protects(path)).collect();
    (!touched.is_empty()).then(|| {
        let files = text::quoted(touched);
        failure(SCOPE, format!("This bead must not change {files}. Undo the changes there."))
    })
}

/// Fails if any of a conflict's files still holds its markers.
pub fn markers(marked: &[String]) -> Option<Verdict> {
    (!marked.is_empty()).then(|| {
        failure("conflict", format!("Conflict markers remain in {}.", text::quoted(marked)))
    })
}

fn failure(gate: &str, output: String) -> Verdict {
    Verdict { gate: gate.to_owned(), command: String::new(), passed: false, output }
}
