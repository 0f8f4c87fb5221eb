//! Gemini CLI.

use std::time::Duration;

use maverick_core::{Permission, Result};
use serde_json::json;

use super::{BuiltIn, EVERY_LEVEL, Habits, Place};
use crate::inbox::SERVER;
use crate::login::{pick, read_json, read_settings};
use crate::setup::{Setup, matches_any};

const HOME: Place = Place { variable: "GEMINI_CLI_HOME", folder: "", below: ".gemini" };

pub(super) const GEMINI: BuiltIn = BuiltIn {
    name: "gemini",
    command: &["gemini", "--acp"],
    levels: EVERY_LEVEL,
    family: Some("google"),
    install: "Run `npm install -g @google/gemini-cli`",
    adapts: None,
    recommended: Some([("pro", None), ("pro", None), ("pro", None), ("flash", None)]),
    places: &[HOME],
    own_variables: &["GEMINI_*"],
    login_variables: &[
        "CODE_ASSIST_*",
        "GEMINI_API_KEY*",
        "GEMINI_CLI_CUSTOM_HEADERS",
        "GOOGLE_API_KEY",
        "GOOGLE_CLOUD_LOCATION",
        "GOOGLE_CLOUD_PROJECT*",
        "GOOGLE_GEMINI_BASE_URL",
        "GOOGLE_GENAI_*",
        "GOOGLE_VERTEX_BASE_URL",
    ],
    history: &[".gemini/projects.json", ".gemini/tmp/*/chats", ".gemini/tmp/*/.project_root"],
    configure,
    habits: Habits {
        mode: |_| Some("default"),
        runs_code_from: &[".gemini"],
        takes_unlisted: |model| {
            matches!(model, "pro" | "flash" | "flash-lite") || model.starts_with("gem")
        },
        forgets_broken_turns: true,
        patience: Duration::from_secs(50),
        ..Habits::USUAL
    },
};

fn configure(setup: &mut Setup) -> Result<()> {
    let own = read_json(HOME.file(setup, "settings.json"))?;
    log_in(setup, own["security"]["auth"]["selectedType"].as_str())?;

    let mut excluded = vec!["activate_skill", "invoke_agent", "enter_plan_mode", "ask_user"];
    match setup.level {
        Permission::ReadOnly => excluded.extend(["run_shell_command", "write_file", "replace"]),
        Permission::Edit => excluded.push("run_shell_command"),
        Permission::Full => {}
    }
    let others = (setup.cwd != setup.workspace).then_some(&setup.workspace);
    let settings = json!({
        "context": {"includeDirectories": others.as_slice()},
        "security": {
            "auth": pick(&own["security"]["auth"], &["selectedType", "useExternal"]),

        },
        "privacy": pick(&own["privacy"], &["usageStatisticsEnabled"]),
        "general": {"enableAutoUpdate": false, "maxAttempts": 2},
        "tools": {"exclude": excluded},
        "advanced": {"ignoreLocalEnv": true},
        // Waiting for a long tool call looks like a loop to it.
        "model": {"disableLoopDetection": true},
        "hooksConfig": {"enabled": false},
        "skills": {"enabled": false},
        "experimental": {"enableAgents": false},
    });
    setup.write_json(".gemini/settings.json", &settings)?;
    setup.set("GEMINI_CLI_HOME", setup.state_path(""));
    // It connects to MCP servers only in a folder that it trusts.
    setup.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    setup.set("GEMINI_CLI_NO_RELAUNCH", "true");
    setup.set("NO_BROWSER", "true");
    setup.add_args(["--allowed-mcp-server-names", SERVER]);
    Ok(())
}

fn log_in(setup: &mut Setup, method: Option<&str>) -> Result<()> {
    let variables = read_settings(HOME.file(setup, ".env"), |text| {
        let pairs =
            text.lines().filter_map(|line| line.trim_start_matches("export ").split_once('='));
        Ok(pairs
            .map(|(name, value)| (name.trim(), value.trim().trim_matches(['"', '\''])))
            .collect())
    })?;
    for (name, value) in variables.as_object().into_iter().flatten() {
        if matches_any(name, GEMINI.login_variables) {
            setup.suggest(name, value.as_str().unwrap_or_default());
        }
    }
    if method == Some("vertex-ai") || setup.env.get("GOOGLE_GENAI_USE_VERTEXAI").is_some() {
        setup.pass(&["GOOGLE_*"]);
    }
    setup.share(HOME.file(setup, "oauth_creds.json"), ".gemini/oauth_creds.json").map(drop)
}
