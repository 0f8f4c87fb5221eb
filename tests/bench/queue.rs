//! Times each queue command through the CLI, on queues of three sizes, and prints a table.
//!
//! `cargo bench --bench queue`, or with `-- 500 5000` for other sizes.
#![expect(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, or stops")]

use std::process::Stdio;
use std::time::{Duration, Instant};

use maverick_test_world::{World, programs};
use serde_json::json;

const SIZES: [usize; 3] = [1_000, 10_000, 100_000];
const RUNS: usize = 15;

/// Each command, and how often it runs. `#` is the run's number.
const COMMANDS: &[(&str, usize)] = &[
    ("bead import beads.jsonl", 1),
    ("bead import ./beads.jsonl", 1),
    ("status", RUNS),
    ("brief", RUNS),
    ("bead show b-1#", RUNS),
    ("bead create New --id n-#", RUNS),
    ("bead create Child --parent b-0", RUNS),
    ("bead ready", RUNS),
    ("bead blocked", RUNS),
    ("bead list", RUNS),
    ("bead list --label area-7", RUNS),
    ("bead search word17", RUNS),
    ("bead update n-# --claim", RUNS),
    ("bead comment n-# Seen", RUNS),
    ("bead dep add b-2# n-#", RUNS),
    ("bead close n-#", RUNS),
    ("bead list --all --json", 1),
    ("bead export -o out.jsonl", 1),
];

fn main() {
    let asked: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    let sizes = if asked.is_empty() { SIZES.to_vec() } else { asked };
    let columns: Vec<_> = sizes.iter().map(|size| measure(*size)).collect();
    let heads: String = sizes.iter().map(|size| format!(" {size} beads |")).collect();
    println!("Median milliseconds. The second import changes nothing.\n");
    println!("| Command |{heads}\n|---|{}", "--:|".repeat(sizes.len()));
    for (row, (command, _)) in COMMANDS.iter().enumerate() {
        let cell = |times: &Vec<Duration>| format!(" {:.1} |", times[row].as_secs_f64() * 1e3);
        println!("| `{command}` |{}", columns.iter().map(cell).collect::<String>());
    }
}

fn measure(size: usize) -> Vec<Duration> {
    let world = World::new();
    world.write("beads.jsonl", &graph(size));
    let median = |(line, runs): &(&str, usize)| {
        let mut times: Vec<_> =
            (0..*runs).map(|run| time(&world, &line.replace('#', &run.to_string()))).collect();
        times.sort_unstable();
        times[runs / 2]
    };
    COMMANDS.iter().map(median).collect()
}

fn time(world: &World, line: &str) -> Duration {
    let mut command = world.command(programs().join("maverick"));
    command.args(line.split(' ')).stdout(Stdio::null());
    let started = Instant::now();
    let output = command.output().unwrap();
    let elapsed = started.elapsed();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    elapsed
}

/// Epics of 50 beads, each of which waits for up to two recent ones. Most old beads are closed.
fn graph(size: usize) -> String {
    let mut state = 4_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let edge = |kind, on| json!({"type": kind, "depends_on_id": format!("b-{on}")});
    let bead = |number: usize| {
        let place = number % 50;
        let mut edges = Vec::new();
        if place > 0 {
            edges.push(edge("parent-child", number - place));
        }
        for _ in 0..if place > 1 { below(3) } else { 0 } {
            edges.push(edge("blocks", number - 1 - below(place - 1)));
        }
        let words: Vec<_> = (0..46).map(|_| format!("word{}", below(5_000))).collect();
        let bead = json!({
            "id": format!("b-{number}"),
            "title": words[..6].join(" "),
            "description": words[6..].join(" "),
            "status": if below(size) > number { "closed" } else { "open" },
            "priority": below(5),
            "issue_type": if place == 0 { "epic" } else { "task" },
            "created_at": format!("2026-01-01T00:00:00.{number:09}Z"),
            "labels": [format!("area-{}", below(20))],
            "dependencies": edges,
        });
        format!("{bead}\n")
    };
    (0..size).map(bead).collect()
}
