//! Choosing who runs, running one subtask, and what a run leaves behind.

use maverick_test_world::{World, call, submit, unit, write};
use serde_json::json;

fn who(world: &World, role: &str) -> Vec<String> {
    world
        .cues()
        .into_iter()
        .filter(|cue| cue.role == role)
        .map(|cue| format!("{} {}", cue.unit, cue.provider))
        .collect()
}

#[test]
fn stages_and_routes_choose_the_provider() {
    let world = World::new();
    world.add_provider("second");
    world.refuel("t", &[unit("easy"), unit("hard").complexity("high").after("easy")]);
    world.edit_config(|config| {
        config["runtime"]["routes"] =
            json!([{"match": {"complexity": "high"}, "provider": "second"}])
    });
    world.run("agent stage review --provider second").ok().says("runtime.stages.review");
    world.run("agent stage build").ok().says("shadowed by `runtime.routes`");
    world.run("fly").ok();
    assert_eq!(who(&world, "implementer"), ["easy scripted", "hard second"]);
    assert_eq!(who(&world, "reviewer"), ["easy second", "hard second"]);

    world.run("agent stage review --reset").ok();
    assert_eq!(world.json("agent stage review")[0]["provider"]["value"], "scripted");
    world.run("agent stage review --permission full").exits(2).says("always runs read-only");
    world.run("agent stage biuld --model x").exits(2).says("`build`");
}

#[test]
fn init_gives_review_to_another_family() {
    let world = World::bare();
    world.commit(&[]);
    let provider = json!({"command": world.agent_command()});
    let settings = json!({
        "agent_providers": {"one": provider, "three": provider, "two": provider},
        "runtime": {"families": {"one": "same", "three": "same", "two": "other"}},
    });
    world.write("maverick.yaml", &settings.to_string());
    world.run("allow --yes").ok();
    world.run("init --trust one --trust two --trust three").ok().says("`two` starts");
    let provider_of =
        |stage: &str| world.json(&format!("agent stage {stage}"))[0]["provider"]["value"].clone();
    assert_eq!([provider_of("build"), provider_of("review")], ["one", "two"]);
}

#[test]
fn doctor_sends_a_real_prompt_and_shows_the_providers_words() {
    let world = World::new();
    world.agent(|_| vec![json!({"submit": {}})]);
    world.run("doctor --prompt").ok().says("scripted: ok");
    world.agent(|_| vec![json!({"fail": {"code": -32000, "message": "Authentication required"}})]);
    world.run("doctor").ok();
    world.run("doctor --prompt").exits(1).says("Authentication required");
}

#[test]
fn agent_run_builds_one_subtask_and_records_it() {
    let world = World::new();
    world.commit(&[
        ("AGENTS.md", "Use tabs."),
        ("agents/builder.md", "Build small."),
        ("agents/reviewer.md", "Be strict."),
    ]);
    let epic = world.refuel("t", &[unit("a"), unit("b").after("a"), unit("c")]);
    world.run("agent run t --subtask 02").exits(1).says(&format!("waits for `{epic}.1`"));
    world.run("agent run t --subtask 9").exits(1).says("no subtask `9`");
    world.agent(|cue| {
        [json!({"usage": {"input_tokens": 900, "output_tokens": 100, "cost_usd": 0.25}})]
            .into_iter()
            .chain(cue.usual())
            .collect()
    });
    world.run("agent run t --subtask next --instruction 'Keep it short'").ok().says("$0.50");
    assert_eq!(world.subjects("t"), ["Add a"]);

    let [builder, reviewer] = [3, 4].map(|index| world.cues()[index].prompt.clone());
    assert!(
        ["Use tabs.", "Build small.", "Keep it short"].iter().all(|words| builder.contains(words)),
        "{builder}"
    );
    assert!(reviewer.contains("Be strict.") && !reviewer.contains("Build small."), "{reviewer}");
    let run = world.json("agent runs t")[3].clone();
    assert_eq!(
        [&run["outcome"], &run["summary"], &run["files"][0]],
        ["submitted", "Wrote a.txt.", "a.txt"]
    );
    let transcript = run["transcript"].as_str().unwrap();
    assert!(
        transcript.starts_with(".maverick/tasks/t/runs/")
            && transcript.ends_with("-scripted.jsonl")
    );
    assert!(
        world
            .read(transcript)
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
    );
    world.run(&format!("agent runs t --run {}", run["id"])).ok().says("1000").says(transcript);
    world.sh("git status --short -uall").ok().never_says("runs/");

    world.run("agent run").ok().says("Merged 2 beads");
}

#[test]
fn verify_checks_only_the_criteria_that_are_not_ticked() {
    let world = World::new();
    world.refuel("t", &[unit("ticks"), unit("forgets")]);
    world.run("agent run t --verify").exits(1).says("no work to verify");
    world.agent(|cue| match cue.builds("ticks") {
        true => vec![
            write("ticks.txt", "x"),
            call("tick_criterion", json!({"number": 1})),
            submit("Done"),
        ],
        false => cue.usual(),
    });
    world.run("fly").ok();
    for met in [false, true] {
        world.agent(move |_| vec![json!({"submit": {"items": [{"number": 1, "met": met, "evidence": "See the file"}]}})]);
        world.run("agent run t --verify").exits(i32::from(!met)).says("See the file");
    }
    world.run("agent run t --verify").ok().says("ticked already");
    assert_eq!(who(&world, "verifier"), ["forgets scripted", "forgets scripted"]);
}

#[test]
fn a_plain_command_can_be_a_provider() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    let script = r#"if grep -q '"approved"'; then echo '{"approved": true}'; else echo a > a.txt; echo '{"summary": "Wrote it"}'; fi"#;
    world.write("tools/agent.sh", script);
    let plain = json!({"command": ["sh", "tools/agent.sh"], "protocol": "command", "permissions": ["read-only", "edit"]});
    world.edit_config(|config| {
        config["agent_providers"] = json!({"plain": plain});
        config["runtime"] = json!({"trusted": ["plain"], "default": {"provider": "plain"}});
    });
    world.run("allow --yes").ok();
    world.run("fly").ok().says("(plain, read-only)");
    assert_eq!(world.git("show maverick/t:a.txt"), "a");
}
