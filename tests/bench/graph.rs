//! The shapes of plans.

use maverick_test_world::{Unit, unit};

const SEED: u64 = 1;

/// For each bead, the earlier ones that it waits for.
pub(crate) struct Graph(Vec<Vec<usize>>);

impl Graph {
    pub(crate) fn wide(beads: usize) -> Self {
        Self::chains(beads, beads)
    }

    pub(crate) fn chains(beads: usize, chains: usize) -> Self {
        Self((0..beads).map(|bead| bead.checked_sub(chains).into_iter().collect()).collect())
    }

    /// Each bead waits for up to three of those before it.
    pub(crate) fn random(beads: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(SEED);
        let blockers = |bead| {
            let count = random.usize(..=3);
            random.choose_multiple(0..bead, count)
        };
        Self((0..beads).map(blockers).collect())
    }

    pub(crate) fn beads(&self) -> usize {
        self.0.len()
    }

    /// In beads.
    pub(crate) fn longest_path(&self) -> usize {
        let mut lengths: Vec<usize> = Vec::new();
        for blockers in &self.0 {
            lengths.push(1 + blockers.iter().map(|&bead| lengths[bead]).max().unwrap_or(0));
        }
        lengths.into_iter().max().unwrap_or(0)
    }

    pub(crate) fn units(&self, prefix: &str) -> Vec<Unit> {
        let id = |bead: usize| format!("{prefix}-{bead}");
        let with_blockers = |(bead, blockers): (usize, &Vec<usize>)| {
            blockers.iter().fold(unit(&id(bead)), |unit, &blocker| unit.after(&id(blocker)))
        };
        self.0.iter().enumerate().map(with_blockers).collect()
    }
}
