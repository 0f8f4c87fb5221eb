//! The project's commands, and a bead's own.

use maverick_test_world::{World, call, submit, unit, write};
use serde_json::json;

/// Each `*.case` file is a test that passes if it holds `good`.
const TAP: &str = r#"n=0; status=0
for case in *.case; do
    n=$((n + 1))
    if grep -q good $case; then echo "ok $n - $case"; else echo "not ok $n - $case"; status=1; fi
done
echo "1..$n"; exit $status"#;

fn red_world() -> World {
    let world = World::new();
    world.commit(&[("test.sh", TAP), ("old.case", "bad"), ("fine.case", "good")]);
    world
}

#[test]
fn a_red_baseline_is_reported_before_any_agent_starts() {
    let world = red_world();
    world.write("prd.md", "Add a file.");
    world
        .run("takeoff prd.md --yes")
        .exits(1)
        .says("Red before any work: `test`")
        .says("--accept-red");
    assert_eq!(world.cues().len(), 0);

    world.refuel("t", &[unit("a"), unit("b")]);
    world.run("fly").exits(1).says("not ok 2 - old.case");
    assert!(world.cues().iter().all(|cue| cue.bead.is_empty()));
    world.commit(&[("old.case", "good")]);
    world.run("fly").ok().never_says("unverified");
}

#[test]
fn an_accepted_gate_allows_no_new_failure_and_is_enforced_from_its_first_pass() {
    let world = red_world();
    world.refuel(
        "t",
        &[unit("breaks"), unit("mends").after("breaks"), unit("relapses").after("mends")],
    );
    world.agent(|cue| {
        let case = match (cue.role.as_str(), cue.unit.as_str(), cue.round) {
            ("implementer", "breaks", 0) => write("fine.case", "bad"),
            ("implementer", "breaks", _) => write("fine.case", "good"),
            ("implementer", "relapses", 0) => write("old.case", "bad"),
            ("implementer", ..) => write("old.case", "good"),
            _ => return cue.usual(),
        };
        [case].into_iter().chain(cue.usual()).collect()
    });
    let report = world.json("fly --accept-red");
    let verified: Vec<_> =
        report["merged"].as_array().unwrap().iter().map(|bead| &bead["verified"]).collect();
    assert_eq!(verified, [false, true, true]);
    let fixed: Vec<_> = world
        .cues()
        .into_iter()
        .filter(|cue| cue.role == "implementer" && cue.round > 0)
        .map(|cue| cue.unit)
        .collect();
    assert_eq!(fixed, ["breaks", "relapses"]);
}

#[test]
fn work_that_no_command_checked_is_unverified() {
    let world = World::with_settings("");
    world.refuel("t", &[unit("a")]);
    world.run("fly").ok().says("Add a (unverified)");
    world.run("land --yes").ok().says("unverified");
}

#[test]
fn a_formatters_rewrites_count_only_in_the_beads_own_files() {
    let format = r#"format_cmd: 'for f in *.txt; do tr a-z A-Z < $f > $f.new; mv $f.new $f; done'"#;
    let world = World::with_settings(&format!(
        "validation: {{{format}, test_cmd: 'grep one base.txt && touch litter'}}"
    ));
    world.refuel("t", &[unit("a").verified_by("grep A a.txt && test ! -e litter")]);
    world.run("fly").ok().never_says("sent back");
    assert_eq!(world.git("diff --name-only main maverick/t"), "a.txt");
    assert_eq!(world.git("show maverick/t:a.txt"), "A");
}

#[test]
fn a_bead_hears_all_its_failures_in_one_round() {
    let world = World::with_settings(
        "validation: {lint_cmd: '! grep BROKEN *.txt', test_cmd: [sh, test.sh]}",
    );
    world.refuel("t", &[unit("a").scope("protect", "base.txt").verified_by("test -f a.txt")]);
    world.agent(|cue| match (cue.builds("a"), cue.round) {
        (true, 0) => vec![write("base.txt", "BROKEN"), submit("Oops")],
        (true, _) => {
            vec![write("base.txt", "one\ntwo\nthree\n"), write("a.txt", "a"), submit("Done")]
        }
        _ => cue.usual(),
    });
    world.run("fly").ok().says("`scope`, `lint`, `test`, `verify-1` failed").never_says("round 2");
}

#[test]
fn a_pass_is_earned_once_in_flight_and_once_for_landing() {
    let world = World::new();
    world.refuel("t", &[unit("a").verified_by("sh test.sh")]);
    world.agent(|cue| {
        let mut steps = cue.usual();
        if cue.builds("a") {
            steps.insert(1, call("run_checks", json!({})));
        }
        steps
    });
    let ran = world.run("fly").ok();
    assert_eq!(
        ran.stdout.matches(" passed in ").count(),
        2,
        "once for the base and once for the bead\n{ran}"
    );
    world.run("land").exits(3).says(" passed in ");
    world.run("land --yes").ok().never_says(" passed in ");
}

#[test]
fn a_time_out_or_a_missing_program_is_never_a_pass() {
    let world = World::with_settings(
        "validation: {test_cmd: 'test ! -e a.txt || tail -f a.txt', timeout_seconds: 1}",
    );
    world.refuel("t", &[unit("a"), unit("b").verified_by("no-such-program")]);
    world.agent(|cue| match cue.builds("a") && cue.round > 0 {
        true => {
            vec![call("move_file", json!({"from": "a.txt", "to": "moved.txt"})), submit("Moved")]
        }
        false => cue.usual(),
    });
    world.run("fly").exits(3);
    assert!(
        world
            .cues()
            .iter()
            .any(|cue| cue.builds("a") && cue.prompt.contains("Timed out after 1 s"))
    );
    assert!(!world.subjects("t").contains(&"Add b".to_owned()));
}

#[test]
fn a_tool_that_the_machine_lacks_costs_no_round() {
    let world = World::with_settings("validation: {test_cmd: [tester]}");
    world.sh("ln -s /bin/true ../bin/tester").ok();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    world.run("fly --max-beads 1").ok();
    world.sh("mv ../bin/tester ../tester").ok();
    world.run("fly").exits(1).says("Gate `test` cannot start").never_says("sent back");
    world.sh("mv ../tester ../bin/tester").ok();
    world.run("fly").ok().never_says("implementer started");
}

#[test]
fn a_typo_in_the_settings_changes_nothing_for_a_flight_and_a_gate_that_vanishes_stops_it() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    let (path, settings) = (world.repo().join("maverick.yaml"), world.read("maverick.yaml"));
    world.agent(move |cue| {
        let edited = if cue.unit == "a" {
            "validaton: {".to_owned()
        } else {
            settings.replace("test_cmd: [sh, test.sh]", "")
        };
        std::fs::write(&path, edited).unwrap();
        cue.usual()
    });
    world.run("fly").exits(3).says("Gate `test` has gone").never_says("unverified");
    assert_eq!(world.subjects("t"), ["Add a"]);
}
