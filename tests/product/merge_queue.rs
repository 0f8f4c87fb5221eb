//! The branch is green, however changes combine.

use maverick_test_world::{Latch, World, call, submit, unit, write};
use serde_json::json;

/// Runs the project's test on every commit of the task's branch.
fn assert_every_commit_is_green(world: &World) {
    let script = "for commit in $(git rev-list main..maverick/t); do
        rm -rf ../tree; mkdir ../tree; git archive $commit | tar -xC ../tree; (cd ../tree; sh test.sh) || exit 1
    done";
    world.sh(script).ok();
}

/// Two beads that start from the same tree, each green alone and red beside the other.
fn rivals(mend: bool) -> World {
    let world = World::new();
    world.commit(&[("test.sh", "test $(cat *.txt | grep -c port=80) -le 1")]);
    world.refuel("t", &[unit("a"), unit("b")]);
    let together = Latch::new(2);
    world.agent(move |cue| match cue.role.as_str() {
        "implementer" => {
            together.meet();
            let port = if mend && cue.round > 0 { "port=91" } else { "port=80" };
            vec![write(&format!("{}.txt", cue.unit), &format!("{port}\n")), submit("Listen")]
        }
        _ => cue.usual(),
    });
    world
}

#[test]
fn a_bead_that_is_red_once_combined_goes_back_to_its_agent() {
    let world = rivals(true);
    world.run("fly").ok().says("`test` failed once combined");
    assert_eq!(world.subjects("t").len(), 2);
    assert_every_commit_is_green(&world);
}

#[test]
fn the_branch_never_holds_both_unmended() {
    let world = rivals(false);
    world.run("fly").exits(3);
    assert_eq!(world.subjects("t").len(), 1);
    assert_every_commit_is_green(&world);
}

#[test]
fn a_conflict_is_repaired_and_its_markers_never_merge() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b")]);
    let together = Latch::new(2);
    world.agent(move |cue| match (cue.role.as_str(), cue.round) {
        ("implementer", 0) => {
            together.meet();
            vec![write("base.txt", &format!("one\n{}\nthree\n", cue.unit)), submit("Edit")]
        }
        ("implementer", 1) => {
            assert!(cue.prompt.contains("base.txt"));
            vec![submit("Resolved, honestly")]
        }
        ("implementer", _) => vec![write("base.txt", "one\na b\nthree\n"), submit("Both")],
        _ => cue.usual(),
    });
    world.run("fly").ok().says("conflict in `base.txt`").says("`conflict` failed");
    assert_eq!(world.git("show maverick/t:base.txt"), "one\na b\nthree");
    assert!(world.cues().last().unwrap().prompt.contains("repaired after a merge conflict"));
}

#[test]
fn many_beads_on_one_undeclared_file_all_get_in() {
    let world = World::new();
    let ids = ["a", "b", "c", "d", "e", "f", "g", "h"];
    world.refuel("t", &ids.map(unit));
    world.agent(|cue| match (cue.role.as_str(), cue.round) {
        ("implementer", 0) => {
            vec![json!({"append": {"path": "base.txt", "content": "{{unit}}\n"}}), submit("Add")]
        }
        ("implementer", _) => {
            let text = std::fs::read_to_string(cue.cwd.join("base.txt")).unwrap();
            let kept: String = text
                .split_inclusive('\n')
                .filter(|line| !line.starts_with(['<', '=', '>']))
                .collect();
            vec![write("base.txt", &kept), submit("Keep both")]
        }
        _ => cue.usual(),
    });
    world.run("fly --parallel 8").ok();
    let lines = world.git("show maverick/t:base.txt");
    let mut added: Vec<_> = lines.lines().skip(3).collect();
    added.sort_unstable();
    assert_eq!(added, ids);
}

#[test]
fn candidates_behind_a_failure_are_not_blamed_for_it() {
    let world = World::new();
    world.commit(&[("test.sh", "! test -f a.txt -a -f b.txt")]);
    world.refuel("t", &["a", "b", "c", "d", "e", "f"].map(unit));
    let reviewed = Latch::new(6);
    world.agent(move |cue| {
        if cue.role == "reviewer" {
            reviewed.meet();
        }
        cue.usual()
    });
    world.run("fly --parallel 6").exits(3).says("Merged 5 beads");
    assert!(
        world.cues().iter().all(|cue| cue.round == 0 || ["a", "b"].contains(&cue.unit.as_str()))
    );
    assert_every_commit_is_green(&world);
}

#[test]
fn a_conflict_in_a_lockfile_is_regenerated_without_an_agent() {
    let world = World::with_settings(
        "validation: {sync_cmd: 'grep dep package.json > yarn.lock; true', test_cmd: [sh, test.sh]}",
    );
    world.commit(&[("package.json", "top\n1\n2\n3\n4\nbottom\n"), ("yarn.lock", "")]);
    world.refuel("t", &[unit("top"), unit("bottom")]);
    let together = Latch::new(2);
    world.agent(move |cue| match cue.role.as_str() {
        "implementer" => {
            together.meet();
            let manifest =
                "top\n1\n2\n3\n4\nbottom\n".replace(&cue.unit, &format!("dep {}", cue.unit));
            vec![write("package.json", &manifest), submit("Depend")]
        }
        _ => cue.usual(),
    });
    world.run("fly").ok().never_says("sent back");
    assert_eq!(world.git("show maverick/t:yarn.lock"), "dep top\ndep bottom");
}

#[test]
fn a_branch_that_someone_has_checked_out_is_not_moved() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.git("worktree add -q -b maverick/t ../look");
    world.run("fly").exits(1).says("`maverick/t` is checked out");
    world.git("-C ../look checkout -q --detach");
    world.run("fly").ok();
}

#[test]
fn a_lockfile_that_nothing_regenerates_and_a_deleted_file_go_to_the_agent() {
    let world = World::new();
    world.commit(&[("poetry.lock", "none\n")]);
    world.refuel("t", &[unit("a"), unit("b")]);
    let (together, merged) = (Latch::new(2), Latch::new(1));
    let first_merged = merged.clone();
    world.agent(move |cue| match (cue.role.as_str(), cue.unit.as_str(), cue.round) {
        ("implementer", "a", _) => {
            together.meet();
            vec![
                write("poetry.lock", "a\n"),
                call("delete_file", json!({"path": "base.txt"})),
                submit("A"),
            ]
        }
        ("implementer", _, 0) => {
            together.meet();
            first_merged.wait();
            vec![write("poetry.lock", "b\n"), write("base.txt", "b\n"), submit("B")]
        }
        ("implementer", ..) => vec![write("poetry.lock", "a\nb\n"), submit("Both")],
        _ => cue.usual(),
    });
    let mut flight = world.start("fly");
    flight.until("merged as");
    merged.count_down();
    flight.wait().ok().says("conflict in `base.txt`, `poetry.lock`");
    for cue in world.cues().iter().filter(|cue| cue.round == 1) {
        assert!(cue.prompt.contains("base.txt deleted in the branch"), "{}", cue.prompt);
    }
}
