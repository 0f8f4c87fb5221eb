//! Node projects: their package manager, and the scripts that they have.

use maverick_core::config::Validation;
use serde_json::Value;

use super::{Project, words};

pub(super) fn commands(project: &Project) -> Option<Validation> {
    if !project.has("package.json") {
        return None;
    }
    let package: Value = serde_json::from_str(&project.text("package.json")).unwrap_or_default();
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let (name, version) = declared.split_once('@').unwrap_or((declared, ""));
    let manager = match name {
        "npm" | "pnpm" | "yarn" | "bun" => name,
        _ if project.has("pnpm-lock.yaml") => "pnpm",
        _ if project.has("yarn.lock") => "yarn",
        _ if project.has("bun.lock") || project.has("bun.lockb") => "bun",
        _ if project.has("pnpm-workspace.yaml") => "pnpm",
        _ => "npm",
    };
    let is_modern_yarn =
        project.has(".yarnrc.yml") || !version.is_empty() && !version.starts_with("1.");
    // With `CI` set, pnpm and Yarn otherwise refuse to update the lockfile.
    let (install, exec) = match manager {
        "npm" => ("install --no-audit --no-fund", "exec --no --"),
        "pnpm" => ("install --no-frozen-lockfile", "exec"),
        "yarn" if is_modern_yarn => ("install --no-immutable", "run"),
        _ => ("install", "run"),
    };
    let borrows =
        ["pnpm", "yarn"].contains(&manager) && !project.runs(manager) && project.runs("corepack");
    let command =
        |line: &str| words(&format!("{} {manager} {line}", if borrows { "corepack" } else { "" }));
    let script = |names: &[&str]| {
        let name =
            names.iter().find(|name| package["scripts"][name].as_str().is_some_and(is_check));
        name.map(|name| command(&format!("run {name}")))
    };
    let compiler = || {
        let mut lists = ["dependencies", "devDependencies"].into_iter();
        let has_it = lists.any(|list| package[list]["typescript"].is_string());
        // A configuration that only refers to others checks nothing unless it is built.
        let refers = project.text("tsconfig.json").contains("\"references\"");
        let line = format!("{exec} tsc {}", if refers { "--build" } else { "--noEmit" });
        (has_it && project.has("tsconfig.json")).then(|| command(&line))
    };
    let typecheck = script(&["typecheck", "type-check", "check-types", "check:types"]);
    Some(Validation {
        sync_cmd: command(install),
        format_cmd: script(&["format", "fmt"]).unwrap_or_default(),
        lint_cmd: script(&["lint"]).unwrap_or_default(),
        typecheck_cmd: typecheck.or_else(compiler).unwrap_or_default(),
        test_cmd: script(&["test", "test:ci", "test:run", "test:unit"]).unwrap_or_default(),
        ..Validation::default()
    })
}

/// Whether a script does something, and ends.
fn is_check(script: &str) -> bool {
    let watches = script.split_whitespace().any(|word| ["--watch", "--watchAll"].contains(&word));
    !(script.trim().is_empty() || script.contains("no test specified") || watches)
}
