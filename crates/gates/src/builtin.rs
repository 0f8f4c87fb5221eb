//! Checks that need no command.

use maverick_core::scope::{FileScope, covers};
use maverick_core::text;
use maverick_core::verdict::{SCOPE, Verdict};

/// Fails if a changed file is one that the bead protects.
pub fn scope(scope: &FileScope, changed: &[String]) -> Option<Verdict> {
    forbid(SCOPE, changed.iter().filter(|path| scope.protects(path)).collect())
}

/// Fails if a changed file is one that the project protects from every bead.
pub fn protected(patterns: &[String], changed: &[String]) -> Option<Verdict> {
    forbid(
        "protected",
        changed
            .iter()
            .filter(|path| patterns.iter().any(|pattern| covers(pattern, path)))
            .collect(),
    )
}

fn forbid(gate: &str, touched: Vec<&String>) -> Option<Verdict> {
    let files = text::quoted(touched);
    (!files.is_empty()).then(|| {
        failure(gate, format!("This bead must not change {files}. Undo the changes there."))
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
