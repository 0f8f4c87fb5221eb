//! Claude Code, through its ACP adapter.

use std::time::Duration;

use maverick_core::{Permission, Result};
use serde_json::json;

use super::{BuiltIn, EVERY_LEVEL, Habits, Place};
use crate::login::{pick, read_json};
use crate::setup::{Setup, matches_any};

const CONFIG: Place = Place { variable: "CLAUDE_CONFIG_DIR", folder: ".claude", below: "" };
const ACCOUNT: Place = Place { variable: "CLAUDE_CONFIG_DIR", folder: "", below: ".claude.json" };

pub(super) const CLAUDE: BuiltIn = BuiltIn {
    name: "claude-code",
    command: &["claude-agent-acp"],
    levels: EVERY_LEVEL,
    family: Some("anthropic"),
    install: "Run `npm install -g @agentclientprotocol/claude-agent-acp`",
    adapts: Some("claude"),
    recommended: Some([
        ("opus", Some("xhigh")),
        ("opus", Some("high")),
        ("sonnet", Some("xhigh")),
        ("sonnet", Some("high")),
    ]),
    places: &[CONFIG, ACCOUNT],
    own_variables: &["CLAUDE*"],
    login_variables: &[
        "ANTHROPIC_*",
        "CLAUDE_CODE_API_KEY_HELPER_TTL_MS",
        "CLAUDE_CODE_CLIENT_*",
        "CLAUDE_CODE_DISABLE_*",
        "CLAUDE_CODE_EXECUTABLE",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
        "CLAUDE_CODE_SKIP_FOUNDRY_AUTH",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_VERTEX",
        "CLOUD_ML_REGION",
        "VERTEX_REGION_*",
    ],
    history: &["projects/*/*"],
    configure,
    habits: Habits {
        mode: |_| Some("default"),
        // It would take any name at all, so a slip must be caught here.
        takes_unlisted: |model| ["claude", "arn:", "["].iter().any(|part| model.contains(part)),
        saves_on_exit: true,
        patience: Duration::from_secs(280),
        ..Habits::USUAL
    },
};

const LOGIN_SETTINGS: &[&str] = &[
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "forceLoginMethod",
    "forceLoginOrgUUID",
];

const CONNECTION: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS"];

fn configure(setup: &mut Setup) -> Result<()> {
    let mut settings = log_in(setup)?;
    setup.set("CLAUDE_CONFIG_DIR", setup.state_path(""));
    setup.suggest("CLAUDE_CODE_MAX_RETRIES", "2");
    setup.set("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
    setup.set("DISABLE_AUTOUPDATER", "1");
    setup.set("MCP_TOOL_TIMEOUT", setup.timeout.as_millis());

    let mut tools = vec!["Read", "Grep", "Glob", "WebFetch", "WebSearch"];
    match setup.level {
        Permission::ReadOnly => {}
        Permission::Edit => tools.extend(["Edit", "Write", "NotebookEdit"]),
        Permission::Full => tools.extend(["Edit", "Write", "NotebookEdit", "Bash"]),
    }
    settings["disableAllHooks"] = json!(true);
    setup.session_meta = json!({"claudeCode": {"options": {
        "settingSources": [],
        "strictMcpConfig": true,
        "allowDangerouslySkipPermissions": false,
        "tools": tools,
        "settings": settings,
    }}});
    Ok(())
}

/// Returns the user's settings that are about logging in.
fn log_in(setup: &mut Setup) -> Result<serde_json::Value> {
    let settings = read_json(CONFIG.file(setup, "settings.json"))?;
    for (name, value) in settings["env"].as_object().into_iter().flatten() {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        setup.user_env.set(name, &value);
        if matches_any(name, CLAUDE.login_variables) || CONNECTION.contains(&name.as_str()) {
            setup.pass(&[name]);
        }
    }
    let uses = |name| setup.user_env.get(name).is_some_and(|on| !matches!(on, "" | "0" | "false"));
    let clouds = [
        (uses("CLAUDE_CODE_USE_BEDROCK"), "AWS_*"),
        (uses("CLAUDE_CODE_USE_VERTEX"), "GOOGLE_*"),
        (uses("CLAUDE_CODE_USE_FOUNDRY"), "AZURE_*"),
    ];
    clouds.into_iter().filter(|(used, _)| *used).for_each(|(_, cloud)| setup.pass(&[cloud]));

    let account = read_json(ACCOUNT.path(&setup.user_env))?;
    setup.write_json(".claude.json", &pick(&account, &["oauthAccount", "primaryApiKey"]))?;
    let shared = setup.share(CONFIG.file(setup, ".credentials.json"), ".credentials.json")?;
    if cfg!(target_os = "macos") && !shared {
        // The login's name in the keychain depends on the folder that it was made for.
        let folder = setup.user_env.get("CLAUDE_CONFIG_DIR").unwrap_or_default().to_owned();
        setup.set("CLAUDE_SECURESTORAGE_CONFIG_DIR", folder);
    }
    Ok(pick(&settings, LOGIN_SETTINGS))
}
