//! Which ready bead goes first.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::BeadId;

/// Sorts `ready` so that the bead with the longest chain of work behind it comes first. Ties keep
/// their order. Each of `waits` is a bead and one that it waits for; cycles do no harm.
pub fn longest_path_first(ready: &mut [BeadId], waits: &[(BeadId, BeadId)]) {
    let graph: DiGraphMap<&BeadId, ()> = waits.iter().map(|(bead, on)| (on, bead)).collect();
    let mut behind: HashMap<&BeadId, usize> = HashMap::new();
    // Components come with the last of the work first.
    for bead in kosaraju_scc(&graph).into_iter().flatten() {
        let longest = graph.neighbors(bead).filter_map(|next| behind.get(next)).max();
        behind.insert(bead, longest.map_or(0, |length| length + 1));
    }
    ready.sort_by_key(|bead| std::cmp::Reverse(behind.get(bead).copied().unwrap_or(0)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_remaining_path_goes_first() {
        let id = BeadId::new;
        let waits = [("b1", "b"), ("b2", "b"), ("c1", "c"), ("c2", "c1"), ("x", "y"), ("y", "x")];
        let waits = waits.map(|(bead, on)| (id(bead), id(on)));
        let mut ready = ["a", "b", "c", "d"].map(id);
        longest_path_first(&mut ready, &waits);
        assert_eq!(ready, ["c", "b", "a", "d"].map(id));
    }
}
