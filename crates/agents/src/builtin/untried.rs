//! Providers known only from their makers' documentation.
//!
//! Each gets the state folder as its home, so that none of the user's settings applies.

use maverick_core::{Permission, Result};

use super::{BuiltIn, EVERY_LEVEL, Habits, Place};
use crate::setup::Setup;

const CURSOR_LOGIN: Place =
    Place { variable: "XDG_CONFIG_HOME", folder: ".config", below: "cursor" };

pub(super) const CURSOR: BuiltIn = BuiltIn {
    name: "cursor",
    command: &["agent", "acp"],
    // It applies edits only together with its shell.
    levels: &[Permission::ReadOnly, Permission::Full],
    family: None,
    install: "Install the Cursor CLI as https://cursor.com/docs/cli/acp describes",
    adapts: None,
    recommended: None,
    places: &[Place::home(".cursor"), CURSOR_LOGIN],
    own_variables: &["CURSOR_*"],
    login_variables: &["CURSOR_API_KEY", "CURSOR_AUTH_TOKEN"],
    history: &[],
    configure: |setup| {
        setup.share(CURSOR_LOGIN.file(setup, "auth.json"), ".config/cursor/auth.json")?;
        move_home(setup)
    },
    habits: Habits {
        mode: |level| Some(if level == Permission::Full { "agent" } else { "ask" }),
        ..Habits::USUAL
    },
};

pub(super) const KIRO: BuiltIn = BuiltIn {
    name: "kiro",
    command: &["kiro-cli", "acp"],
    levels: EVERY_LEVEL,
    family: Some("anthropic"),
    install: "Install Kiro CLI 1.25 or later from https://kiro.dev",
    adapts: None,
    recommended: Some([
        ("claude-opus-5", Some("xhigh")),
        ("claude-opus-5", Some("high")),
        ("claude-sonnet-5", Some("xhigh")),
        ("claude-sonnet-5", Some("high")),
    ]),
    places: &[
        Place::home(".kiro"),
        Place { variable: "XDG_DATA_HOME", folder: ".local/share", below: "kiro-cli" },
    ],
    own_variables: &["KIRO_*"],
    login_variables: &["KIRO_API_KEY"],
    history: &[],
    configure: move_home,
    habits: Habits::USUAL,
};

pub(super) const ANTIGRAVITY: BuiltIn = BuiltIn {
    name: "antigravity",
    command: &["agy_acp_server.par"],
    levels: EVERY_LEVEL,
    family: Some("google"),
    install: "Download the server that https://zed.dev/acp/agent/antigravity-acp names",
    adapts: Some("agy"),
    recommended: Some([
        ("gemini-3.1-pro-high", None),
        ("gemini-3.1-pro-high", None),
        ("gemini-3.8-flash-high", None),
        ("gemini-3.8-flash-medium", None),
    ]),
    places: &[Place::home(".gemini")],
    own_variables: &["GEMINI_*"],
    login_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    history: &[],
    configure: move_home,
    habits: Habits::USUAL,
};

fn move_home(setup: &mut Setup) -> Result<()> {
    setup.env.retain(|name, _| !(name.starts_with("XDG_") && name.ends_with("_HOME")));
    setup.set("HOME", setup.state_path(""));
    Ok(())
}
