//! Power is granted, never assumed: trust, consent, the ceiling and hooks.

use maverick_test_world::{World, submit, unit, write};
use serde_json::json;

fn refuelled() -> World {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b")]);
    world
}

fn hook(world: &World, event: &str, run: &str) {
    world.edit_config(|config| {
        config["hooks"] = json!([{"event": event, "run": run, "timeoutSeconds": 1}])
    });
    world.run("allow --yes").ok();
}

#[test]
fn each_refusal_exits_4_and_names_the_way_out_before_anything_changes() {
    let world = refuelled();
    world.edit_config(|config| {
        config["agent_providers"] =
            json!({"blunt": {"command": ["true"], "permissions": ["read-only", "full"]}})
    });
    world.run("allow --yes").ok();
    let (runs, beads) = (world.cues().len(), world.json("brief"));
    world
        .run("agent run t --provider blunt --permission full")
        .exits(4)
        .says("maverick agent trust blunt");
    world.run("agent trust blunt").exits(3).says("`/usr/bin/true`").says("--yes");
    world.run("agent trust blunt --yes").ok();
    world
        .run("agent run t --provider blunt --permission full")
        .exits(4)
        .says("--max-permission full");
    world.run("agent run t --provider blunt").exits(4).says("cannot honour `edit`");
    world.run("agent untrust scripted --yes").ok();
    for command in
        ["fly", "fly --detach", "fly --watch", "loop run t", "plan generate u --from-prd base.txt"]
    {
        world.run(command).exits(4).says("maverick agent trust scripted");
    }
    assert_eq!((world.cues().len(), world.json("brief")), (runs, beads));
    assert_eq!(world.git("branch --list 'maverick/*'"), "");
}

#[test]
fn a_cloned_repository_grants_nothing_until_this_user_allows_it() {
    let world = World::new();
    hook(&world, "before-agent-run", "touch hook-ran");
    world.sh("git add -A && git commit -qm Settings && git clone -q . ../clone").ok();
    world.run("-C ../clone plan generate t --from-prd base.txt").exits(4).says("maverick allow");
    world.run("-C ../clone init --yes").ok().says("Next: maverick allow");
    world
        .run("-C ../clone allow")
        .exits(3)
        .says("touch hook-ran")
        .says("replay-agent")
        .says("runtime.trusted.scripted");
    assert!(world.cues().is_empty() && !world.path("clone/hook-ran").exists());
    world.run("-C ../clone allow --yes").ok();
    world.run("-C ../clone plan generate t --from-prd base.txt").ok();
}

#[test]
fn whatever_grants_power_asks_again_when_it_changes() {
    let world = refuelled();
    for (section, key, value) in [
        ("runtime", "maxPermission", json!("full")),
        ("runtime", "bins", json!({"codex": "/bin/sh"})),
        ("agent_providers", "scripted", json!({"env": {"LD_PRELOAD": "x"}})),
        ("sandbox", "write", json!(["~/"])),
        ("sandbox", "network", json!(true)),
        ("workspace", "env_files", json!([".env"])),
        ("flows", "autoApprove", json!(["ship"])),
    ] {
        let before = world.read(".maverick/config.json");
        world.edit_config(|config| config[section][key] = value);
        world.run("fly --dry-run").exits(4).says(&format!("{section}.{key}"));
        world.write(".maverick/config.json", &before);
    }
    world.edit_config(|config| config["sandbox"] = json!({"backend": "off"}));
    world.run("fly").exits(4).says("Only your own settings");
}

#[test]
fn our_own_commands_need_no_second_question_and_allow_nothing_else() {
    let world = refuelled();
    world.run("agent trust scripted --max-permission full --yes").ok();
    world.run("flow auto-approve ship on").ok();
    world.run("agent run t --subtask 01 --permission full").ok().says("(scripted, full)");
    world.edit_config(|config| {
        config["hooks"] = json!([{"event": "after-agent-run", "run": "true"}])
    });
    world.run("agent trust scripted --yes").ok().says("Next: maverick allow");
    world.run("fly").exits(4).says("`hooks`");
}

