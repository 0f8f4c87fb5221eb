//! OpenCode.

use maverick_core::{Permission, Result};
use serde_json::{Value, json};

use super::{BuiltIn, EVERY_LEVEL, Habits, Place, Tokens};
use crate::inbox::SERVER;
use crate::login::read_json;
use crate::secrets::each_string;
use crate::setup::Setup;

const CONFIG: Place = Place { variable: "XDG_CONFIG_HOME", folder: ".config", below: "opencode" };
const DATA: Place = Place { variable: "XDG_DATA_HOME", folder: ".local/share", below: "opencode" };
const STATE: Place =
    Place { variable: "XDG_STATE_HOME", folder: ".local/state", below: "opencode" };

pub(super) const OPENCODE: BuiltIn = BuiltIn {
    name: "opencode",
    command: &["opencode", "acp"],
    levels: EVERY_LEVEL,
    family: None,
    install: "Run `npm install -g opencode-ai`",
    adapts: None,
    recommended: None,
    places: &[CONFIG, DATA, STATE, Place::home(".opencode")],
    own_variables: &["OPENCODE_*"],
    login_variables: &[
        "OPENCODE_API_KEY",
        "OPENCODE_DISABLE_*",
        "ANTHROPIC_API_KEY",
        "DEEPSEEK_API_KEY",
        "GEMINI_API_KEY",
        "GOOGLE_GENERATIVE_AI_API_KEY",
        "GROQ_API_KEY",
        "MISTRAL_API_KEY",
        "OPENAI_API_KEY",
        "OPENROUTER_API_KEY",
        "XAI_API_KEY",
    ],
    history: &[
        "data/opencode/opencode.db",
        "data/opencode/opencode.db-shm",
        "data/opencode/opencode.db-wal",
    ],
    configure,
    habits: Habits {
        mode: |_| Some("build"),
        tokens: Tokens::LastCall,
        // It loads their plugins even when it is told to read no project settings.
        runs_code_from: &[".opencode", "opencode.json", "opencode.jsonc"],
        ..Habits::USUAL
    },
};

const LOGIN_SETTINGS: &[&str] =
    &["provider", "model", "small_model", "enabled_providers", "disabled_providers"];

fn configure(setup: &mut Setup) -> Result<()> {
    let mut config = log_in(setup)?;
    let from = |level, answer| if setup.level >= level { answer } else { "deny" };
    let mut permission = json!({
        "*": "deny",
        "edit": from(Permission::Edit, "ask"),
        "bash": from(Permission::Full, "allow"),
    });
    let harmless = ["read", "grep", "glob", "list", "todowrite", "webfetch", "external_directory"];
    for tool in harmless.into_iter().chain([format!("{SERVER}_*").as_str()]) {
        permission[tool] = json!("allow");
    }
    config["permission"] = permission;
    config["share"] = json!("disabled");
    config["experimental"] = json!({"mcp_timeout": setup.timeout.as_millis()});
    // Formatters and language servers are programs that the repository chooses.
    for feature in ["formatter", "lsp", "snapshot", "autoupdate"] {
        config[feature] = json!(false);
    }
    setup.write_json("opencode.json", &config)?;
    setup.set("OPENCODE_CONFIG", setup.state_path("opencode.json"));
    for kind in ["config", "data", "state", "cache"] {
        setup.set(&format!("XDG_{}_HOME", kind.to_uppercase()), setup.state_path(kind));
    }
    // Otherwise it also reads `~/.opencode`.
    setup.set("OPENCODE_TEST_HOME", setup.state_path(""));
    for feature in ["PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "AUTOUPDATE"] {
        setup.set(&format!("OPENCODE_DISABLE_{feature}"), "1");
    }
    setup.set("OPENCODE_PURE", "1");
    Ok(())
}

/// Returns the user's settings that are about logging in.
fn log_in(setup: &mut Setup) -> Result<Value> {
    let files = ["config.json", "opencode.json", "opencode.jsonc"].map(|n| CONFIG.file(setup, n));
    let named = setup.user_env.get("OPENCODE_CONFIG").map(Into::into);
    let mut layers = files.into_iter().chain([named]).map(read_json).collect::<Result<Vec<_>>>()?;
    layers.extend(setup.user_env.get("OPENCODE_CONFIG_CONTENT").map(json5::from_str).transpose()?);
    let mut config = json!({});
    for key in LOGIN_SETTINGS {
        if let Some(value) = layers.iter().rev().find_map(|layer| layer.get(key)) {
            config[key] = value.clone();
        }
    }
    // With no model named it would send the code to a free one of its maker's.
    let recent = &read_json(STATE.file(setup, "model.json"))?["recent"][0];
    let last_used = recent["providerID"].as_str().zip(recent["modelID"].as_str());
    if let (None, Some((provider, model))) = (config.get("model"), last_used) {
        config["model"] = json!(format!("{provider}/{model}"));
    }
    each_string(&mut config, &mut |text| {
        let names = text.split("{env:").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        setup.pass_secrets(&names.collect::<Vec<_>>());
    });
    setup.share(DATA.file(setup, "auth.json"), "data/opencode/auth.json")?;
    Ok(config)
}
