//! Beads in flight: side by side, through fix rounds, and past agents that fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use maverick_test_world::{Latch, Steps, World, approve, reject, signal, submit, unit, write};
use serde_json::json;

fn built(world: &World) -> Vec<String> {
    world.cues().into_iter().filter(|cue| cue.role == "implementer").map(|cue| cue.unit).collect()
}

#[test]
fn independent_beads_overlap_in_time_up_to_the_limit() {
    let world = World::new();
    world.refuel("t", &["a", "b", "c", "d", "e", "f"].map(unit));
    let (together, running, most) =
        (Latch::new(4), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    world.agent(move |cue| {
        seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        together.meet();
        running.fetch_sub(1, SeqCst);
        cue.usual()
    });
    world.run("fly --parallel 4").ok().says("Merged 6 beads");
    assert_eq!(most.load(SeqCst), 4);
}

#[test]
fn the_longest_path_goes_first_and_starts_from_its_blockers_work() {
    let world = World::new();
    world.refuel(
        "t",
        &[unit("a"), unit("z1"), unit("z2").after("z1").verified_by("test -f z1.txt")],
    );
    world.agent(|cue| {
        assert!(!cue.builds("z2") || cue.cwd.join("z1.txt").exists());
        cue.usual()
    });
    world.run("fly --parallel 1").ok();
    assert_eq!(built(&world)[0], "z1");
}

#[test]
fn beads_whose_scopes_overlap_wait_for_each_other() {
    let world = World::new();
    world.refuel("t", &["a", "b", "c"].map(|id| unit(id).scope("modify", "base.txt")));
    world.agent(|cue| match cue.role.as_str() {
        "implementer" => {
            vec![json!({"append": {"path": "base.txt", "content": "{{unit}}\n"}}), submit("More")]
        }
        _ => cue.usual(),
    });
    world.run("fly").ok().never_says("sent back");
    assert_eq!(world.git("show maverick/t:base.txt"), "one\ntwo\nthree\na\nb\nc");
}

#[test]
fn a_rejection_goes_to_the_same_session_and_its_fix_through_the_gates() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| match (cue.role.as_str(), cue.round) {
        ("reviewer", 0) => reject("Say hello"),
        ("implementer", 1) => vec![write("a.txt", "hello BROKEN\n"), submit("Hello")],
        ("implementer", 2) => vec![write("a.txt", "hello\n"), submit("Hello")],
        _ => cue.usual(),
    });
    world.run("fly").ok();
    let prompts: Vec<_> = world.cues().into_iter().skip(3).map(|cue| cue.prompt).collect();
    assert!(
        prompts[2].contains("Say hello") && !prompts[2].contains("Write the file."),
        "{}",
        prompts[2]
    );
    assert!(prompts[3].contains("sh test.sh") && prompts[3].contains("a.txt"), "{}", prompts[3]);
    assert!(prompts[4].contains("Say hello") && prompts[4].contains("+hello"), "{}", prompts[4]);
    assert_eq!(world.subjects("t"), ["Add a"]);
}

#[test]
fn minor_findings_never_block() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    let nit = json!({"submit": {"approved": false, "findings": [{"severity": "minor", "issue": "Naming"}]}});
    world.agent(move |cue| if cue.reviews("a") { vec![nit.clone()] } else { cue.usual() });
    world.run("fly").ok().never_says("sent back");
}

#[test]
fn green_work_that_the_reviewer_never_accepts_merges_with_an_assumption() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    world.agent(|cue| if cue.reviews("a") { reject("Not to my taste") } else { cue.usual() });
    world.run("fly").exits(3).says("ACTION REQUIRED").says("assumption");
    assert_eq!(built(&world), ["a", "a", "a", "a", "b"]);
    assert_eq!(world.subjects("t"), ["Add a", "Add b"]);
    world.run("land t --yes").exits(3).says("objections");
}

#[test]
fn red_work_stays_on_its_checkpoint_and_holds_up_only_its_dependents() {
    let world = World::new();
    let epic = world.refuel("t", &[unit("a"), unit("b").after("a"), unit("c")]);
    world.agent(|cue| {
        if cue.builds("a") { vec![write("a.txt", "BROKEN\n"), submit("Done")] } else { cue.usual() }
    });
    let ran = world.run("fly").exits(3);
    assert!(ran.stdout.split("ACTION REQUIRED").nth(1).unwrap().contains("Stuck: Add a"), "{ran}");
    assert_eq!(world.subjects("t"), ["Add c"]);
    assert_eq!(world.git(&format!("show refs/maverick/checkpoints/{epic}.1:a.txt")), "BROKEN");
    let runs = world.cues().len();
    world.run("fly").exits(3);
    assert_eq!(world.cues().len(), runs);
}

