//! What a workspace holds, what it keeps, and giving it back.

use maverick_test_world::{Latch, World, signal, unit};
use serde_json::{Value, json};

/// The implementer of `unit` runs a shell line before its usual work.
pub(crate) fn builder_runs(world: &World, unit: &'static str, line: &str) {
    let step = json!({"unasked": line});
    world.agent(move |cue| {
        let first = (cue.builds(unit) && cue.round == 0).then(|| step.clone());
        first.into_iter().chain(cue.usual()).collect()
    });
}

pub(crate) fn files_on(world: &World, branch: &str) -> String {
    world.git(&format!("ls-tree -r --name-only {branch}")).replace('\n', " ")
}

fn on_disk(world: &World, kind: &str) -> Vec<Value> {
    let items = world.json("workspace status").as_array().unwrap().clone();
    items.into_iter().filter(|item| item["kind"] == kind).collect()
}

#[test]
fn setup_runs_once_in_a_workspace_and_teardown_before_it_goes() {
    let world = World::with_settings(
        "validation: {sync_cmd: 'echo sync >> made/log', test_cmd: 'grep -c setup made/log | grep -x 1'}\n\
         workspace:\n  setup: 'mkdir -p made; echo setup >> made/log'\n  \
         teardown: 'touch $HOME/escaped; echo $(cat made/log); false'",
    );
    world.commit(&[(".gitignore", "made\n")]);
    world.refuel("t", &[unit("requirements")]);
    world.run("fly").ok().says("Merged 1 bead");
    world.run("workspace clean").ok().says("`workspace.teardown` failed").says("setup sync sync");
    assert!(!world.path("user/escaped").exists());
    assert_eq!(world.json("workspace status"), json!([]));
    assert_eq!(world.git("worktree list").lines().count(), 1);
}

#[test]
fn env_files_are_copied_once_allowed_and_never_committed() {
    let settings = "validation: {test_cmd: [sh, test.sh]}";
    let world =
        World::with_settings(&format!("{settings}\nworkspace: {{env_files: [.env, base.txt]}}"));
    let test = "grep KEY .env && grep local 'conf/a [é].local' && test ! -e other.log";
    world.commit(&[("test.sh", test), (".gitignore", "*.local\n*.log\n")]);
    world.write(".env", "KEY=1\n");
    world.write("base.txt", "a password in a tracked file\n");
    world.write("conf/a [é].local", "local\n");
    world.write("other.log", "");
    world.refuel("t", &[unit("a")]);
    world.write(".worktreeinclude", "# Settings\n*.local\n");
    world.run("fly").exits(4).says("`.worktreeinclude`");
    world.run("allow --yes").ok().says("*.local");
    builder_runs(&world, "a", "echo '!.env' > .gitignore");
    world.run("fly").ok().says("Merged 1 bead");
    assert_eq!(files_on(&world, "maverick/t"), ".gitignore a.txt base.txt test.sh");
    assert_eq!(world.git("show maverick/t:base.txt"), "one\ntwo\nthree");

    world.configure("validation: {test_cmd: 'test ! -e .env -a ! -e conf/*.local'}");
    world.sh("rm .worktreeinclude").ok();
    world.refuel("u", &[unit("b")]);
    world.run("fly").ok().says("Merged 1 bead");
    assert_eq!(files_on(&world, "maverick/u"), ".gitignore a.txt b.txt base.txt test.sh");
}

/// Kills the daemon while the builder of `a` has files that no checkpoint holds.
fn crash_while_building(world: &World) {
    let (started, killed) = (Latch::new(1), Latch::new(1));
    let (agent_started, agent_killed) = (started.clone(), killed.clone());
    world.agent(move |cue| {
        std::fs::write(cue.cwd.join("precious"), "work").unwrap();
        agent_started.count_down();
        agent_killed.wait();
        Vec::new()
    });
    let (daemon, client) = (world.daemon_pid(), world.start("fly"));
    started.wait();
    drop(client);
    signal(daemon, "KILL");
    killed.count_down();
    world.agent(maverick_test_world::Cue::usual);
}

#[test]
fn an_env_file_that_is_no_longer_listed_is_not_salvaged() {
    let world = World::with_settings("workspace: {env_files: [.env]}");
    world.write(".env", "KEY=1\n");
    world.refuel("t", &[unit("a")]);
    crash_while_building(&world);
    world.write("maverick.yaml", &world.read("maverick.yaml").replace("[.env]", "[]"));
    world.run("fly").ok();
    assert_eq!(files_on(&world, "maverick/t"), "a.txt base.txt precious test.sh");
}

