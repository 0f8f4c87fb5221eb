//! The processor time of a bead, beside the least that any tool would spend on it.

use maverick_test_world::World;
use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};

use crate::graph::Graph;
use crate::{fly, ratio};

const BEADS: usize = 50;
/// `/proc` counts in these on every Linux.
const MILLISECONDS_A_TICK: f64 = 10.0;

/// A bead by hand: reuse a worktree, start two agents and a gate, checkpoint, diff and merge.
const BARE_BEAD: &str = r#"
git reset -q --hard bare && git clean -ffdq
maverick replay-agent ../agent/script.json </dev/null && echo $bead > bare-$bead.txt
git add --all
work=$(git commit-tree -p bare -m Checkpoint $(git write-tree))
git update-ref refs/checkpoints/$bead $work
sh test.sh
git diff bare $work >/dev/null
maverick replay-agent ../agent/script.json </dev/null
tree=$(git merge-tree --write-tree bare $work)
git update-ref refs/heads/bare $(git commit-tree -p bare -m Bead $tree)
"#;

pub(crate) fn of_a_bead(files: usize) -> Vec<String> {
    // Orphans, the daemon among them, then count as this process's children.
    set_child_subreaper(Some(getpid())).unwrap();
    let world = World::new();
    for file in 0..files {
        let path = format!("src/{}/{}/{file}.rs", file / 500, file / 25);
        world.write(path, &format!("pub const NUMBER: usize = {file};\n").repeat(20));
    }
    world.git("add src");
    world.git("-c gc.auto=0 commit -q -m Files");

    // Both sides start with a worktree that is checked out.
    world.refuel("first", &Graph::wide(1).units("first"));
    fly(&world, 1, 1);
    world.run("land --yes --no-curate").ok();
    world.git("branch bare");
    world.git("worktree add -q --detach ../bare");
    world.refuel("bench", &Graph::chains(BEADS, 1).units("unit"));

    let start = spent(&world);
    world.sh(&format!("set -e; cd ../bare; for bead in $(seq {BEADS}); do {BARE_BEAD} done")).ok();
    let middle = spent(&world);
    fly(&world, BEADS, 1);
    let [bare, ours] = [middle - start, spent(&world) - middle].map(|all| all / BEADS as f64);
    set_child_subreaper(None).unwrap();
    vec![format!("{bare:.1} ms"), format!("{ours:.1} ms"), ratio(ours, bare)]
}

/// Stops the daemon, and gives the milliseconds that all descendants so far have used.
fn spent(world: &World) -> f64 {
    world.run("daemon stop").ok();
    while wait(WaitOptions::empty()).is_ok() {}
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let after_name = stat.rsplit(')').next().unwrap().split_whitespace();
    let (cutime_and_cstime, number) = (after_name.skip(13).take(2), str::parse::<f64>);
    cutime_and_cstime.flat_map(number).sum::<f64>() * MILLISECONDS_A_TICK
}
