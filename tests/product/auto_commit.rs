//! `--auto-commit`, and landing over files that are still uncommitted.

use maverick_test_world::{World, unit, write};

use crate::workspaces::{builder_runs, files_on};

const TAKEN: &str = "chore: take uncommitted changes along";

fn state(world: &World) -> String {
    let line = "git rev-parse HEAD; git ls-files -s; git stash list; git status --short; cat *.txt";
    world.sh(line).ok().stdout
}

/// Has an edit, a deletion, a staged file and an untracked one, and a bead that adds to two.
fn flown_with_edits() -> World {
    let world = World::new();
    world.commit(&[("gone.txt", &"line\n".repeat(160))]);
    world.refuel("t", &[unit("a").verified_by("test -e 'né w.txt' -a ! -e gone.txt")]);
    let edit = "echo four >> base.txt; rm gone.txt; echo s > staged.txt; git add staged.txt";
    world.sh(&format!("{edit}; echo new > 'né w.txt'; echo KEY=1 > .env")).ok();
    builder_runs(&world, "a", "echo five >> base.txt; echo more >> 'né w.txt'");
    let (before, index) = (state(&world), world.sh("cksum .git/index").stdout);
    world
        .run("fly --auto-commit")
        .ok()
        .says("gone.txt")
        .says("160 deletions")
        .never_says("stay in");
    assert_eq!((world.sh("cksum .git/index").stdout, state(&world)), (index, before));
    world
}

#[test]
fn uncommitted_changes_get_a_commit_of_their_own_and_are_no_obstacle_to_landing() {
    let world = flown_with_edits();
    assert_eq!(world.subjects("t"), [TAKEN, "Add a"]);
    assert_eq!(
        world.git("-c core.quotePath=false show --format= --name-status maverick/t~"),
        "M\tbase.txt\nD\tgone.txt\nA\tné w.txt\nA\tstaged.txt"
    );
    world.run("land --yes").ok();
    assert_eq!(world.read("base.txt"), "one\ntwo\nthree\nfour\nfive\n");
    assert_eq!(world.read("né w.txt"), "new\nmore\n");
    assert_eq!(world.git("status --short -- '*.txt' .env"), "?? .env");
}

#[test]
fn an_edit_that_was_not_taken_along_is_never_overwritten() {
    let world = flown_with_edits();
    for edit in [
        "echo later >> base.txt",
        "git add base.txt; printf 'one\\ntwo\\nthree\\nfour\\n' > base.txt",
    ] {
        world.sh(edit).ok();
        let before = state(&world);
        world.run("land --yes").exits(1).says("changes to `base.txt` are in the way");
        assert_eq!(state(&world), before);
    }
}

#[test]
fn an_ignored_file_in_the_way_leaves_everything_as_it_was() {
    let world = flown_with_edits();
    world.sh("echo a.txt >> .git/info/exclude; echo mine > a.txt").ok();
    let before = state(&world);
    world.run("land --yes").exits(1).says("nothing was changed").says("a.txt");
    assert_eq!(state(&world), before);
}

#[test]
fn a_later_flight_takes_only_what_is_new() {
    let world = flown_with_edits();
    world.refuel("u", &[unit("b")]);
    world.write("later.txt", "");
    world.run("fly --auto-commit").ok();
    assert_eq!(world.subjects("u"), [TAKEN, "Add a", TAKEN, "Add b"]);
    assert_eq!(world.git("show --format= --name-only maverick/u~"), "later.txt");
    world.run("land t --yes").ok();
    world.run("land u --yes").ok();
    assert_eq!(world.git("status --short -- '*.txt'"), "");
}

