//! The checkout is the user's, and only `land` changes it.

use maverick_test_world::{World, submit, unit, write};
use serde_json::json;

fn flown() -> World {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.run("fly").ok();
    world
}

#[test]
fn files_index_and_branch_are_untouched_until_land() {
    let world = World::new();
    world.write("staged.txt", "BROKEN\n");
    world.git("add staged.txt");
    world.write("base.txt", "edited\n");
    world.write("untracked.txt", "mine\n");
    let state = || {
        let files =
            "find . -path ./.git -prune -o -path ./.maverick -prune -o -type f -exec cksum {} +";
        world
            .sh(&format!(
                "cksum .git/index .git/HEAD; git rev-parse HEAD; git stash list; {files} | sort"
            ))
            .ok()
            .stdout
    };
    let before = state();
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| match cue.builds("a") {
        true => vec![
            json!({"unasked": "mkdir .maverick; touch .maverick/x maverick.yaml"}),
            write("a.txt", "a"),
            submit("A"),
        ],
        false => cue.usual(),
    });
    world.run("fly").ok().says("Uncommitted changes stay in your checkout");
    world.run("land t").exits(3).says("Add a").says("maverick land t --yes");
    assert_eq!(state(), before);

    world.run("land t --yes --no-curate").ok();
    assert_eq!(world.git("show --format= --name-only HEAD"), "a.txt");
    assert_eq!(
        world.git("status --short -- '*.txt'"),
        " M base.txt\nA  staged.txt\n?? untracked.txt"
    );
    world.run("land t --yes").exits(1).says("has already landed");
}

#[test]
fn a_base_that_has_moved_is_merged_and_gated() {
    let world = flown();
    world.commit(&[("test.sh", "test ! -e a.txt")]);
    let before = world.git("rev-parse HEAD");
    world.run("land --yes").exits(1).says("on top of `main` fails `test`");
    assert_eq!(world.git("rev-parse HEAD"), before);

    world.commit(&[("test.sh", "true")]);
    world.run("land --yes").ok();
    assert_eq!((world.read("a.txt"), world.read("test.sh")), ("a\n".into(), "true".into()));
}

#[test]
fn a_file_in_the_way_changes_nothing() {
    let world = flown();
    world.write("a.txt", "mine\n");
    world.run("land --yes").exits(1).says("nothing was changed").says("a.txt");
    assert_eq!(world.read("a.txt"), "mine\n");
    assert_eq!(world.json("status")["tasks"][0]["stage"], "built");
}

#[test]
fn landing_works_with_another_branch_checked_out() {
    let world = flown();
    world.git("switch -q -c elsewhere");
    world.run("land --yes").ok();
    assert_eq!(world.git("log -1 --format=%s main"), "Add a");
    assert!(!world.repo().join("a.txt").exists());
}

#[test]
fn a_chained_task_builds_on_the_one_ahead_and_cannot_land_first() {
    let world = World::new();
    world.refuel("one", &[unit("a")]);
    world.refuel("two", &[unit("b").verified_by("test -f a.txt")]);
    world.run("fly --epic two").exits(3).says("waits for task `one`");
    world.run("fly").ok().says("Merged 2 beads");
    world.run("land --yes").exits(2).says("`one`, `two`");
    world.run("land two --yes").exits(1).says("maverick land one");
    world.run("land one --yes").ok();
    world.run("land --yes").ok();
    assert_eq!(world.git("log --format=%s -2"), "Add b\nAdd a");
}

#[test]
fn a_repository_can_forbid_landing() {
    let world = flown();
    world.configure("land: {merge: false}");
    world.run("land --yes").exits(4).says("`land.merge` is off");
}

#[test]
fn a_task_whose_branch_was_deleted_neither_lands_nor_flies_without_its_work() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    for (flight, then) in [("fly --max-beads 1", "fly"), ("fly", "land --yes")] {
        world.run(flight).ok();
        world.git("branch -D maverick/t");
        let refused = world.run(then).exits(1).says("has gone");
        world.sh(refused.stderr.rsplit('`').nth(1).unwrap()).ok();
    }
    world.run("land --yes").ok().says("2 commits");
}

#[test]
fn nothing_lands_on_a_branch_that_is_being_rebased() {
    let world = flown();
    world.commit(&[("later.txt", "later")]);
    world.sh("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~1").ok();
    world.run("land --yes").exits(1).says("in the middle of a rebase");
    world.git("rebase --abort");
    world.run("land --yes").ok();
}

#[test]
fn a_merge_that_dies_midway_is_undone() {
    let world = World::new();
    world.commit(&[("gone", "")]);
    world.refuel("t", &[unit("a")]);
    let edit = "rm gone; echo four >> base.txt; mkdir new; touch new/x; echo z > z.sec";
    crate::workspaces::builder_runs(&world, "a", edit);
    world.run("fly").ok();
    world.write(".git/info/attributes", "*.sec filter=crypt\n");
    world.sh("git config filter.crypt.smudge false; git config filter.crypt.required true").ok();
    let state = || world.sh("git status --short; ls; cat base.txt").ok().stdout;
    let before = state();
    let ran = world.run("land --yes").exits(1).says("nothing was changed");
    ran.says("smudge filter crypt failed").never_says("in the way");
    assert_eq!(state(), before);
}
