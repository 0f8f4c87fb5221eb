//! From `init` to landed commits, as a person types it.

use maverick_test_world::{World, unit};
use serde_json::json;

#[test]
fn the_demo_lands_four_beads_and_says_that_no_model_is_involved() {
    let world = World::bare();
    world
        .run("demo ../sample")
        .ok()
        .says("No model is involved")
        .says("review rejected")
        .says("Landed `slugs`");
    assert_eq!(world.git("-C ../sample rev-list --count main"), "5");
    world.sh("cd ../sample && sh test.sh").ok().says("ok - slug Hello, World!");
    world.run("demo ../sample").exits(1).says("is not empty");
}

#[test]
fn each_command_names_the_next() {
    let world = World::new();
    world.write("prd.md", "\u{feff}# Files\r\n\r\nAdd two files.\r\n");
    world.plan_units(&[unit("a").verified_by("test -f a.txt"), unit("b").after("a")]);
    world
        .run("plan generate files --from-prd prd.md --skip-briefing")
        .ok()
        .says("Next: maverick refuel files");
    world.run("status").ok().says("planned").says("Next: maverick refuel files");
    let refuelled = world.run("refuel files --skip-briefing").ok().says("$ test -f a.txt");
    let fly = refuelled.stderr.split("Next: maverick ").nth(1).unwrap().trim();

    let beads = world.json("brief");
    assert_eq!(beads[0]["state"], "ready");
    assert_eq!(beads[1]["blocked_by"], json!([beads[0]["id"]]));
    assert_eq!(beads[0]["file_scope"]["create"], json!(["a.txt"]));

    world.run(fly).ok().says("Next: maverick land files");
    world.run("land files --yes --no-curate").ok().says("Next:");
    assert_eq!(world.git("log --format=%s -2"), "Add b\nAdd a");
    let trailers = world.git("log -1 '--format=%(trailers)'");
    assert_eq!(
        trailers,
        format!("Maverick-Task: files\nMaverick-Bead: {}", beads[1]["id"].as_str().unwrap())
    );
    assert_eq!(world.json("status")["tasks"][0]["stage"], "landed");
}

#[test]
fn takeoff_pauses_once_and_goes_on_without_planning_again() {
    let world = World::new();
    world.write("My Feature.md", "Add a file.");
    world.plan_units(&[unit("a")]);
    world
        .run("takeoff 'My Feature.md'")
        .exits(3)
        .says("SC-001")
        .says("a: Add a")
        .says("Fly this plan?");
    assert_eq!(world.json("brief"), json!([]));
    world.run("takeoff 'My Feature.md' --yes").ok().says("Next: maverick land my-feature");
    let roles: Vec<_> = world.cues().into_iter().map(|cue| cue.role).collect();
    assert_eq!(roles, ["generator", "decomposer", "decomposer", "implementer", "reviewer"]);
}

#[test]
fn refuel_is_all_or_nothing_and_pays_for_each_run_once() {
    let world = World::new();
    let units: Vec<_> = (0..20).map(|n| unit(&format!("u{n}"))).collect();
    world.plan_units(&units);
    world.run_with_input("plan generate big --from-prd -", "Many files.").ok();
    world.agent(
        |cue| if cue.meta["units"][0] == "u8" { vec![json!({"exit": 1})] } else { cue.usual() },
    );
    world.run("refuel big").exits(1).says("The decomposer gave no result");
    assert_eq!(world.json("brief"), json!([]));

    let paid = world.cues().len();
    world.agent(|cue| cue.usual());
    let epic = world.json("refuel big")["epic"].clone();
    assert_eq!(world.cues().len(), paid + 1);
    assert_eq!(world.json("refuel big")["epic"], epic);
    assert_eq!(world.json("brief").as_array().unwrap().len(), 20);
}

#[test]
fn an_outline_with_a_cycle_goes_back_to_its_agent() {
    let world = World::new();
    world.agent(|cue| {
        let cycle = json!([{"id": "a", "task": "A", "depends_on": ["a"]}]);
        let is_outline = cue.role == "decomposer" && cue.meta["units"].is_null();
        let first = is_outline.then(|| json!({"submit": {"work_units": cycle}}));
        first.into_iter().chain(cue.usual()).collect()
    });
    world.refuel("t", &[unit("a")]);
    world.sh("grep -il 'cycle\\|itself' .maverick/tasks/t/runs/*.jsonl").ok();
}

#[test]
fn planning_again_keeps_a_plan_that_a_person_edited() {
    let world = World::new();
    world.run_with_input("plan generate t --from-prd -", "One.").ok();
    world.write(".maverick/tasks/t/flight-plan.md", "My edits");
    world.run_with_input("plan generate t --from-prd -", "Two.").ok().says("is kept as");
    assert_eq!(world.read(".maverick/tasks/t/flight-plan.md.1.old"), "My edits");
}

#[test]
fn init_writes_settings_that_load_and_keeps_those_that_exist() {
    let world = World::bare();
    world.commit(&[("Cargo.toml", "[package]\nname = \"shop\"\n")]);
    world.run("init").ok().says("for a rust project").says("cargo test").says("npm install -g");
    assert!(world.read("maverick.yaml").contains("  test_cmd: [cargo, test"));

    world.sh("printf '#!/bin/sh\\n' > ../bin/claude; chmod +x ../bin/claude").ok();
    world.run("init").ok().says("Kept maverick.yaml").says("claude-agent-acp");
    world.sh("mv ../bin/claude ../bin/claude-agent-acp").ok();
    world.run("init").ok().says("Next: maverick agent trust claude-code");
    assert!(!world.repo().join(".maverick/config.json").exists());
    world.run("init --yes").ok().says("Trusted `claude-code`");
}

#[test]
fn usual_mistakes_name_the_cause_and_the_way_out() {
    let world = World::new();
    world.refuel("orders", &[unit("a")]);
    world.write("empty.md", " \n");
    std::fs::write(world.repo().join("latin1.md"), b"caf\xe9").unwrap();
    world.write("huge.md", &"x".repeat(2 << 20));
    for (command, code, words) in [
        ("-C ../user status", 1, "is not in a git repository"),
        ("fly --epic odrers", 1, "Did you mean `orders`?"),
        ("refuel odrers", 1, "Did you mean `orders`?"),
        ("land orders", 1, "has 1 open bead"),
        ("agent trust cladue --yes", 1, "Did you mean `claude-code`?"),
        ("plan generate ../x --from-prd base.txt", 2, "cannot name a task"),
        ("plan generate x --from-prd none.md", 1, "cannot be read"),
        ("plan generate x --from-prd empty.md", 2, "The PRD is empty"),
        ("plan generate x --from-prd latin1.md", 1, "Save it as UTF-8"),
        ("plan generate x --from-prd huge.md", 1, "limit of 1 MiB"),
    ] {
        let ran = world.run(command).exits(code).says(words).says("hint: ");
        assert_eq!(ran.stdout, "");
    }
}
