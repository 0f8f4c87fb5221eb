//! A long night in a few minutes: three projects, 50 chatty agents and 20 watchers, one stalled.
//! It prints the daemon's memory and file handles along the way, and its wake-ups afterwards.
//!
//! `cargo bench --bench soak`, or with `-- 300` for another number of beads. It reads Linux's `/proc`.
#![expect(clippy::unwrap_used, clippy::print_stdout, reason = "it reports, or stops at a surprise")]

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use maverick_test_world::{Latch, World, signal};
use serde_json::json;

const BEADS: usize = 2_000;
const SLOTS: [usize; 3] = [17, 17, 16];
const WATCHERS: usize = 20;
/// Messages of 400 bytes in each run.
const CHATTER: usize = 100;
const SAMPLES: usize = 8;
/// The runtime keeps spare threads for ten seconds.
const SETTLING: Duration = Duration::from_secs(15);
const LISTENING: Duration = Duration::from_secs(30);

fn main() {
    let beads = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(BEADS);
    let (world, agents) = (World::new(), SLOTS.iter().sum());
    world.write("../maverick/config.yaml", &format!("parallel: {{max_total_agents: {agents}}}"));
    world.sh("git add -A && git commit -qm Settings").ok();
    for project in 0..SLOTS.len() {
        import(&world, project, (project..beads).step_by(SLOTS.len()));
    }
    let (daemon, all_at_once, reviews) =
        (world.daemon_pid(), Latch::new(agents), AtomicUsize::new(0));
    println!("| Beads | Resident memory | File handles |\n|---|--:|--:|");
    sample(daemon, "before");
    world.agent(move |cue| {
        all_at_once.meet();
        let reviewed = (cue.role == "reviewer").then(|| reviews.fetch_add(1, SeqCst) + 1);
        if let Some(reviewed) = reviewed.filter(|reviewed| reviewed % (beads / SAMPLES) == 0) {
            sample(daemon, &reviewed.to_string());
        }
        std::iter::repeat_n(json!({"say": "chatter ".repeat(50)}), CHATTER)
            .chain(cue.usual())
            .collect()
    });

    let started = Instant::now();
    let fly = |watcher: usize| {
        let project = watcher % SLOTS.len();
        let mut watcher =
            world.start(&format!("-C ../p{project} fly --parallel {}", SLOTS[project]));
        watcher.until(" merged");
        watcher
    };
    let mut watchers: Vec<_> = (0..WATCHERS).map(fly).collect();
    let stalled = watchers.pop().unwrap();
    signal(stalled.pid(), "STOP");
    for watcher in watchers {
        watcher.wait().ok().never_says("sent back").never_says("set aside").never_says("locked");
    }
    let took = started.elapsed();

    std::thread::sleep(SETTLING);
    sample(daemon, "after");
    let before = wake_ups(daemon);
    std::thread::sleep(LISTENING);
    let woke = wake_ups(daemon) - before;
    let commits =
        |project| world.git(&format!("-C ../p{project} rev-list --count main..maverick/all"));
    assert_eq!(
        (0..SLOTS.len()).map(|project| commits(project).parse::<usize>().unwrap()).sum::<usize>(),
        beads
    );
    world.run("daemon logs").ok().never_says("ERROR").never_says("WARN");
    println!("\n{beads} beads merged in {:.0} s, with no error.", took.as_secs_f64());
    println!("Afterwards the daemon woke {woke} times in {} s.", LISTENING.as_secs());
}

fn import(world: &World, project: usize, numbers: impl Iterator<Item = usize>) {
    let beads = numbers.map(|number| {
        let id = format!("b{number}");
        json!({"id": id, "title": id, "dependencies": [{"issue_id": id, "depends_on_id": "all", "type": "parent-child"}]})
    });
    let lines =
        [json!({"id": "all", "title": "All", "issue_type": "epic"})].into_iter().chain(beads);
    world.git(&format!("clone -q . ../p{project}"));
    world.run(&format!("-C ../p{project} allow --yes")).ok();
    world
        .run_with_input(
            &format!("-C ../p{project} bead import -"),
            &lines.map(|line| format!("{line}\n")).collect::<String>(),
        )
        .ok();
}

fn sample(daemon: u32, when: &str) {
    let memory = field(&format!("/proc/{daemon}/status"), "VmRSS:") as f64 * 1024.0 / 1e6;
    let handles = std::fs::read_dir(format!("/proc/{daemon}/fd")).unwrap().count();
    println!("| {when} | {memory:.0} MB | {handles} |");
}

fn wake_ups(daemon: u32) -> u64 {
    let threads = std::fs::read_dir(format!("/proc/{daemon}/task")).unwrap().flatten();
    threads
        .map(|thread| {
            field(&format!("{}/status", thread.path().display()), "voluntary_ctxt_switches:")
        })
        .sum()
}

fn field(file: &str, name: &str) -> u64 {
    let text = std::fs::read_to_string(file).unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
        .unwrap()
}