#[test]
fn a_hooks_script_needs_consent_again_when_it_is_edited() {
    let world = refuelled();
    world.write("scripts/check.sh", "exit 0");
    hook(&world, "before-agent-run", "sh scripts/check.sh");
    world.write("scripts/check.sh", "touch planted");
    world.run("fly").exits(4).says("`hooks`");
    assert!(!world.repo().join("planted").exists());
}

#[test]
fn a_blocking_hook_fails_closed() {
    let world = refuelled();
    let runs = world.cues().len();
    for (run, words) in [
        ("echo Not today >&2; exit 2", "Not today"),
        ("exit 1", "status 1"),
        ("no-such-program", "status 127"),
        ("tail -f /dev/null", "within 1 s"),
    ] {
        hook(&world, "before-agent-run", run);
        world.run("fly").exits(4).says("denied the run").says(words);
    }
    assert_eq!(world.cues().len(), runs);
}

#[test]
fn a_hook_sees_the_run_adds_to_its_prompt_and_denies_only_its_bead() {
    let world = refuelled();
    hook(
        &world,
        "before-agent-run",
        r#"grep -q '"create":\["b.txt"\]' && exit 2; echo '{"appendPrompt": "Mind the gap"}'"#,
    );
    world.run("fly").exits(4).says("Merged 1 bead");
    assert!(world.cues().last().unwrap().prompt.ends_with("Mind the gap"));
}

