//! The repository's scripts that a granted command names. Their content is part of the grant, so
//! that an edit needs consent again.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use maverick_core::config::Hook;
use maverick_core::text;

const SCRIPTS: &[&str] =
    &["sh", "bash", "zsh", "js", "mjs", "cjs", "ts", "py", "rb", "pl", "php", "lua", "mk"];

/// A line for each file, with a digest of what it holds.
pub(crate) fn pin(root: &Path, files: impl IntoIterator<Item = String>) -> String {
    let lines = files.into_iter().filter_map(|file| {
        let digest = text::digest(fs_err::read(root.join(&file)).ok()?);
        Some(format!("\nwith `{file}` as it is now ({})", &digest[..16]))
    });
    lines.collect()
}

/// The files in the checkout that hooks name, and that may be run. What they redirect to is not.
pub(crate) fn hook_scripts(root: &Path, hooks: &[Hook]) -> BTreeSet<String> {
    let mut scripts = BTreeSet::new();
    for hook in hooks {
        let words = match hook.run.shell_line() {
            Some(line) => shell_words(line),
            None => hook.run.words().to_vec(),
        };
        let (mut folders, mut previous) = (vec![root.to_owned()], "");
        for word in &words {
            let name = ["$PWD/", "${PWD}/"]
                .iter()
                .find_map(|prefix| word.strip_prefix(prefix))
                .unwrap_or(word);
            let paths: Vec<_> = folders.iter().map(|folder| folder.join(name)).collect();
            match std::mem::replace(&mut previous, word) {
                "cd" => folders.extend(paths.last().cloned()),
                ">" | "tee" | "touch" => {}
                _ => {
                    let inside = paths
                        .iter()
                        .filter(|path| may_run(path))
                        .filter_map(|path| path.strip_prefix(root).ok());
                    scripts.extend(inside.map(|path| path.display().to_string()));
                }
            }
        }
    }
    scripts
}

fn shell_words(line: &str) -> Vec<String> {
    let spaced = line.replace('>', " > ").replace([';', '&', '|', '<', '(', ')', '`'], " ");
    shlex::split(&spaced).unwrap_or_else(|| spaced.split_whitespace().map(str::to_owned).collect())
}

fn may_run(path: &Path) -> bool {
    let is_script =
        path.extension().is_none_or(|found| SCRIPTS.iter().any(|known| found == *known));
    path.metadata().is_ok_and(|file| file.is_file() && (is_script || file.mode() & 0o111 != 0))
}

#[cfg(test)]
mod tests {
    use maverick_core::config::{CommandLine, HookEvent};

    use super::*;

    #[test]
    fn a_script_is_found_however_the_hook_names_it_and_its_output_is_not() {
        let root = tempfile::tempdir().unwrap();
        fs_err::create_dir(root.path().join("my scripts")).unwrap();
        for file in ["my scripts/guard", "log", "notes.txt"] {
            fs_err::write(root.path().join(file), "").unwrap();
        }
        let absolute = format!("sh '{}/my scripts/guard'", root.path().display());
        for line in [
            "sh 'my scripts/guard' notes.txt >>log",
            "cd 'my scripts'&&sh guard",
            "\"$PWD/my scripts/guard\"|tee log",
            &absolute,
        ] {
            let hook = Hook {
                event: HookEvent::AfterAgentRun,
                run: CommandLine::shell(line),
                timeout_seconds: None,
            };
            assert_eq!(
                Vec::from_iter(hook_scripts(root.path(), &[hook])),
                ["my scripts/guard"],
                "{line}"
            );
        }
    }
}
