//! Codex, through its ACP adapter.

use std::time::Duration;

use maverick_core::{Permission, Result};
use serde_json::{Value, json};

use super::{BuiltIn, EVERY_LEVEL, Habits, Place};
use crate::inbox::SERVER;
use crate::login::{pick, read_settings};
use crate::setup::Setup;

const HOME: Place = Place { variable: "CODEX_HOME", folder: ".codex", below: "" };

pub(super) const CODEX: BuiltIn = BuiltIn {
    name: "codex",
    command: &["codex-acp"],
    levels: EVERY_LEVEL,
    family: Some("openai"),
    install: "Run `npm install -g @agentclientprotocol/codex-acp`",
    adapts: Some("codex"),
    recommended: Some([
        ("gpt-6-astra", Some("high")),
        ("gpt-6-astra", Some("medium")),
        ("gpt-6-sol", Some("high")),
        ("gpt-6-sol", Some("medium")),
    ]),
    places: &[HOME],
    own_variables: &["CODEX_*", "INITIAL_AGENT_MODE", "DEFAULT_AUTH_REQUEST", "APP_SERVER_LOGS"],
    login_variables: &[
        "OPENAI_*",
        "CODEX_ACCESS_TOKEN",
        "CODEX_API_KEY",
        "CODEX_CA_CERTIFICATE",
        "CODEX_PATH",
    ],
    history: &["sessions"],
    configure,
    habits: Habits {
        // In `read-only` it asks before each edit. Its own sandbox cannot start inside ours, so
        // the shell works only with that turned off.
        mode: |level| {
            Some(if level == Permission::Full { "agent-full-access" } else { "read-only" })
        },
        reads_by_shell: true,
        needs_folders: true,
        patience: Duration::from_secs(280),
        ..Habits::USUAL
    },
};

const LOGIN_SETTINGS: &[&str] = &[
    "model",
    "model_provider",
    "chatgpt_base_url",
    "openai_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
];

/// Features that start programs, bring tools of their own, or never give up.
const TURNED_OFF: &[&str] = &[
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "multi_agent",
    "plugins",
    "shell_snapshot",
    "skill_mcp_dependency_install",
    "tool_suggest",
    "unbounded_connection_retries",
];

fn configure(setup: &mut Setup) -> Result<()> {
    let mut config = log_in(setup)?;
    for feature in TURNED_OFF {
        config["features"][feature] = json!(false);
    }
    config["features"]["shell_tool"] = json!(setup.level == Permission::Full);
    config["check_for_update_on_startup"] = json!(false);
    config["projects"][setup.workspace.to_string_lossy().as_ref()] =
        json!({"trust_level": "untrusted"});
    setup.write("config.toml", toml::to_string(&config)?.as_bytes())?;
    setup.set("CODEX_HOME", setup.state_path(""));
    setup.set("NO_BROWSER", "1");

    // Its requests to the model leave out the tools of MCP servers.
    let tools = setup.tools.iter().map(|tool| format!("mcp__{SERVER}__{tool}"));
    let tools = maverick_core::text::quoted(tools);
    setup.note = format!("Besides the tools listed for you, you have these: {tools}.");
    Ok(())
}

/// Returns the user's settings that are about logging in.
fn log_in(setup: &mut Setup) -> Result<Value> {
    let own = read_settings(HOME.file(setup, "config.toml"), |text| Ok(toml::from_str(text)?))?;
    let mut config = pick(&own, LOGIN_SETTINGS);
    let name = own["model_provider"].as_str().unwrap_or_default();
    let mut provider = own["model_providers"][name].clone();
    let headers = provider["env_http_headers"].as_object().into_iter().flat_map(|h| h.values());
    let variables: Vec<_> =
        headers.chain([&provider["env_key"]]).filter_map(Value::as_str).collect();
    setup.pass_secrets(&variables);
    if name.starts_with("amazon-bedrock") {
        setup.pass(&["AWS_*"]);
    }
    if provider["base_url"].is_string() {
        provider["request_max_retries"] = json!(1);
        provider["stream_max_retries"] = json!(1);
    }
    if provider.is_object() {
        config["model_providers"][name] = provider;
    }
    setup
        .secrets
        .add_tokens(&pick(&config["model_providers"][name], &["experimental_bearer_token"]));

    let shared = setup.share(HOME.file(setup, "auth.json"), "auth.json")?;
    let has_key =
        ["CODEX_API_KEY", "OPENAI_API_KEY"].iter().any(|key| setup.env.get(key).is_some());
    if has_key && !shared {
        setup.set("DEFAULT_AUTH_REQUEST", json!({"methodId": "api-key"}));
    }
    Ok(config)
}
