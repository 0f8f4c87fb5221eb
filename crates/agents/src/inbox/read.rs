//! Reading and searching, for an agent that can otherwise do so only with its shell.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::overrides::OverrideBuilder;
use maverick_core::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Tool;
use crate::folder;
use crate::workspace::Workspace;

const MAX_ANSWER: usize = 32 << 10;
const MAX_MATCH: usize = 400;
const MAX_DEPTH: usize = 64;

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// Relative to the workspace.
    path: PathBuf,
    /// The first line to show, from 1.
    line: Option<usize>,
    /// The most lines to show.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Files {
    /// A folder or a file, relative to the workspace; all of it by default.
    #[serde(default)]
    path: PathBuf,
    /// Only the files that match, such as `*.rs`.
    glob: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A regular expression. Begin it with `(?i)` to ignore case.
    pattern: String,
    #[serde(flatten)]
    files: Files,
}

pub(crate) fn read_tools(workspace: &Arc<Workspace>) -> [Tool; 3] {
    [
        tool(workspace, "read_file", "Shows a file of the workspace.", read_file),
        tool(workspace, "list_files", "Lists the files that git does not ignore.", list_files),
        tool(workspace, "search", "Finds lines in the files that git does not ignore.", search),
    ]
}

fn tool<A: DeserializeOwned + JsonSchema + Send + 'static>(
    workspace: &Arc<Workspace>,
    name: &'static str,
    description: &'static str,
    work: fn(&Workspace, A) -> Result<String>,
) -> Tool {
    let workspace = workspace.clone();
    let handler = move |arguments| {
        let workspace = workspace.clone();
        async move { tokio::task::spawn_blocking(move || work(&workspace, arguments)).await? }
    };
    Tool::new(name, description, handler).read_only()
}

fn read_file(workspace: &Workspace, Read { path, line, limit }: Read) -> Result<String> {
    let content = folder::read(&workspace.dir, &workspace.resolve(&path)?);
    let content = content.context(|| format!("Cannot read `{}`", path.display()))?;
    let mut answer = String::new();
    let text = String::from_utf8_lossy(&content);
    let lines = (1..).zip(text.split_inclusive('\n')).skip(line.unwrap_or(1).saturating_sub(1));
    for (number, line) in lines.take(limit.unwrap_or(usize::MAX)) {
        if !answer.is_empty() && answer.len() + line.len() > MAX_ANSWER {
            return Ok(format!("{answer}\n[The file goes on at `line` {number}]"));
        }
        answer.push_str(&line[..line.floor_char_boundary(MAX_ANSWER)]);
    }
    Ok(answer)
}

fn list_files(workspace: &Workspace, files: Files) -> Result<String> {
    gather(workspace, &files, |path| vec![path.display().to_string()])
}

fn search(workspace: &Workspace, Search { pattern, files }: Search) -> Result<String> {
    let pattern = regex::Regex::new(&pattern).context(|| "The `pattern` is wrong")?;
    gather(workspace, &files, |path| {
        let content = folder::read(&workspace.dir, path).ok().filter(|bytes| !bytes.contains(&0));
        let content = content.unwrap_or_default();
        let show = |(number, line): (usize, &str)| {
            format!("{}:{number}:{}", path.display(), &line[..line.floor_char_boundary(MAX_MATCH)])
        };
        let text = String::from_utf8_lossy(&content);
        let found = (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line));
        found.take(MAX_ANSWER).map(show).collect()
    })
}

/// The lines that `describe` gives for each of the files, as far as there is room.
fn gather(
    workspace: &Workspace,
    files: &Files,
    describe: impl Fn(&Path) -> Vec<String>,
) -> Result<String> {
    let start = workspace.resolve(&files.path)?;
    let found = workspace.dir.metadata(Path::new(".").join(&start));
    found.context(|| format!("Cannot read `{}`", files.path.display()))?;
    let mut globs = OverrideBuilder::new("");
    files.glob.as_ref().map(|glob| globs.add(glob)).transpose()?;
    let globs = globs.build()?;
    let mut answer = String::new();
    let mut visit = |path: &Path| {
        let wanted = !globs.matched(path, false).is_ignore();
        for line in if wanted { describe(path) } else { Vec::new() } {
            if answer.len() > MAX_ANSWER {
                answer.push_str("[There is more: narrow the `path` or the `glob`]");
                return ControlFlow::Break(());
            }
            answer.extend([&line, "\n"]);
        }
        ControlFlow::Continue(())
    };
    let _ = walk(&workspace.dir, Path::new(""), &start, &mut Vec::new(), &mut visit)?;
    Ok(if answer.is_empty() { "Nothing found".to_owned() } else { answer })
}

/// Visits the files under `start` in order. The `ignore` crate's own walk goes by full paths,
/// which a link could lead out of the workspace.
fn walk(
    dir: &Dir,
    at: &Path,
    start: &Path,
    rules: &mut Vec<Gitignore>,
    visit: &mut impl FnMut(&Path) -> ControlFlow<()>,
) -> io::Result<ControlFlow<()>> {
    let mut entries: Vec<_> = dir.entries()?.collect::<io::Result<_>>()?;
    entries.sort_by_cached_key(cap_std::fs::DirEntry::file_name);
    rules.push(ignore_rules(dir, at));
    for entry in entries.iter().filter(|entry| entry.file_name() != ".git") {
        let (path, is_dir) = (at.join(entry.file_name()), entry.file_type()?.is_dir());
        let mut verdicts = rules.iter().rev().map(|rules| rules.matched(&path, is_dir));
        let ignored = verdicts.find(|verdict| !verdict.is_none()).is_some_and(|v| v.is_ignore());
        if !start.starts_with(&path) && (ignored || !path.starts_with(start)) {
            continue;
        }
        let flow = match is_dir.then(|| entry.open_dir()) {
            None => visit(&path),
            Some(Ok(dir)) if rules.len() < MAX_DEPTH => walk(&dir, &path, start, rules, visit)?,
            Some(_) => continue,
        };
        if flow.is_break() {
            return Ok(flow);
        }
    }
    rules.pop();
    Ok(ControlFlow::Continue(()))
}

fn ignore_rules(dir: &Dir, at: &Path) -> Gitignore {
    let content = folder::read(dir, Path::new(".gitignore")).unwrap_or_default();
    let mut rules = GitignoreBuilder::new(at);
    for line in String::from_utf8_lossy(&content).lines() {
        // Git also passes over a line that is no pattern.
        let _ = rules.add_line(None, line);
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
