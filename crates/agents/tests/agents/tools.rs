//! The inbox's own tools for files.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::Arc;

use futures::FutureExt;
use maverick_agents::Launch;
use maverick_core::Permission;
use serde_json::json;

use crate::puppet::{Act, Script, call, submit};
use crate::world::World;

trials![
    files_are_deleted_moved_and_marked,
    changes_stay_in_bounds,
    a_link_swapped_in_after_the_check_leads_nowhere,
    reading_stays_in_the_workspace,
];

fn on(tool: &str, path: &str) -> Act {
    call(tool, json!({"path": path}))
}

fn then_submit(acts: impl Into<Vec<Act>>) -> Script {
    Script::of([[acts.into(), vec![submit("done")]].concat()])
}

async fn files_are_deleted_moved_and_marked() {
    let world = World::new().await;
    ["work/old", "work/run", "home/kept"].iter().for_each(|path| world.write(path, "text"));
    symlink("../home/kept", world.path("work/link")).unwrap();
    let moving = call("move_file", json!({"from": "run", "to": "bin/new/run"}));
    let script = then_submit([
        on("delete_file", "old"),
        on("delete_file", "link"),
        moving,
        on("make_executable", "bin/new/run"),
    ]);

    world.run(Launch { permission: Permission::ReadOnly, ..world.puppet(&script) }).await;
    assert!(world.tool_replies()[..4].iter().all(|reply| reply.starts_with("!There is no tool")));

    world.play(script).await;
    let left: Vec<_> =
        world.path("work").read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!(left, ["bin"]);
    assert_ne!(world.path("work/bin/new/run").metadata().unwrap().permissions().mode() & 0o100, 0);
    assert!(world.path("home/kept").exists());
}

async fn changes_stay_in_bounds() {
    let world = World::new().await;
    let files = ["work/a", "work/b", "work/.git", "work/ignored/c", "home/d"];
    files.iter().for_each(|path| world.write(path, path));
    symlink("../home", world.path("work/out")).unwrap();
    symlink("../home/d", world.path("work/link")).unwrap();
    let moves = [("a", "b"), ("a", "ignored/a"), ("a", "out/a"), ("a", "new/.git"), (".git", "x")];
    let moves = moves.map(|(from, to)| call("move_file", json!({"from": from, "to": to})));
    let deletions =
        [".git", "ignored/c", "out/d", "../home/d", ".", ""].map(|it| on("delete_file", it));
    let acts = [&moves[..], &deletions, &[on("make_executable", "link")]].concat();
    let count = acts.len();

    let report = world.play(then_submit(acts)).await;

    let replies = world.tool_replies();
    assert!(replies[..count].iter().all(|reply| reply.starts_with('!')), "{replies:#?}");
    files.iter().for_each(|path| assert_eq!(world.read(path).as_deref(), Some(*path)));
    assert!(report.denied[0].starts_with("`ignored/a` may not be edited"), "{report:?}");
}

async fn a_link_swapped_in_after_the_check_leads_nowhere() {
    let world = World::new().await;
    for target in ["../home", "ignored"] {
        let (folder, victim) = (world.path("work/folder"), format!("work/{target}/file"));
        world.write(&victim, "kept");
        std::fs::create_dir(&folder).unwrap();
        let may_edit = Arc::new(move |_| {
            std::fs::remove_dir(&folder).unwrap();
            symlink(target, &folder).unwrap();
            async { true }.boxed()
        });
        let launch = world.puppet(&then_submit([on("delete_file", "folder/file")]));
        world.run(Launch { may_edit, ..launch }).await;
        assert!(
            world.tool_replies()[0].starts_with("!Cannot delete") && world.read(&victim).is_some()
        );
        std::fs::remove_file(world.path("work/folder")).unwrap();
    }
}

async fn reading_stays_in_the_workspace() {
    let world = World::new().await;
    for (path, content) in [
        ("work/.gitignore", "*.log\n/target\n"),
        ("work/src/.gitignore", "!kept.log\n"),
        ("work/src/a.rs", "one\nneedle two\nthree\n"),
        ("work/src/kept.log", "needle"),
        ("work/src/lost.log", "needle"),
        ("work/target/b.rs", "needle"),
        ("work/.git/config", "needle"),
        ("home/secret", "needle"),
    ] {
        world.write(path, content);
    }
    world.write("work/long", "0123456789abcde\n".repeat(3000));
    symlink("../home/secret", world.path("work/link")).unwrap();
    let script = then_submit([
        Act::Shell("mkfifo pipe".into()),
        call("search", json!({"pattern": "need+le"})),
        call("list_files", json!({"glob": "*.rs"})),
        on("list_files", "target"),
        call("read_file", json!({"path": "src/a.rs", "line": 2, "limit": 1})),
        on("read_file", "link"),
        on("read_file", "pipe"),
        on("read_file", "long"),
    ]);

    world.run(world.puppet_as("codex", &script)).await;

    let replies = world.tool_replies();
    let expected = [
        "src/a.rs:2:needle two\nsrc/kept.log:1:needle\n",
        "src/a.rs\n",
        "target/b.rs\n",
        "needle two\n",
        "!`link` is not inside the workspace. No setting grants that",
        "!Cannot read `pipe`: It is not a file",
    ];
    assert_eq!(replies[..6], expected);
    assert!(replies[6].ends_with("[The file goes on at `line` 2049]"));
}
