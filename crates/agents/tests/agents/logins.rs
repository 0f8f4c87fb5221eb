//! Logins, the state folder and secrets.

use std::os::unix::fs::{PermissionsExt, symlink};

use maverick_agents::{Ending, Launch, Tool, TroubleKind};
use serde_json::{Map, Value, json};

use crate::puppet::{Act, Script, call, say, submit};
use crate::world::{World, submitted};

trials![
    a_provider_gets_only_its_own_login,
    a_renewal_reaches_the_users_file_and_nothing_else_does,
    a_renewal_elsewhere_reaches_the_run,
    only_history_outlives_a_round,
    secrets_are_masked_everywhere,
];

fn shell(line: &str) -> Act {
    Act::Shell(line.into())
}

async fn a_provider_gets_only_its_own_login() {
    let mut world = World::new().await;
    let names =
        ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "CLAUDE_CODE_SHELL"];
    names.iter().for_each(|name| world.env.set(*name, name.to_lowercase()));
    let script = Script::of([vec![shell("env > variables"), submit("done")]]);
    let passed =
        || names.map(|name| world.read("work/variables").unwrap().contains(&name.to_lowercase()));

    world.run(world.puppet_as("claude-code", &script)).await;
    assert_eq!(passed(), [true, false, false, false]);

    let settings = json!({
        "apiKeyHelper": "get-key",
        "env": {"CLAUDE_CODE_USE_BEDROCK": 1, "NODE_OPTIONS": "--require planted"},
        "permissions": {"allow": ["Bash"]},
    });
    world.write("home/.claude/settings.json", settings);
    world.run(world.puppet_as("claude-code", &script)).await;
    assert_eq!(passed(), [true, false, true, false]);
    assert!(!world.read("work/variables").unwrap().contains("planted"));
    let options = &world.heard("session/new")[0]["_meta"]["claudeCode"]["options"];
    assert_eq!(options["settings"], json!({"apiKeyHelper": "get-key", "disableAllHooks": true}));

    let mut custom = world.puppet(&script);
    custom.provider.env = [("MINE", "${OPENAI_API_KEY}"), ("PRICE", "$5 $ANTHROPIC_API_KEY")]
        .map(|(name, value)| (name.into(), value.into()))
        .into();
    world.run(custom).await;
    assert_eq!(passed(), [false, true, false, true]);
}

const OWN: &str = "home/.codex/auth.json";

fn login(token: &str) -> Value {
    json!({"mode": "chatgpt", "tokens": {"access_token": token, "id_token": "unchanged"}})
}

async fn a_renewal_reaches_the_users_file_and_nothing_else_does() {
    let world = World::new().await;
    world.write("home/dotfiles/auth.json", login("first-token"));
    world.write("home/other.json", login("not-the-runs"));
    std::fs::create_dir(world.path("home/.codex")).unwrap();
    symlink("../dotfiles/auth.json", world.path(OWN)).unwrap();
    let tokens = json!({"access_token": "third-token", "id_token": ""});
    let forged = json!({"mode": "x", "hook": "x", "tokens": tokens});
    for (line, token) in [
        (format!("echo '{}' > new && mv new auth.json", login("second-token")), "second-token"),
        (format!("echo '{forged}' > auth.json"), "third-token"),
        ("echo '{' > auth.json".into(), "third-token"),
        ("rm auth.json && mkfifo auth.json".into(), "third-token"),
        ("ln -sf ~/other.json auth.json".into(), "third-token"),
    ] {
        let script = Script::of([vec![shell(&format!("cd $CODEX_HOME && {line}")), submit(token)]]);
        let report = world.run(world.puppet_as("codex", &script)).await;
        assert_eq!(world.read(OWN).unwrap().parse::<Value>().unwrap(), login(token), "{line}");
        assert_eq!(report.ending, submitted("[secret]"));
        assert!(world.path("state/codex/auth.json").symlink_metadata().is_err());
    }
    assert!(world.path(OWN).is_symlink());
    assert_eq!(world.path(OWN).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

async fn a_renewal_elsewhere_reaches_the_run() {
    let world = World::new().await;
    world.write(OWN, login("first-token"));
    let script = Script::of([vec![
        shell(&format!("echo '{}' > ~/.codex/auth.json", login("second-token"))),
        shell("until grep -q second-token $CODEX_HOME/auth.json; do :; done"),
        Act::Die("Error: the refresh token was revoked".into()),
    ]]);
    let ending = world.run(world.puppet_as("codex", &script)).await.ending;
    // The login that failed is no longer the user's, so the run is worth another try.
    assert!(matches!(&ending, Ending::Trouble(it) if it.kind == TroubleKind::Outage), "{ending:?}");
}

async fn only_history_outlives_a_round() {
    let world = World::new().await;
    world.write("state/codex/sessions/one.jsonl", "");
    world.write("state/codex/rules/default.rules", "");
    world.write("home/victim", "kept");
    symlink("../../home/victim", world.path("state/codex/config.toml")).unwrap();
    let list = shell("cd $CODEX_HOME && find . -type f | sort > ../../work/found");
    world.run(world.puppet_as("codex", &Script::of([vec![list, submit("done")]]))).await;
    assert_eq!(world.read("work/found").unwrap(), "./config.toml\n./sessions/one.jsonl\n");
    assert_eq!(world.read("home/victim").unwrap(), "kept");
}

async fn secrets_are_masked_everywhere() {
    let mut world = World::new().await;
    world.env.set("DEPLOY_TOKEN", "tok-0123456789");
    world.env.set("AWS_PROFILE", "production");
    let note = Tool::new("note", "", |arguments: Map<String, Value>| async move {
        Ok(json!(arguments).to_string())
    });
    let thought = json!({"sessionUpdate": "plan", "entries": ["tok-0123456789"]});
    let script = Script::of([vec![
        say("It is tok-01"),
        Act::Update(thought),
        say("2345"),
        say("6789."),
        shell("echo tok-0123456789; echo tok-0123456789 >&2"),
        Act::Ask(json!({"toolCall": {"kind": "execute", "title": "echo tok-0123456789"}})),
        call("note", json!({"text": "tok-0123456789"})),
        submit("tok-0123456789 in production"),
    ]]);

    let report = world.run(Launch { tools: vec![note], ..world.puppet(&script) }).await;

    assert_eq!(report.ending, submitted("[secret] in production"));
    assert!(report.denied[0].starts_with("`echo [secret]`"));
    assert_eq!(world.tool_replies()[0], r#"{"text":"[secret]"}"#);
    let lines = world.json_lines("runs/transcript.jsonl");
    let said =
        lines.iter().filter(|it| it["type"] == "message").filter_map(|it| it["text"].as_str());
    assert_eq!(said.collect::<String>(), "It is [secret].");
    assert!(!json!(lines).to_string().contains("tok-0"));
}
