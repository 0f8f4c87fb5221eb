//! GitHub Copilot CLI.

use std::time::Duration;

use maverick_core::{Permission, Result};
use serde_json::json;

use super::{BuiltIn, EVERY_LEVEL, Habits, Place, Tokens};
use crate::inbox::SERVER;
use crate::login::{pick, read_json};
use crate::setup::Setup;

const HOME: Place = Place { variable: "COPILOT_HOME", folder: ".copilot", below: "" };

pub(super) const COPILOT: BuiltIn = BuiltIn {
    name: "copilot",
    command: &["copilot", "--acp"],
    levels: EVERY_LEVEL,
    family: None,
    install: "Run `npm install -g @github/copilot`",
    adapts: None,
    recommended: None,
    places: &[HOME],
    own_variables: &["COPILOT_*"],
    login_variables: &[
        "COPILOT_GH_HOST",
        "COPILOT_GITHUB_TOKEN",
        "COPILOT_MODEL",
        "COPILOT_OFFLINE",
        "COPILOT_PROVIDER_*",
        "GH_HOST",
    ],
    history: &["session-state"],
    configure,
    habits: Habits {
        mode: |_| Some("https://agentclientprotocol.com/protocol/session-modes#agent"),
        tokens: Tokens::Process,
        // `disableAllHooks` has no effect over ACP.
        runs_code_from: &[
            ".github/hooks",
            ".github/copilot",
            ".github/extensions",
            ".claude/settings.json",
            ".claude/settings.local.json",
        ],
        needs_folders: true,
        patience: Duration::from_secs(170),
        ..Habits::USUAL
    },
};

const LOGIN_SETTINGS: &[&str] = &[
    "copilotTokens",
    "lastLoggedInUser",
    "loggedInUsers",
    "copilot_tokens",
    "last_logged_in_user",
    "logged_in_users",
];

fn configure(setup: &mut Setup) -> Result<()> {
    let own = read_json(HOME.file(setup, "config.json"))?;
    setup.write_json("config.json", &pick(&own, LOGIN_SETTINGS))?;
    let mut settings = pick(&read_json(HOME.file(setup, "settings.json"))?, &["model"]);
    settings["ide"] = json!({"autoConnect": false});
    setup.write_json("settings.json", &settings)?;
    setup.set("COPILOT_HOME", setup.state_path(""));
    // It unpacks its own code there, which no shared cache may hold.
    for cache in ["COPILOT_CACHE_HOME", "COPILOT_PKG_CACHE_HOME"] {
        setup.set(cache, setup.state_path("cache"));
    }
    setup.add_args(["--no-auto-update", "--no-ask-user", "--disable-builtin-mcps"]);
    // The sandbox decides what can be read. Edits are still asked about.
    setup.add_args(["--no-custom-instructions", "--no-remote-export", "--allow-all-paths"]);

    // With a provider of the user's own it lists no models.
    if let Some(model) = setup.model.take_if(|model| model.required) {
        setup.add_args([format!("--model={}", model.value)]);
        setup.given.model = Some(model.value);
    }
    if let Some(effort) = setup.effort.take_if(|effort| effort.required) {
        setup.add_args([format!("--reasoning-effort={}", effort.value)]);
        setup.given.effort = Some(effort.value);
    }

    let mut tools = vec!["view", "grep", "rg", "glob", "web_fetch"];
    if setup.level >= Permission::Edit {
        tools.extend(["create", "edit", "apply_patch"]);
    }
    if setup.level == Permission::Full {
        tools.extend(["bash", "read_bash", "write_bash", "stop_bash", "list_bash"]);
    }
    let inbox: Vec<_> = setup.tools.iter().map(|tool| format!("{SERVER}-{tool}")).collect();
    setup.add_args([&format!("--allow-tool={SERVER}"), "--available-tools"]);
    setup.add_args(tools);
    setup.add_args(inbox);
    Ok(())
}
