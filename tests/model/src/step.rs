//! The steps of a script, and the tool calls that they are for each agent.

use std::path::Path;

use serde_json::{Value, json};

use crate::{Agent, history};

/// Paths are relative to the workspace. A step is tried even if the agent offers no tool for it.
#[derive(Clone, Debug)]
pub enum Step {
    Read(String),
    /// Creates or replaces a file.
    Write {
        path: String,
        content: String,
    },
    /// Replaces one whole line.
    Edit {
        path: String,
        old: String,
        new: String,
    },
    Shell(String),
    /// A tool of the MCP server `maverick`.
    Call {
        tool: String,
        arguments: Value,
    },
    /// Ends the turn with this text.
    Say(String),
    /// Fails with this HTTP status, as often as the agent tries again.
    Status(u16),
    /// Never answers.
    Hang,
}

/// One answer of the model's.
pub(crate) enum Move {
    Tool(String, Value),
    /// JavaScript for Codex's one tool.
    Code(String),
    Say(String),
    Status(u16),
    Hang,
}

impl Step {
    pub fn read(path: &str) -> Self {
        Self::Read(path.into())
    }

    pub fn write(path: &str, content: &str) -> Self {
        Self::Write { path: path.into(), content: content.into() }
    }

    pub fn edit(path: &str, old: &str, new: &str) -> Self {
        Self::Edit { path: path.into(), old: old.into(), new: new.into() }
    }

    pub fn shell(command: &str) -> Self {
        Self::Shell(command.into())
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::Call { tool: tool.into(), arguments }
    }

    pub fn say(text: &str) -> Self {
        Self::Say(text.into())
    }

    pub(crate) fn moves(&self, agent: Agent, body: &Value) -> Vec<Move> {
        let full = |path: &str| Path::new(&history::workspace(body)).join(path);
        let tool = |name: &str, arguments| Move::Tool(name.to_owned(), arguments);
        let first = match (agent, self) {
            // These two change only a file that they have read.
            (
                Agent::Claude | Agent::OpenCode,
                Self::Write { path, .. } | Self::Edit { path, .. },
            ) => Self::read(path).moves(agent, body),
            // It creates only a new file, in a folder that exists.
            (Agent::Copilot, Self::Write { path, .. }) => {
                let folder = path.rsplit_once('/').map(|(folder, _)| ("create_folder", folder));
                let calls = folder.into_iter().chain([("delete_file", path.as_str())]);
                calls
                    .flat_map(|(tool, path)| {
                        Self::call(tool, json!({"path": path})).moves(agent, body)
                    })
                    .collect()
            }
            _ => Vec::new(),
        };
        let last = match self {
            Self::Say(text) => Move::Say(text.clone()),
            Self::Status(status) => Move::Status(*status),
            Self::Hang => Move::Hang,
            Self::Read(path) => match agent {
                Agent::Claude => tool("Read", json!({"file_path": full(path)})),
                Agent::Codex => Move::Code(format!(
                    "const path = {}; text(ALL_TOOLS.some(tool => tool.name == 'exec_command') \
                     ? await tools.exec_command({{cmd: `cat '${{path}}'`}}) \
                     : await tools.mcp__maverick__read_file({{path}}))",
                    json!(path),
                )),
                Agent::Gemini => tool("read_file", json!({"file_path": full(path)})),
                Agent::Copilot => tool("view", json!({"path": full(path)})),
                Agent::OpenCode => tool("read", json!({"filePath": full(path)})),
            },
            Self::Write { path, content } => match agent {
                Agent::Claude => {
                    tool("Write", json!({"file_path": full(path), "content": content}))
                }
                Agent::Codex => code("apply_patch", &add_file(path, content)),
                Agent::Gemini => {
                    tool("write_file", json!({"file_path": full(path), "content": content}))
                }
                Agent::Copilot => tool("create", json!({"path": full(path), "file_text": content})),
                Agent::OpenCode => {
                    tool("write", json!({"filePath": full(path), "content": content}))
                }
            },
            Self::Edit { path, old, new } => match agent {
                Agent::Claude => tool(
                    "Edit",
                    json!({"file_path": full(path), "old_string": old, "new_string": new}),
                ),
                Agent::Codex => {
                    code("apply_patch", &patch("Update", path, &format!("@@\n-{old}\n+{new}\n")))
                }
                Agent::Gemini => tool(
                    "replace",
                    json!({
                        "file_path": full(path), "old_string": old, "new_string": new,
                        "instruction": "Edit",
                    }),
                ),
                Agent::Copilot => {
                    tool("edit", json!({"path": full(path), "old_str": old, "new_str": new}))
                }
                Agent::OpenCode => tool(
                    "edit",
                    json!({"filePath": full(path), "oldString": old, "newString": new}),
                ),
            },
            Self::Shell(command) => match agent {
                Agent::Claude => tool("Bash", json!({"command": command})),
                Agent::Codex => code("exec_command", &json!({"cmd": command})),
                Agent::Gemini => {
                    tool("run_shell_command", json!({"command": command, "dir_path": full("")}))
                }
                Agent::Copilot | Agent::OpenCode => {
                    let command = format!("cd '{}' && {command}", history::workspace(body));
                    tool("bash", json!({"command": command, "description": "A scripted command"}))
                }
            },
            Self::Call { tool: name, arguments } => match agent {
                Agent::Claude => tool(&format!("mcp__maverick__{name}"), arguments.clone()),
                Agent::Codex => code(&format!("mcp__maverick__{name}"), arguments),
                Agent::Gemini => tool(&format!("mcp_maverick_{name}"), arguments.clone()),
                Agent::Copilot => tool(&format!("maverick-{name}"), arguments.clone()),
                Agent::OpenCode => tool(&format!("maverick_{name}"), arguments.clone()),
            },
        };
        first.into_iter().chain([last]).collect()
    }
}

fn code(tool: &str, argument: &Value) -> Move {
    Move::Code(format!("text(await tools.{tool}({argument}))"))
}

fn add_file(path: &str, content: &str) -> Value {
    patch("Add", path, &content.lines().map(|line| format!("+{line}\n")).collect::<String>())
}

fn patch(verb: &str, path: &str, lines: &str) -> Value {
    json!(format!("*** Begin Patch\n*** {verb} File: {path}\n{lines}*** End Patch"))
}