#[test]
fn cleaning_leaves_unsaved_work() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    crash_while_building(&world);
    // The flight that resumes is refused before it saves anything.
    let settings = world.read("maverick.yaml");
    world.write("maverick.yaml", "validation: 7");
    world.run("fly").exits(1).says("maverick.yaml");
    world.write("maverick.yaml", &settings);
    world.run("workspace clean").ok().says("unsaved work of");
    world.run("fly").ok();
    assert_eq!(files_on(&world, "maverick/t"), "a.txt base.txt precious test.sh");
}

#[test]
fn a_reused_workspace_keeps_its_build_cache_and_nothing_else() {
    let world = World::with_settings("workspace: {keep: [/own-cache]}");
    world.commit(&[(".gitignore", "target\nown-cache\n*.db\ndist\n")]);
    let check = "test -e target/x -a -e own-cache -a ! -e state.db -a ! -e dist";
    let build = "mkdir target dist; touch target/x own-cache state.db dist/old.js";
    world.refuel("t", &[unit("a").verified_by(build)]);
    world.run("fly").ok();
    world.refuel("u", &[unit("b").verified_by(check)]);
    world.run("fly").ok().says("Merged 1 bead");
}

#[test]
fn an_ignored_file_that_an_agent_wrote_cannot_pass_a_gate() {
    let world = World::with_settings("workspace: {keep: [/own], env_files: [.env]}");
    world.commit(&[(".gitignore", "generated\nbuild\nown\n")]);
    world.write(".env", "KEY=1\n");
    let check = "test ! -e generated -a ! -e build -a ! -e own && test $(cat .env) = KEY=1";
    world.refuel("t", &[unit("a").verified_by(check)]);
    builder_runs(
        &world,
        "a",
        "mkdir build; touch generated own build/h build/h.o; echo B=2 >> .env",
    );
    world.run("fly").ok().says("Merged 1 bead").never_says("sent back");
}

#[test]
fn a_file_in_a_kept_cache_cannot_land_a_task() {
    let test = "mkdir -p build; test ! -e a.txt -o -e build/h";
    let world = World::with_settings(&format!("validation: {{test_cmd: '{test}'}}"));
    world.commit(&[(".gitignore", "build\n")]);
    world.refuel("t", &[unit("a")]);
    builder_runs(&world, "a", "touch build/h");
    world.run("fly").ok();
    let before = world.git("worktree list");
    world.run("land --yes").exits(1).says("fails `test`");
    assert_eq!(world.git("worktree list"), before);
}

#[test]
fn files_left_unreadable_or_read_only_are_saved_and_removed() {
    let lock =
        "mkdir -p left/in target/in; touch left/in/x target/in/x; chmod 500 left/in target/in";
    let world = World::with_settings(&format!("validation: {{test_cmd: '{lock}'}}"));
    world.commit(&[(".gitignore", "target\n")]);
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    builder_runs(&world, "a", "mkdir shut; touch shut/x hidden; chmod 000 shut/x shut hidden");
    world.run("fly").ok().says("Merged 2 beads");
    assert_eq!(
        files_on(&world, "maverick/t"),
        ".gitignore a.txt b.txt base.txt hidden shut/x test.sh"
    );
    world.run("workspace clean").ok();
    assert_eq!(world.json("workspace status"), json!([]));
}

#[test]
fn a_folder_that_one_bead_locked_is_open_to_the_next() {
    let world = World::new();
    world.commit(&[("src/x", "")]);
    world.refuel("t", &[unit("a")]);
    builder_runs(&world, "a", "chmod 555 src");
    world.run("fly").ok();
    world.refuel("u", &[unit("b").verified_by("ls -ld src | grep ^drwx")]);
    world.run("fly").ok().says("Merged 1 bead");
}

#[test]
fn idle_workspaces_are_given_back() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b"), unit("c")]);
    let together = Latch::new(3);
    world.agent(move |cue| {
        if cue.role == "implementer" {
            together.meet();
        }
        cue.usual()
    });
    world.run("fly").ok();
    assert_eq!(on_disk(&world, "workspace").len(), 3);
    world.refuel("u", &[unit("d")]);
    world.run("fly --parallel 2").ok();
    assert_eq!(on_disk(&world, "workspace").len(), 2);
    world.run("land t --yes").ok();
    assert_eq!(on_disk(&world, "workspace").len(), 2);
    world.run("land u --yes").ok();
    assert_eq!(on_disk(&world, "workspace").len(), 1);
    assert!(on_disk(&world, "caches")[0]["bytes"].is_u64());
    world.run("workspace clean").ok().says("Freed").says("0 B in all");
}

#[test]
fn reading_the_checkout_needs_no_lock_on_its_index() {
    let world = World::new();
    world.write("base.txt", "edited\n");
    world.write(".git/index.lock", "the user's");
    world.refuel("t", &[unit("a")]);
    world.run("fly --auto-commit").ok();
    world.run("status").ok();
    assert_eq!(world.read(".git/index.lock"), "the user's");
}
