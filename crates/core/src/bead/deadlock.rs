//! Dependencies that can never all be met.
//!
//! A bead finishes after it starts and after its children finish. It starts after its blockers
//! finish and after its parent can start. A deadlock is a cycle among those moments.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::Hash;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::edge;
use crate::{BeadId, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Moment {
    Start,
    ChildrenFinish,
    Finish,
}

/// An edge: the bead that depends, the type, and the target.
pub type Link = (BeadId, String, BeadId);

/// The beads of a deadlock. Each waits for the next, and the last for the first.
#[derive(Clone, Debug, PartialEq)]
pub struct Cycle(pub Vec<BeadId>);

/// The part of a graph that a search asks for.
pub trait Graph {
    /// The type and target of each of a bead's edges.
    fn edges(&self, bead: &BeadId) -> Result<Vec<(String, BeadId)>>;
    fn children(&self, bead: &BeadId) -> Result<Vec<BeadId>>;
}

/// The shortest deadlock that one of the graph's edges is part of.
pub fn through(graph: &impl Graph, (bead, kind, target): &Link) -> Result<Option<Cycle>> {
    let needs = |(id, moment): &(BeadId, Moment)| {
        Ok(match moment {
            Moment::Finish => WITHIN.map(|moment| (id.clone(), moment)).into(),
            Moment::ChildrenFinish => {
                graph.children(id)?.into_iter().map(|child| (child, Moment::Finish)).collect()
            }
            Moment::Start => {
                let edges = graph.edges(id)?.into_iter();
                edges.filter_map(|(kind, target)| Some((target, awaited(&kind)?))).collect()
            }
        })
    };
    for (from, to) in arcs(bead.clone(), kind, target.clone()) {
        if let Some(path) = path(to, &from, needs)? {
            return Ok(Some(Cycle::of([from].into_iter().chain(path).map(|(id, _)| id))));
        }
    }
    Ok(None)
}

/// One deadlock from each knot of a graph.
pub fn all(links: &[Link]) -> Result<Vec<Cycle>> {
    let mut graph: DiGraphMap<(&BeadId, Moment), ()> = DiGraphMap::new();
    for (bead, kind, target) in links {
        graph.extend(arcs(bead, kind, target));
        for id in [bead, target] {
            graph.extend(WITHIN.map(|moment| ((id, Moment::Finish), (id, moment))));
        }
    }
    let mut cycles = BTreeMap::new();
    for knot in kosaraju_scc(&graph).into_iter().filter(|knot| knot.len() > 1) {
        let members: HashSet<_> = knot.iter().collect();
        let needs = |node: &_| graph.neighbors(*node).filter(|n| members.contains(n)).collect();
        let Some(first) = knot.iter().min() else { continue };
        let next: Vec<_> = needs(first);
        let Some(path) = path(next[0], first, |node| Ok(needs(node)))? else { continue };
        let cycle = Cycle::of([*first].into_iter().chain(path).map(|(id, _)| id.clone()));
        cycles.insert(cycle.0.iter().cloned().collect::<BTreeSet<_>>(), cycle);
    }
    Ok(cycles.into_values().collect())
}

/// What a bead's finish needs of the bead itself.
const WITHIN: [Moment; 2] = [Moment::Start, Moment::ChildrenFinish];

/// The moment of its target that an edge makes a bead's start wait for.
fn awaited(kind: &str) -> Option<Moment> {
    match kind {
        edge::PARENT => Some(Moment::Start),
        edge::WAITS_FOR => Some(Moment::ChildrenFinish),
        kind => edge::BLOCKING.contains(&kind).then_some(Moment::Finish),
    }
}

/// Each moment that an edge holds up, beside the one that it must follow.
fn arcs<T: Clone>(bead: T, kind: &str, target: T) -> Vec<((T, Moment), (T, Moment))> {
    let start = awaited(kind).map(|its| ((bead.clone(), Moment::Start), (target.clone(), its)));
    let finish = ((target, Moment::ChildrenFinish), (bead, Moment::Finish));
    start.into_iter().chain((kind == edge::PARENT).then_some(finish)).collect()
}

/// The shortest way between two nodes, with both its ends.
fn path<N: Clone + Eq + Hash>(
    from: N,
    to: &N,
    next: impl Fn(&N) -> Result<Vec<N>>,
) -> Result<Option<Vec<N>>> {
    let mut came_from = HashMap::from([(from.clone(), None)]);
    let mut frontier = VecDeque::from([from]);
    while let Some(node) = frontier.pop_front() {
        if node == *to {
            let mut path: Vec<N> =
                std::iter::successors(Some(node), |node| came_from[node].clone()).collect();
            path.reverse();
            return Ok(Some(path));
        }
        for next in next(&node)? {
            came_from.entry(next.clone()).or_insert_with(|| {
                frontier.push_back(next);
                Some(node.clone())
            });
        }
    }
    Ok(None)
}

impl Cycle {
    fn of(round_trip: impl Iterator<Item = BeadId>) -> Self {
        let mut beads: Vec<_> = round_trip.collect();
        beads.dedup();
        beads.truncate((beads.len() - 1).max(1));
        Self(beads)
    }
}

impl std::fmt::Display for Cycle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const SHOWN: usize = 20;
        self.0.iter().take(SHOWN).try_for_each(|bead| write!(f, "{bead} → "))?;
        if self.0.len() > SHOWN {
            write!(f, "{} more → ", self.0.len() - SHOWN)?;
        }
        self.0.first().map_or(Ok(()), |first| write!(f, "{first}"))
    }
}
