//! What a flight costs beyond its agents, through the real programs and with the sandbox on.
//!
//! `cargo bench --bench flight` prints Markdown tables. Words after `--` choose the rows whose
//! names hold them, such as `wide`, `random-200`, `queue`, `cpu` or `memory`.
#![expect(clippy::unwrap_used, clippy::print_stdout, reason = "it reports, or stops at a surprise")]

#[cfg(target_os = "linux")]
mod cpu;
mod graph;

use std::time::Instant;

use maverick_test_world::World;
use serde_json::json;

use crate::graph::Graph;

/// What each implementer takes, and the slow gate.
const SECONDS: usize = 2;

/// A name, and what measures its cells.
type Row = (String, Box<dyn Fn() -> Vec<String>>);

fn main() {
    let schedules = [
        ("wide", Graph::wide(12), 4),
        ("wide", Graph::wide(48), 8),
        ("wide", Graph::wide(200), 20),
        ("chained", Graph::chains(12, 1), 4),
        ("chained", Graph::chains(48, 8), 8),
        ("chained", Graph::chains(200, 20), 20),
        ("random", Graph::random(12), 4),
        ("random", Graph::random(48), 8),
        ("random", Graph::random(200), 20),
    ];
    table(
        &format!("Implementers of {SECONDS} s, against the ideal schedule"),
        &["Graph", "Slots", "Longest path", "Ideal", "Flight", "Ratio"],
        schedules.map(|(shape, graph, slots)| {
            row(format!("{shape}-{}", graph.beads()), move || schedule(&graph, slots))
        }),
    );
    table(
        &format!("24 beads in 8 slots, with implementers and a gate of {SECONDS} s"),
        &["Case", "One merge at a time", "Side by side", "Times faster"],
        [row("queue".into(), queue)],
    );
    #[cfg(target_os = "linux")]
    table(
        "Processor time for a bead, with an instant agent",
        &["Files", "Bare git and process starts", "Maverick and its children", "Ratio"],
        [1_000, 20_000].map(|files| row(format!("cpu-{files}"), move || cpu::of_a_bead(files))),
    );
    table(
        "The idle daemon's resident memory",
        &["Case", "Once started", "After 48 beads"],
        [row("memory".into(), memory)],
    );
}

fn row(name: String, measure: impl Fn() -> Vec<String> + 'static) -> Row {
    (name, Box::new(measure))
}

fn table(title: &str, headings: &[&str], rows: impl IntoIterator<Item = Row>) {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    for (index, (name, measure)) in rows.into_iter().filter(|row| is_chosen(&row.0)).enumerate() {
        if index == 0 {
            println!("\n## {title}\n\n| {} |", headings.join(" | "));
            println!("|---|{}", "--:|".repeat(headings.len() - 1));
        }
        println!("| {name} | {} |", measure().join(" | "));
    }
}

fn schedule(graph: &Graph, slots: usize) -> Vec<String> {
    let rounds = (graph.beads() as f64 / slots as f64).max(graph.longest_path() as f64);
    let (ideal, took) = (rounds * SECONDS as f64, time_flight(&World::new(), graph, slots));
    let [slots, path] = [slots, graph.longest_path()].map(|count| count.to_string());
    vec![slots, path, format!("{ideal:.1} s"), format!("{took:.2} s"), ratio(took, ideal)]
}

fn queue() -> Vec<String> {
    let side_by_side = format!("sleep {SECONDS}");
    // Only a merge is gated with nothing uncommitted. Those gates take turns on a lock.
    let in_turn = format!(
        "if git diff --quiet HEAD; then flock ~/.gitconfig {side_by_side}; else {side_by_side}; fi"
    );
    let [slow, fast] = [in_turn, side_by_side].map(|gate| {
        let settings = format!("validation: {{test_cmd: '{gate}'}}\nparallel: {{max_gates: 64}}");
        time_flight(&World::with_settings(&settings), &Graph::wide(24), 8)
    });
    vec![format!("{slow:.2} s"), format!("{fast:.2} s"), ratio(slow, fast)]
}

fn memory() -> Vec<String> {
    let world = World::new();
    let resident = || {
        let kibibytes = world.sh(&format!("ps -o rss= -p {}", world.daemon_pid())).ok().stdout;
        format!("{:.1} MB", kibibytes.trim().parse::<f64>().unwrap() * 1024.0 / 1e6)
    };
    let started = resident();
    world.refuel("bench", &Graph::wide(48).units("unit"));
    fly(&world, 48, 8);
    vec![started, resident()]
}

/// The seconds that `maverick fly` takes, in a project with no workspace but planning's.
fn time_flight(world: &World, graph: &Graph, slots: usize) -> f64 {
    world.refuel("bench", &graph.units("unit"));
    world.agent(|cue| {
        let pause = (cue.role == "implementer").then(|| json!({"pause": SECONDS * 1000}));
        pause.into_iter().chain(cue.usual()).collect()
    });
    let started = Instant::now();
    fly(world, graph.beads(), slots);
    started.elapsed().as_secs_f64()
}

/// Only a flight that merges every bead, verified and at the first try, counts.
fn fly(world: &World, beads: usize, slots: usize) {
    let flight = world.run(&format!("fly --parallel {slots}")).ok();
    flight.says(&format!("Merged {beads} bead")).never_says("unverified").never_says("sent back");
}

fn ratio(figure: f64, base: f64) -> String {
    format!("{:.2}×", figure / base)
}
