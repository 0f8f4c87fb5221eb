//! Repositories as people have them.

use maverick_test_world::{World, unit};

use crate::workspaces::{builder_runs, files_on};

/// Takes a task from its plan to its landing, in the checkout at `folder`.
fn ship_in(world: &World, folder: &str) {
    world.plan_units(&[unit("a"), unit("b")]);
    world.write("../t.md", "Add the files.");
    let prd = world.path("t.md");
    let script = format!(
        "cp maverick.yaml '{folder}' && cd '{folder}' && maverick agent trust scripted --yes && \
         maverick allow --yes && maverick takeoff '{}' --yes && maverick land --yes && \
         cat a.txt b.txt && git fsck --no-dangling",
        prd.display()
    );
    world.sh(&script).ok().says("a\nb\n").never_says("unverified");
}

#[test]
fn a_linked_worktree_with_spaces_and_accents_in_every_path() {
    let world = World::bare();
    world.set_env("MAVERICK_HOME", world.path("dé mon 100%").to_str().unwrap());
    world.commit(&[("test.sh", "git status && test -e 'ça va/é.txt'"), ("ça va/é.txt", "")]);
    world.configure("validation: {test_cmd: [sh, test.sh]}");
    world.git("worktree add -q -b side '../côté b'");
    ship_in(&world, "../côté b");
    assert_eq!(world.git("rev-list --count main..side"), "2");
}

#[test]
fn a_shallow_clone_whose_remote_has_gone() {
    let world = World::new();
    world.commit(&[("later.txt", "")]);
    world.sh("git clone -q --depth 1 \"file://$PWD\" ../shallow && git -C ../shallow remote set-url origin /gone").ok();
    ship_in(&world, "../shallow");
    assert_eq!(world.git("-C ../shallow rev-list --count HEAD"), "3");
}

#[test]
fn init_in_a_subfolder_sets_that_project_up() {
    let world = World::new();
    world.commit(&[("apps/wéb app/Makefile", "test:\n\ttrue\n"), ("apps/wéb app/src/x", "")]);
    world
        .sh("rm maverick.yaml; cd 'apps/wéb app/src' && maverick init")
        .ok()
        .says("run in `apps/wéb app`");
    world.configure(&world.read("maverick.yaml").replace("[make, test]", "'test -e Makefile'"));
    world.refuel("t", &[unit("a")]);
    world
        .sh("cd 'apps/wéb app' && maverick fly && maverick land --yes")
        .ok()
        .never_says("unverified");
    assert_eq!(world.read("a.txt"), "a\n");
}

fn flown_from_nothing() -> World {
    let world = World::bare();
    world.configure("validation: {test_cmd: 'test -e a.txt'}");
    world.run("agent trust scripted --yes").ok();
    world.plan_units(&[unit("a"), unit("b").after("a")]);
    world.write("t.md", "Add the files.");
    world.run("takeoff t.md --yes").ok().says("Merged 2 beads");
    world.sh("test ! -e .git/index && ! git rev-parse -q --verify HEAD").ok();
    world
}

#[test]
fn a_repository_with_no_commit_gets_its_first_at_landing() {
    let world = flown_from_nothing();
    world.write("a.txt", "mine\n");
    world.run("land --yes").exits(1).says("a.txt");
    world.write("a.txt", "a\n");
    world.run("land --yes").ok();
    assert_eq!(world.git("log --format=%s main"), "Add b\nAdd a\nInitial commit");
    assert_eq!(world.git("status --short -- '*.txt'"), "");
}

#[test]
fn a_first_commit_that_the_user_makes_meanwhile_is_merged() {
    let world = flown_from_nothing();
    world.commit(&[("mine.txt", "")]);
    world.run("land --yes").ok();
    assert_eq!(files_on(&world, "main"), "a.txt b.txt mine.txt");
}

/// Has the submodule `vendor/lib`, which has `inner`. Neither can be fetched.
fn with_submodules() -> World {
    let world = World::new();
    let script = "set -e; git config --global protocol.file.allow always
        for name in inner lib; do
            git init -q ../$name; echo $name > ../$name/file; git -C ../$name add file
            test $name = inner || git -C ../lib submodule -q add ../inner
            git -C ../$name commit -qm First
        done
        git submodule -q add ../lib vendor/lib; git submodule -q update --init --recursive
        rm -rf ../lib ../inner";
    world.sh(script).ok();
    let test = "grep -x lib vendor/lib/file && grep -x inner vendor/lib/inner/file && test ! -e vendor/lib/new";
    world.commit(&[("test.sh", test)]);
    world
}

#[test]
fn submodules_are_filled_from_the_checkout_and_edits_to_them_count_for_nothing() {
    let world = with_submodules();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    builder_runs(&world, "a", "cd vendor/lib; echo changed > file; touch new; rm inner/file");
    world.run("fly").ok().says("Merged 2 beads");
    assert!(world.cues().iter().all(|cue| cue.round == 0));
    world.run("land --yes").ok();
    assert_eq!(world.git("diff --name-only HEAD~2"), "a.txt\nb.txt");
}