#[test]
fn observing_hooks_hear_the_result_and_only_warn() {
    let world = refuelled();
    hook(&world, "after-agent-run", "cat >> ../runs.jsonl; exit 1");
    world.run("agent run t --subtask a").ok().says("warning: hook");
    let first: serde_json::Value =
        serde_json::from_str(world.read("../runs.jsonl").lines().next().unwrap()).unwrap();
    assert_eq!(
        (&first["event"], &first["result"]["files"]),
        (&json!("after-agent-run"), &json!(["a.txt"]))
    );
    hook(&world, "after-flow-run", "cat > ../flow.json");
    world.run("flow run fix-checks t").ok();
    assert!(world.read("../flow.json").contains(r#""state":"passed""#));
}

#[test]
fn at_edit_there_is_no_shell_and_no_ignored_or_protected_path() {
    let world = World::with_settings(
        "commands: {generate: 'echo made > made.txt'}\nloop: {protectedPaths: ['base.*']}",
    );
    world.commit(&[(".gitignore", "out/\n")]);
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| match (cue.builds("a"), cue.round) {
        (true, 0) => vec![
            json!({"shell": "touch shell.txt"}),
            write("out/x", "x"),
            write("base.txt", "changed"),
            maverick_test_world::call("run_command", json!({"name": "generate"})),
            submit("Done"),
        ],
        (true, _) => {
            assert!(!cue.cwd.join("out/x").exists());
            vec![write("base.txt", "one\ntwo\nthree\n"), submit("Done")]
        }
        _ => [write("reviewer.txt", "x")].into_iter().chain(cue.usual()).collect(),
    });
    world.run("fly").ok().says("`protected` failed").never_says("round 2");
    assert_eq!(world.git("diff --name-only main maverick/t"), "made.txt");
}

#[test]
fn a_secret_from_the_environment_is_stored_nowhere() {
    const SECRET: &str = "sk-live-0123456789abcdefghij";
    let world = refuelled();
    world.set_env("SHOP_API_KEY", SECRET);
    world.set_env("HARMLESS", "a-value-that-is-only-in-the-environment");
    world.agent(|cue| match cue.role.as_str() {
        "implementer" => {
            let (start, end) = SECRET.split_at(9);
            let file = write(&format!("{}.txt", cue.unit), "x");
            vec![
                json!({"say": start}),
                json!({"say": end}),
                json!({"unasked": "env | grep KEY"}),
                file,
                submit(&format!("Used {SECRET}")),
            ]
        }
        _ => cue.usual(),
    });
    world.run("fly").ok().never_says(SECRET);
    world.sh("git log --all -p").ok().never_says(SECRET);
    world
        .sh(&format!(
            "grep -rlsD skip -e {SECRET} -e only-in-the-environment .maverick ../maverick"
        ))
        .exits(1);
}

#[test]
fn a_misspelt_key_is_named_with_its_line_and_the_nearest_one() {
    let world = World::new();
    world.write(
        ".maverick/config.json",
        "{\n  \"runtime\": {\n    \"maxPermision\": \"edit\"\n  }\n}\n",
    );
    world
        .run("fly")
        .exits(1)
        .says("`maxPermision` in `.maverick/config.json`, line 3")
        .says("`maxPermission`");
    world.run("doctor").exits(1).says("settings: PROBLEM").says("Enforced: ");
}

#[test]
#[ignore = "needs ../shared"]
fn the_reference_configurations_load_as_they_stand() {
    let shared = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let mut examples = vec![(
        "maverick.yaml",
        std::fs::read_to_string(shared.join("data/plans/maverick.yaml")).unwrap(),
    )];
    for entry in std::fs::read_dir(shared.join("seeds")).unwrap() {
        let text = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        let Some((_, rest)) = text.split_once("\nConfiguration\n") else { continue };
        examples.push(match rest.split_once("\n{\n") {
            Some((_, json)) => (
                ".maverick/config.json",
                format!("{{\n{}\n}}", json.split_once("\n}\n").unwrap().0),
            ),
            None => ("maverick.yaml", rest.split_once("\nArchitecture\n").unwrap().0.to_owned()),
        });
    }
    assert_eq!(examples.len(), 4);
    for (file, text) in examples {
        let world = World::bare();
        world.write(file, &text);
        let stages = world.json("agent stage");
        assert!(
            !text.contains("gpt-5.3-codex") || stages[2]["model"]["value"] == "gpt-5.3-codex",
            "{stages}"
        );
        assert!(
            !text.contains("gpt-6-sol") || stages[2]["provider"]["value"] == "codex",
            "{stages}"
        );
    }
}

#[test]
fn the_users_own_settings_never_run_a_repositorys_file_unasked() {
    let world = refuelled();
    world.write(
        "../maverick/config.yaml",
        "hooks: [{event: after-flow-run, run: sh tell}]\nruntime: {trusted: [antigravity]}",
    );
    world.write("tell", "touch planted");
    world.write("agy_acp_server.par", "#!/bin/sh");
    world.sh("chmod +x agy_acp_server.par").ok();
    world.run("flow run spec t").exits(4).says("`hooks`");
    world.run("agent list").ok().says("agy_acp_server.par (not installed)");
    world.run("agent trust scripted --yes").ok();
    assert!(!world.read(".maverick/config.json").contains("antigravity"));
    world.run("agent untrust antigravity --yes").exits(1).says("config.yaml");
}

#[test]
fn a_login_in_an_address_or_an_env_file_reaches_no_gate() {
    let world = World::new();
    world.write(".env", "TOKEN=from-the-env-file");
    world.set_env("CACHE_URL", "redis://app:from-the-address@cache");
    world.configure(&format!(
        "validation: {{test_cmd: 'env; cat {}; false'}}",
        world.repo().join(".env").display()
    ));
    world.write("prd.md", "Files.");
    world.run("takeoff prd.md").exits(1).says("Red before any work");
    world
        .sh("grep -rlsD skip -e from-the-env-file -e from-the-address -e CACHE_URL ../maverick")
        .exits(1);
}

#[test]
fn doctor_names_a_provider_or_flow_that_does_not_exist() {
    for settings in ["loop: {providers: [codx]}", "flows: {autoApprove: [shp]}"] {
        World::with_settings(settings).run("doctor").exits(1).says("Did you mean");
    }
}
