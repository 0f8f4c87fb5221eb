//! Answers an agent's requests for permission by what a call does, never by what it is called.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use maverick_core::{Error, Permission, Result};
use serde_json::Value;

use crate::inbox::{Desk, SERVER, Spec};
use crate::setup::Setup;
use crate::workspace::Workspace;

/// The most calls that are remembered, and the most that is of each.
const MAX_CALLS: usize = 128;
const MAX_PATH_BYTES: usize = 64 << 10;
const MAX_TEXT: usize = 4096;

/// The fields in which agents name the files of an edit.
const PATH_FIELDS: [&str; 7] =
    ["path", "file_path", "filePath", "fileName", "notebook_path", "movePath", "move_path"];

/// What is known of the latest calls. A request may hold little more than a call's id.
#[derive(Default)]
pub(super) struct Calls(VecDeque<Call>);

#[derive(Default)]
pub(super) struct Call {
    id: String,
    pub(super) kind: String,
    pub(super) title: String,
    /// Every name and title that it has had.
    names: BTreeSet<String>,
    /// The MCP server and tool, from an agent that gives them apart.
    mcp: Option<(String, String)>,
    has_command: bool,
    paths: BTreeSet<String>,
    /// Beyond the limit no more paths are kept, and the call cannot be judged.
    path_bytes: usize,
    pub(super) was_asked: bool,
}

impl Calls {
    /// Adds a `tool_call`, a `tool_call_update` or the `toolCall` of a request.
    pub(super) fn merge(&mut self, update: &Value) -> &mut Call {
        let id = short(&update["toolCallId"]).unwrap_or_default();
        let known = self.0.iter().position(|call| call.id == id);
        let earlier = known.and_then(|at| self.0.remove(at));
        let mut call = earlier
            .filter(|_| !id.is_empty() && update["sessionUpdate"] != "tool_call")
            .unwrap_or_default();
        call.id = id;
        call.absorb(update);
        self.0.truncate(MAX_CALLS - 1);
        self.0.push_front_mut(call)
    }
}

impl Call {
    /// `meta` is the `_meta` of the request.
    pub(super) async fn judge(
        &self,
        meta: &Value,
        setup: &Setup,
        desk: &Desk,
        workspace: &Workspace,
    ) -> Result<()> {
        // Codex asks about MCP calls as it does about commands, and marks them where the model
        // cannot.
        let is_mcp = meta["is_mcp_tool_approval"] == true && self.mcp.is_some();
        if (is_mcp || self.kind != "execute") && desk.specs().any(|spec| self.is(spec)) {
            return Ok(());
        }
        let level = setup.level;
        let needs = |needed: Permission, what: &str| {
            let refusal =
                Error::refused(format!("`{}` {what}, which `{level}` does not allow", self.title));
            let hint = format!("It takes `--permission {needed}`, within `runtime.maxPermission`");
            if level >= needed { Ok(()) } else { Err(refusal.hint(hint)) }
        };
        match self.kind.as_str() {
            "read" | "search" | "think" | "fetch" => Ok(()),
            "edit" | "delete" | "move" => {
                needs(Permission::Edit, "changes files")?;
                if self.paths.is_empty() || self.path_bytes > MAX_PATH_BYTES {
                    needs(Permission::Full, "changes files that cannot be checked")?;
                }
                let mut files = Vec::new();
                for path in &self.paths {
                    files.push(workspace.editable(&from(&setup.cwd, Path::new(path))).await?);
                }
                if setup.habits.needs_folders {
                    // If that fails, so does the edit, and the agent hears why.
                    files
                        .iter()
                        .filter_map(|file| file.parent())
                        .for_each(|it| drop(workspace.create_folder(it)));
                }
                Ok(())
            }
            "execute" => needs(Permission::Full, "runs a command"),
            "switch_mode" => Err(Error::refused("A run cannot change its mode")),
            _ => needs(Permission::Full, "could do anything"),
        }
    }

    /// Whether the agent did, unasked, what the level forbids.
    pub(super) fn breaks(&self, level: Permission) -> bool {
        let is_ours = self.mcp.as_ref().is_some_and(|(server, _)| server == SERVER);
        level < Permission::Full && self.kind == "execute" && !is_ours && !self.was_asked
    }

    fn is(&self, tool: &Spec) -> bool {
        if let Some((server, name)) = &self.mcp {
            return server == SERVER && name == tool.name;
        }
        let is_named = self.names.iter().any(|name| {
            let name = name.split('(').next().unwrap_or_default();
            let Some(prefix) = name.strip_suffix(tool.name) else { return false };
            let words = prefix.split(|c: char| !c.is_alphanumeric());
            matches!(
                words.filter(|word| !matches!(*word, "" | "mcp")).collect::<Vec<_>>()[..],
                [] | [SERVER]
            )
        });
        is_named
            && matches!(self.kind.as_str(), "" | "other")
            && (!self.has_command || tool.takes("command"))
    }

    fn absorb(&mut self, update: &Value) {
        if self.kind != "execute" {
            self.kind = short(&update["kind"]).unwrap_or(std::mem::take(&mut self.kind));
        }
        self.title = short(&update["title"]).unwrap_or(std::mem::take(&mut self.title));
        if self.names.len() < 8 {
            self.names.extend(["name", "title"].iter().filter_map(|field| short(&update[field])));
        }
        let input = &update["rawInput"];
        self.has_command |= input.get("command").is_some();
        if self.kind == "execute" && !self.has_command {
            self.mcp = short(&input["server"]).zip(short(&input["tool"])).or(self.mcp.take());
        }
        for field in ["locations", "content", "rawInput"] {
            self.gather_paths(&update[field]);
        }
    }

    fn gather_paths(&mut self, value: &Value) {
        for (key, value) in value.as_object().into_iter().flatten() {
            match value.as_str().filter(|_| PATH_FIELDS.contains(&key.as_str())) {
                Some(path) if self.paths.contains(path) => {}
                Some(path) => {
                    self.path_bytes += path.len();
                    self.paths.extend((self.path_bytes <= MAX_PATH_BYTES).then(|| path.to_owned()));
                }
                None => self.gather_paths(value),
            }
        }
        value.as_array().into_iter().flatten().for_each(|item| self.gather_paths(item));
    }
}

/// A path as the agent means it from its own folder.
fn from(cwd: &Path, path: &Path) -> PathBuf {
    match (cwd.parent(), path.strip_prefix("..")) {
        (Some(parent), Ok(rest)) => from(parent, rest),
        _ => cwd.join(path),
    }
}

/// Longer texts are left out, not cut: a cut could fall inside a secret.
fn short(value: &Value) -> Option<String> {
    value.as_str().filter(|text| text.len() <= MAX_TEXT).map(str::to_owned)
}