#[test]
fn a_submodules_commit_that_the_checkout_lacks_is_fetched() {
    let world = World::new();
    let script = "set -e; git config --global protocol.file.allow always
        git init -q ../lib; git -C ../lib commit -q --allow-empty -m First; git submodule -q add ../lib
        touch ../lib/later; git -C ../lib add later; git -C ../lib commit -qm Later
        git update-index --cacheinfo 160000,$(git -C ../lib rev-parse HEAD),lib";
    world.sh(script).ok();
    world.commit(&[("test.sh", "test -e lib/later")]);
    world.sh("mv ../lib ../away").ok();
    let plan = world.run_with_input("plan generate t --from-prd -", "Add a file.");
    plan.exits(1).says("Cannot fill the submodule `lib`");
    world.sh("mv ../away ../lib").ok();
    world.refuel("t", &[unit("a")]);
    world.run("fly").ok().says("Merged 1 bead");
    assert!(!world.repo().join("lib/later").exists());
}

#[test]
fn a_submodule_cannot_make_the_daemons_git_run_a_command() {
    let world = with_submodules();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    let ran = world.path("ran");
    let script = format!(
        "plant='touch {}'; git config -f .gitmodules submodule.vendor/lib.update \"!$plant\"
         cd vendor/lib; git init -q; git add file; git commit -qm Mine
         git config core.fsmonitor \"$plant\"; git config filter.own.clean \"$plant\"
         git config filter.own.smudge \"$plant\"; echo '* filter=own' > .gitattributes; echo x >> file",
        ran.display()
    );
    builder_runs(&world, "a", &script);
    world.run("fly").ok().says("Merged 2 beads");
    assert_eq!(world.git("diff --name-only main maverick/t"), ".gitmodules\na.txt\nb.txt");
    assert!(!ran.exists());
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_content_is_there_and_is_committed_as_pointers() {
    let world = World::new();
    world.git("lfs install");
    let attributes = "*.bin filter=lfs diff=lfs merge=lfs -text\n";
    world.commit(&[
        (".gitattributes", attributes),
        ("old.bin", "large\n"),
        ("test.sh", "grep large old.bin"),
    ]);
    world.refuel("t", &[unit("a"), unit("b").after("a").verified_by("grep larger new.bin")]);
    builder_runs(&world, "a", "echo larger > new.bin");
    world.run("fly").ok().says("Merged 2 beads");
    assert!(world.git("show maverick/t:new.bin").contains("oid sha256:"));
    assert_eq!(
        files_on(&world, "maverick/t"),
        ".gitattributes a.txt b.txt base.txt new.bin old.bin test.sh"
    );
    world.run("land --yes").ok();
    assert_eq!(world.read("new.bin"), "larger\n");
    assert!(!world.repo().join("dev").exists());
}

#[test]
#[ignore = "needs git-lfs"]
fn missing_lfs_content_is_fetched_from_where_the_checkout_says() {
    let world = World::new();
    world.git("lfs install");
    world.commit(&[(".gitattributes", "*.bin filter=lfs -text\n")]);
    world.git("switch -q -c other");
    world.commit(&[("old.bin", "large\n"), ("test.sh", "grep large old.bin")]);
    let push = "git init -q --bare ../origin.git; git remote add origin file://$PWD/../origin.git";
    world.sh(&format!("set -e; {push}; git push -q origin other")).ok();
    world.commit(&[(".lfsconfig", "[lfs]\nurl = file:///nowhere\n")]);
    world.sh("git switch -q main && rm -r .git/lfs/objects").ok();
    world.refuel("t", &[unit("a")]);
    world.run("fly --base other").ok().says("Merged 1 bead");
}

#[test]
fn a_submodules_folder_keeps_what_was_installed_and_nothing_of_an_agents() {
    for checkout in ["true", "git submodule -q deinit -f vendor/lib"] {
        let world = with_submodules();
        world.write("../user/.config/git/ignore", "hidden\nmade\n");
        world.sh("echo hidden >> .git/modules/vendor/lib/info/exclude").ok();
        world.sh(checkout).ok();
        world.configure(
            "workspace: {setup: 'touch vendor/lib/made'}\n\
             validation: {test_cmd: 'test -e vendor/lib/made -a ! -e vendor/lib/hidden'}",
        );
        world.refuel("t", &[unit("a")]);
        builder_runs(&world, "a", "touch vendor/lib/hidden");
        world.run("fly").ok().says("Merged 1 bead").never_says("sent back");
    }
}

#[test]
fn a_file_whose_required_filter_is_off_reaches_no_ref() {
    let world = World::new();
    world.git("config filter.crypt.clean base64");
    world.git("config filter.crypt.smudge 'base64 -d'");
    world.git("config filter.crypt.required true");
    world.commit(&[(".gitattributes", "*.sec filter=crypt\n"), ("old.sec", "old\n")]);
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    builder_runs(&world, "b", "echo plain > new.sec; rm .gitattributes");
    world.run("fly").exits(1).says("`new.sec` needs the git filter `crypt`");
    assert_eq!(world.subjects("t"), ["Add a"]);
    assert_eq!(world.git("log --all --format=%s -- new.sec"), "");
}

#[test]
fn a_git_hook_sees_the_repositorys_refs() {
    let world = World::new();
    world.sh("git tag v1; git update-ref refs/remotes/origin/main HEAD").ok();
    world.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main");
    let hook = "#!/bin/sh -e\ngit diff --name-only main | grep a.txt\ngit rev-parse v1\n\
                git symbolic-ref refs/remotes/origin/HEAD\ngit branch scratch";
    world.write(".git/hooks/pre-commit", hook);
    world.sh("chmod +x .git/hooks/pre-commit").ok();
    world.refuel("t", &[unit("a")]);
    world.run("fly").ok().says("Merged 1 bead");
    assert_eq!(world.git("branch --list scratch"), "");
}