#[test]
fn what_is_taken_along_is_gated_and_passes_the_hooks() {
    let world = World::new();
    world.plan_units(&[unit("a")]);
    world.write("t.md", "Add a file.");
    world.write("base.txt", "BROKEN\n");
    world.run("takeoff t.md --yes --auto-commit").exits(1).says("Red before any work");
    assert!(world.cues().is_empty());
    world.refuel("t", &[unit("a")]);
    world.run("fly --auto-commit").exits(1).says("Red before any work");

    world.write("base.txt", "TODO\n");
    world.write(".git/hooks/pre-commit", "#!/bin/sh\n! git diff --cached | grep TODO");
    world.sh("chmod +x .git/hooks/pre-commit").ok();
    world.run("fly --auto-commit").exits(1).says("`pre-commit` refuses your uncommitted changes");
    assert_eq!(world.git("branch --list 'maverick/*'"), "");
}

#[test]
fn a_project_that_was_never_committed_can_be_taken_along() {
    let world = World::bare();
    world.write("test.sh", "true");
    world.configure("validation: {test_cmd: [sh, test.sh]}");
    world.run("agent trust scripted --yes").ok();
    world.plan_units(&[unit("a")]);
    world.write("../t.md", "Add a file.");
    world.agent(|cue| {
        // The planners read it too.
        assert!(cue.cwd.join("test.sh").exists());
        let edit = cue.builds("a").then(|| write("test.sh", "true && true\n"));
        edit.into_iter().chain(cue.usual()).collect()
    });
    world.run("takeoff ../t.md --yes --auto-commit").ok().never_says("stay in");
    world.run("land --yes").ok();
    assert_eq!(files_on(&world, "main"), "a.txt test.sh");
    assert_eq!(world.read("test.sh"), "true && true\n");
}

#[test]
fn secrets_stay_behind_and_outlast_the_landing() {
    let world = World::with_settings("workspace: {env_files: [cfg/]}");
    world.commit(&[("db.ini", "CHANGEME\n"), (".gitignore", "")]);
    world.refuel("t", &[unit("a")]);
    let edit = "git rm -q --cached db.ini; echo db.ini > .gitignore; mkdir cfg; touch .env.example
        echo SECRET | tee db.ini .env.production .envrc cfg/keys";
    world.sh(edit).ok();
    let ran = world.run("fly --auto-commit").ok();
    assert!(!ran.to_string().lines().any(|l| l.contains("db.ini") && l.contains(".gitignore")));
    assert_eq!(files_on(&world, "maverick/t"), ".env.example .gitignore a.txt base.txt test.sh");
    world.run("land --yes").ok();
    assert_eq!(world.read("db.ini"), "SECRET\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_is_taken_along() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.sh(r"echo x > $(printf 'caf\351')").ok();
    world.run("fly --auto-commit").ok();
    world.run("land --yes").ok();
    assert_eq!(files_on(&world, "main"), r#"a.txt base.txt "caf\351" test.sh"#);
}

#[test]
fn a_file_that_was_edited_further_stays_or_can_be_set_aside() {
    let world = flown_with_edits();
    let edit = "echo 2 >> staged.txt; git add staged.txt; echo 3 | tee -a staged.txt base.txt né*";
    world.sh(edit).ok();
    let refused = world.run("land --yes").exits(1).says("to `base.txt`, `né w.txt` are in");
    world.sh(refused.stderr.rsplit('`').nth(3).unwrap()).ok();
    world.run("land --yes").ok();
    assert_eq!(world.git("status --short -- '*.txt'"), "MM staged.txt");
    assert_eq!(
        (world.git("show :staged.txt"), world.read("staged.txt")),
        ("s\n2".into(), "s\n2\n3\n".into())
    );
}

#[test]
fn a_later_flight_takes_what_is_new_after_an_unrelated_commit() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b")]);
    world.write("mine", "1\n");
    world.run("fly --auto-commit --max-beads 1").ok();
    world.commit(&[("other", "")]);
    world.write("mine", "1\n2\n");
    world.run("fly --auto-commit").ok();
    assert_eq!(world.git("diff --name-only main...maverick/t"), "a.txt\nb.txt\nmine");
    world.write("mine", "1\n2\n3\n");
    world.run("land --yes").ok();
    assert_eq!(
        (world.git("show main:mine"), world.read("mine")),
        ("1\n2".into(), "1\n2\n3\n".into())
    );
}
