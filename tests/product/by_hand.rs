//! Imported and hand-made beads in flight, and people changing beads that are.

use maverick_test_world::{Latch, World, call};
use serde_json::{Value, json};

use crate::queue::{create, ids, show};
use crate::transfer::import;

fn bead(id: &str, title: &str, kind: &str, edges: &[(&str, &str)]) -> Value {
    let edges = edges.iter().map(|(kind, on)| json!({"type": kind, "depends_on_id": on}));
    json!({"id": id, "title": title, "issue_type": kind, "dependencies": Value::from_iter(edges)})
}

#[test]
fn a_loose_bead_flies_and_lands_and_a_persons_never_does() {
    let world = World::new();
    let work = "--acceptance 'It greets' --create a.txt --verify 'test -f a.txt'";
    create(&world, &[&format!("a {work}"), "hers -a ann", "mine"]);
    world.run("bead update mine --claim").ok();
    world.run("fly").ok().says("Merged 1 bead");
    let cues = world.cues();
    assert!(cues.iter().all(|cue| cue.bead == "a"));
    assert!(cues[0].prompt.contains("It greets") && cues[0].prompt.contains("test -f a.txt"));
    world.run("land a --yes").ok();
    assert_eq!(world.read("a.txt"), "a\n");
    world.run("bead show a").ok().says("tester created it").says("merged as").says("tester landed");
}

#[test]
fn an_imported_epic_flies_through_its_phases_whatever_its_ids() {
    let world = World::new();
    let (top, child) = ("my epic/..", "parent-child");
    let file = [
        bead(top, "top", "epic", &[]),
        bead("phase~1", "phase", "epic", &[(child, top)]),
        bead("-rf $(x)", "a", "bug", &[(child, "phase~1"), ("blocks", "gone")]),
        bead("é/..lock", "b", "task", &[(child, top), ("blocks", "phase~1")]),
    ];
    import(&world, &file);
    world.run("fly --epic 'my epic/..'").ok().says("Merged 2 beads");
    world.run("land 'my epic/..' --yes").ok();
    assert_eq!(world.git("log --format=%s -2"), "b\na");
    assert_eq!(world.json("bead list"), json!([]));
}

#[test]
fn a_dependent_in_another_task_builds_on_its_blocker_and_cannot_land_first() {
    let world = World::new();
    create(&world, &["one -t epic", "a --parent one", "b --deps a --verify 'test -f a.txt'"]);
    world.run("fly").ok().says("Merged 2 beads").never_says("sent back");
    world.run("land b --yes").exits(1).says("builds on `one`");
    world.run("land one --yes").ok();
    world.run("land b --yes").ok();
    assert_eq!(world.read("a.txt") + &world.read("b.txt"), "a\nb\n");
}

#[test]
fn a_bead_that_is_closed_deferred_or_assigned_in_flight_never_merges() {
    let world = World::new();
    create(&world, &["t -t epic"]);
    create(&world, &["a --parent t", "b --parent t", "c --parent t", "d --parent t"]);
    let (reviewing, changed) = (Latch::new(4), Latch::new(1));
    let latches = (reviewing.clone(), changed.clone());
    world.agent(move |cue| {
        if cue.role == "reviewer" {
            latches.0.count_down();
            latches.1.wait();
        }
        cue.usual()
    });
    let mut flight = world.start("fly --parallel 4");
    reviewing.wait();
    world.run("bead update d --claim").exits(1).says("claimed by a flight");
    world.run("bead update d --parent ''").exits(1).says("in flight");
    let closed =
        json!({"id": "d", "title": "d", "status": "closed", "updated_at": "2200-01-01T00:00:00Z"});
    assert_eq!(import(&world, &[closed])["kept"], 1);
    for change in ["close a", "update b --defer tomorrow", "update c -a ann"] {
        world.run(&format!("bead {change}")).ok();
        flight.until("set aside");
    }
    changed.count_down();
    flight.wait().ok();
    assert_eq!(world.subjects("t"), ["d"]);
    assert_eq!(
        ["a", "b", "c"].map(|id| show(&world, id)["status"].take()),
        ["closed", "deferred", "open"]
    );
    world.run("bead update c -a ''").ok();
    world.run("fly").ok();
    assert_eq!(world.subjects("t"), ["d", "c"]);
}

#[test]
fn only_a_decision_moves_a_question() {
    let world = World::new();
    create(&world, &["a"]);
    world.agent(|_| vec![call("ask_human", json!({"question": "Which colour?"}))]);
    world.run("fly").exits(3);
    let inbox = world.json("brief --human");
    let (human, before) = (ids(&inbox)[0], world.run("bead export").stdout);
    for change in ["close", "update -s closed", "update -a ann", "update --claim", "dep remove a"] {
        let hint = format!("maverick review {human}");
        world.run(&format!("bead {change} {human}")).exits(4).says(&hint);
    }
    let later = "2200-01-01T00:00:00Z";
    let file = [
        json!({"id": human, "title": "Done", "status": "closed", "updated_at": later}),
        json!({"id": "a", "title": "Free", "updated_at": later}),
    ];
    assert_eq!(import(&world, &file)["kept"], 2);
    assert_eq!(world.run("bead export").stdout, before);
    world.run(&format!("bead comment {human} Thinking")).ok();
}
