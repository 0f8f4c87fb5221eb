//! The table of providers, and settings that change it.

use std::os::unix::fs::symlink;

use maverick_agents::{install_advice, locate, login_paths, providers};
use maverick_core::Permission::{Edit, Full, ReadOnly};
use maverick_core::Stage;
use serde_json::json;

use crate::world::{World, provider};

trials![settings_apply, wrong_settings_are_named, programs_are_found, logins_follow_variables];

async fn settings_apply() {
    let config = json!({
        "agent_providers": {
            "claude": {
                "command": ["npx", "adapter"], "env": {"A": "b"}, "permissions": ["read-only"],
            },
            "mine": {"command": ["mine"]},
            "plain": {"command": ["plain"], "protocol": "command"},
        },
        "runtime": {"bins": {"claude": "/bin/npx"}, "families": {"mine": "openai"}},
    });
    let [claude, mine, plain, cursor] =
        ["claude-code", "mine", "plain", "cursor"].map(|name| provider(config.clone(), name));
    assert_eq!(claude.command, ["/bin/npx", "adapter"]);
    assert_eq!((claude.env["A"].as_str(), &claude.levels[..]), ("b", &[ReadOnly][..]));
    assert_eq!(claude.recommended[&Stage::Judge], claude.recommended[&Stage::Tasks]);
    assert_eq!(claude.recommended[&Stage::Build].model, "sonnet");
    assert_eq!((mine.levels, mine.family), (vec![ReadOnly, Edit, Full], Some("openai".into())));
    assert_eq!((plain.levels, cursor.levels), (vec![Full], vec![ReadOnly, Full]));
}

async fn wrong_settings_are_named() {
    for (config, message, hint) in [
        (json!({"agent_providers": {"codx": {}}}), "`codx` is not built in", "`codex`?"),
        (json!({"runtime": {"bins": {"gemni": "x"}}}), "no provider `gemni`", "`gemini`?"),
        (
            json!({"agent_providers": {"cursor": {"permissions": ["edit"]}}}),
            "cannot honour `edit`",
            "`read-only`, `full`",
        ),
        (json!({"agent_providers": {"codex": {"protocol": "command"}}}), "only ACP", "its own"),
    ] {
        let error = providers(&serde_json::from_value(config).unwrap()).unwrap_err();
        assert!(error.message.contains(message), "{error}");
        assert!(error.hint.as_ref().unwrap().contains(hint), "{error:?}");
    }
}

async fn programs_are_found() {
    let mut world = World::new().await;
    world.env.set("PATH", format!(".:{}", world.path("home").display()));
    let claude = provider(json!({}), "claude-code");
    let advice = || install_advice(&claude, &world.env).unwrap();
    assert!(advice().starts_with("Run `npm install"));

    symlink("/bin/sh", world.path("home/claude")).unwrap();
    assert_eq!(locate(&claude, &world.env), None);
    assert!(advice().starts_with("`claude` is installed, but its ACP adapter is not."));

    symlink("/bin/sh", world.path("home/claude-agent-acp")).unwrap();
    assert_eq!(locate(&claude, &world.env), Some(world.path("home/claude-agent-acp")));
}

async fn logins_follow_variables() {
    let env = [("HOME", "/home/a"), ("CODEX_HOME", "/codex")].into_iter().collect();
    let paths = login_paths(&env);
    for path in
        ["/home/a/.claude.json", "/home/a/.codex", "/codex", "/home/a/.local/share/opencode"]
    {
        assert!(paths.contains(&path.into()), "{path}");
    }
    assert!(!paths.contains(&"/home/a".into()));
}
