//! Work units as a graph: whether it can fly, and in what order.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;

use super::WorkUnit;
use crate::{Error, Result, ids, scope, text};

const MAX_UNITS: usize = 500;
/// Keeps the message within what an agent can take in.
const MAX_FAULTS: usize = 100;

/// Checks that units can become beads. The error lists every fault, each with its remedy.
pub fn check_outline(units: &[WorkUnit]) -> Result<()> {
    let mut faults = match units.len() {
        0 => vec!["There are no work units: give at least one".to_owned()],
        1..=MAX_UNITS => Vec::new(),
        many => vec![format!("There are {many} work units: merge them into at most {MAX_UNITS}")],
    };
    let known: HashSet<_> = units.iter().map(|unit| unit.id.as_str()).collect();
    // Some file systems ignore case.
    let mut seen = HashSet::new();
    for unit in units.iter().take(MAX_UNITS) {
        let id = shown(&unit.id);
        if !ids::is_safe_name(&unit.id) {
            let slug = text::slug(&unit.id);
            faults.push(format!("The id `{id}` cannot name a file: use one such as `{slug}`"));
        }
        if !seen.insert(unit.id.to_lowercase()) {
            faults.push(format!("More than one unit has the id `{id}`: give each its own"));
        }
        if unit.task.trim().is_empty() {
            faults.push(format!("`{id}` has no task: say what it does"));
        }
        for missing in unit.depends_on.iter().filter(|other| !known.contains(other.as_str())) {
            let missing = shown(missing);
            let others = units.iter().map(|other| other.id.as_str()).filter(|id| *id != unit.id);
            let near = (faults.len() < MAX_FAULTS).then(|| text::nearest(&missing, others));
            let remedy = near.flatten().map_or("remove it".to_owned(), |near| {
                format!("remove it, or name a unit such as `{}`", shown(near))
            });
            faults.push(format!("`{id}` depends on `{missing}`, which is no unit: {remedy}"));
        }
        let written =
            unit.file_scope.written().map(|path| (path, outside(path).or(reserved(path))));
        let protected = unit.file_scope.protect.iter().map(|path| (path.as_str(), outside(path)));
        faults.extend(written.chain(protected).filter_map(|(path, fault)| {
            Some(format!("The path `{}` of `{id}` {}", shown(path), fault?))
        }));
    }
    faults.extend(cycles(&graph(units)).into_iter().map(|cycle| {
        let cycle: Vec<_> = cycle.iter().map(|&at| format!("`{}`", shown(&units[at].id))).collect();
        format!("The dependencies {} form a cycle: remove one of them", cycle.join(" → "))
    }));
    if faults.is_empty() {
        return Ok(());
    }
    let mut lines: Vec<_> = faults.iter().take(MAX_FAULTS).map(|f| format!("\n- {f}")).collect();
    if faults.len() > MAX_FAULTS {
        lines.push(format!("\n- And {} more", faults.len() - MAX_FAULTS));
    }
    let message = format!("The work units have {}:", text::count(faults.len(), "fault"));
    Err(Error::failed(message + &lines.concat()).hint("Mend each one, and keep the other units"))
}

/// The units' indices by depth: each wave depends only on earlier ones.
pub fn waves(units: &[WorkUnit]) -> Vec<Vec<usize>> {
    let depths = depths(&graph(units));
    let mut waves = vec![Vec::new(); depths.iter().copied().max().unwrap_or(0)];
    for (index, depth) in depths.into_iter().enumerate() {
        waves[depth - 1].push(index);
    }
    waves
}

/// The indices of the longest chain of units, from first to last. Of equals, the earlier unit wins.
pub fn critical_path(units: &[WorkUnit]) -> Vec<usize> {
    let graph = graph(units);
    let depths = depths(&graph);
    let last = (0..units.len()).rev().max_by_key(|&unit| depths[unit]);
    let before =
        |&unit: &usize| graph.neighbors(unit).filter(|&n| depths[n] + 1 == depths[unit]).min();
    let mut path: Vec<_> = std::iter::successors(last, before).collect();
    path.reverse();
    path
}

/// Edges point from a unit to those that it depends on.
type Graph = DiGraphMap<usize, ()>;

fn graph(units: &[WorkUnit]) -> Graph {
    let index: HashMap<_, _> = units.iter().enumerate().map(|(at, unit)| (&unit.id, at)).collect();
    let mut graph = Graph::new();
    for (at, unit) in units.iter().enumerate() {
        graph.add_node(at);
        graph.extend(unit.depends_on.iter().filter_map(|id| Some((at, *index.get(id)?))));
    }
    graph
}

/// The length of the longest chain that ends at each unit. A cycle is cut at some edge.
fn depths(graph: &Graph) -> Vec<usize> {
    let mut depths = vec![0; graph.node_count()];
    for unit in kosaraju_scc(graph).into_iter().flatten() {
        depths[unit] = 1 + graph.neighbors(unit).map(|other| depths[other]).max().unwrap_or(0);
    }
    depths
}

/// One cycle from each knot of units, with its first unit again at the end.
fn cycles(graph: &Graph) -> Vec<Vec<usize>> {
    let cycle = |knot: Vec<usize>| {
        let first = *knot.iter().min()?;
        let next = graph.neighbors(first).find(|next| knot.contains(next))?;
        let (_, back) = astar(graph, next, |unit| unit == first, |_| 1, |_| 0)?;
        Some([vec![first], back].concat())
    };
    kosaraju_scc(graph).into_iter().filter_map(cycle).collect()
}

fn outside(path: &str) -> Option<&'static str> {
    let path = path.trim();
    if path.is_empty() || path.contains(char::is_control) {
        return Some("is empty or has a control character: give one path an entry");
    }
    if path.contains('\\') {
        return Some("has a backslash: put `/` between folders");
    }
    let is_rooted = path.starts_with("~/") || path.get(1..3) == Some(":/");
    (is_rooted || !scope::stays_inside(path))
        .then_some("leaves the repository: make it relative to the top, without `..`")
}

/// No unit may write these, though it may protect them.
fn reserved(path: &str) -> Option<&'static str> {
    let parts = Path::new(path.trim()).components().filter(|part| *part != Component::CurDir);
    let path: PathBuf = parts.collect();
    if path.starts_with(".git") {
        return Some("belongs to git: remove it");
    }
    scope::is_ours(&path.to_string_lossy()).then_some("belongs to Maverick: remove it")
}

fn shown(text: &str) -> String {
    text::headline(&text.replace(char::is_control, " "), 120)
}