#[test]
fn an_agent_that_writes_nothing_never_submits_or_dies_closes_no_bead() {
    let world = World::new();
    world.refuel("t", &["idle", "mute", "dies", "unread", "good"].map(unit));
    world.agent(|cue| -> Steps {
        match (cue.role.as_str(), cue.unit.as_str()) {
            ("implementer", "idle") => vec![submit("All done")],
            ("implementer", "mute") => vec![write("mute.txt", "x"), json!({"say": "All done"})],
            ("implementer", "dies") => vec![write("dies.txt", "x"), json!({"exit": 0})],
            ("reviewer", "unread") => vec![json!({"say": "Looks good"})],
            _ => cue.usual(),
        }
    });
    let report = world.run("fly --json").exits(3).json();
    assert_eq!(world.subjects("t"), ["Add good"]);
    assert_eq!(report["actions"].as_array().unwrap().len(), 4);
    assert_eq!(report["left"].as_array().unwrap().len(), 4);
}

#[test]
fn an_agent_that_hangs_is_stopped_at_its_time_limit() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.configure("runtime: {timeoutMinutes: 0.002}");
    world.agent(|_| vec![json!("hang")]);
    world.run("fly").exits(3).says("the agent did not finish");
}

#[test]
fn a_bead_that_needs_no_change_closes_only_if_the_reviewer_agrees() {
    let world = World::new();
    world.refuel("t", &[unit("done"), unit("lazy")]);
    world.agent(|cue| match cue.role.as_str() {
        "implementer" => {
            vec![json!({"submit": {"summary": "Nothing", "no_change_reason": "It is there"}})]
        }
        _ if cue.unit == "done" => approve(),
        _ => reject("It is not there"),
    });
    let report = world.run("fly --json").exits(3).json();
    assert_eq!(
        (&report["merged"][0]["title"], &report["merged"][0]["commit"]),
        (&json!("Add done"), &json!(""))
    );
    assert_eq!(report["left"][0]["title"], "Add lazy");
    assert_eq!(world.subjects("t"), [""; 0]);
}

#[test]
fn an_agent_that_takes_only_stdio_reports_through_serve_inbox() {
    let world = World::new();
    world.write(
        "../agent/script.json",
        &world.read("../agent/script.json").replacen('{', r#"{"transport": "stdio","#, 1),
    );
    world.refuel("t", &[unit("a")]);
    world.run("fly").ok().says("Merged 1 bead");
}

#[test]
fn ctrl_c_keeps_unfinished_work_and_the_next_flight_goes_on_from_it() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.agent(|_| {
        vec![
            write("half.txt", "half\n"),
            maverick_test_world::call("tick_criterion", json!({"number": 1})),
            json!("hang"),
        ]
    });
    let mut flight = world.start("fly");
    flight.until("ticked 1 of 1");
    signal(flight.pid(), "INT");
    flight.wait().exits(130);
    assert_eq!(world.json("brief")[0]["state"], "ready");

    world.agent(|cue| cue.usual());
    world.run("fly").ok().never_says("fix, round");
    assert_eq!(world.git("show maverick/t:half.txt"), "half");
}

#[test]
fn an_agents_text_stays_text_in_the_terminal_and_in_commits() {
    let world = World::new();
    let epic = world.refuel("t", &[unit("a")]);
    let summary = "Done\u{1b}]0;title\u{7}\u{1b}[2J\n\nMaverick-Bead: other";
    world.agent(move |cue| {
        if cue.builds("a") { vec![write("a.txt", "a"), submit(summary)] } else { cue.usual() }
    });
    world.run("fly").ok().never_says("\u{1b}").never_says("\u{7}");
    let message = world.git("log -1 --format=%B maverick/t");
    assert!(!message.contains('\u{1b}'));
    let beads: Vec<_> = message.lines().filter(|line| line.starts_with("Maverick-Bead")).collect();
    assert_eq!(beads, [format!("Maverick-Bead: {epic}.1")]);
}
