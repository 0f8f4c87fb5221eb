//! The queue, held to a model that works everything out the slow and plain way.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use maverick_core::BeadId;
use maverick_core::bead::jsonl::{self, Line};
use maverick_core::bead::{Bead, Edit};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{Db, Filter, Imported, Readiness, Store};

const BEADS: usize = 7;
const KINDS: &[&str] = &["blocks", "parent-child", "waits-for", "conditional-blocks", "related"];
const STATUSES: &[&str] = &["open", "open", "open", "in_progress", "closed", "pinned", "deferred"];

#[derive(Clone, Debug)]
struct Model {
    /// Each bead's status, priority, and whether it has a deferral that is still running.
    beads: Vec<(&'static str, u8, Option<bool>)>,
    edges: BTreeMap<(usize, usize), &'static str>,
}

impl Model {
    fn is_active(&self, bead: usize) -> bool {
        !["closed", "pinned"].contains(&self.beads[bead].0)
    }

    fn targets(&self, bead: usize, kinds: &[&str]) -> Vec<usize> {
        let has = |to: &usize| self.edges.get(&(bead, *to)).is_some_and(|k| kinds.contains(k));
        (0..BEADS).filter(has).collect()
    }

    fn children(&self, parent: usize) -> Vec<usize> {
        (0..BEADS).filter(|b| self.targets(*b, &["parent-child"]).contains(&parent)).collect()
    }

    /// The beads that must finish before this one starts.
    fn awaited(&self, bead: usize) -> Vec<usize> {
        let children =
            self.targets(bead, &["waits-for"]).into_iter().flat_map(|t| self.children(t));
        children.chain(self.targets(bead, &["blocks", "conditional-blocks"])).collect()
    }

    fn blocked(&self) -> BTreeSet<usize> {
        (0..BEADS).fold(BTreeSet::new(), |known, _| {
            let waits = |b| self.awaited(b).iter().any(|other| self.is_active(*other));
            let inherits = |b| self.targets(b, &["parent-child"]).iter().any(|p| known.contains(p));
            (0..BEADS).filter(|b| self.is_active(*b) && (waits(*b) || inherits(*b))).collect()
        })
    }

    fn ready(&self) -> BTreeSet<usize> {
        let sleeps = |bead: &usize| self.beads[*bead].2 == Some(true);
        let is_ready = |bead: &usize| {
            matches!(self.beads[*bead], ("open", ..) | ("deferred", _, Some(_)))
                && !sleeps(bead)
                && !self.targets(*bead, &["parent-child"]).iter().any(sleeps)
        };
        &(0..BEADS).filter(is_ready).collect() - &self.blocked()
    }

    /// Whether doing all that can be done, over and over, finishes every bead.
    fn can_finish(&self) -> bool {
        let (mut started, mut done) = ([false; BEADS], [false; BEADS]);
        for bead in (0..BEADS).cycle().take(2 * BEADS * BEADS) {
            started[bead] = self.awaited(bead).iter().all(|other| done[*other])
                && self.targets(bead, &["parent-child"]).iter().all(|parent| started[*parent]);
            done[bead] = started[bead] && self.children(bead).iter().all(|child| done[*child]);
        }
        done == [true; BEADS]
    }

    fn store(&self, db: &Db) {
        for (number, (status, priority, sleeps)) in self.beads.iter().enumerate() {
            let created = Timestamp::from_second(number as i64 % 3).unwrap();
            let mut bead = Bead::new(id(number), "Title", created);
            (bead.status, bead.priority) = (status.to_string(), *priority);
            let until = sleeps.map(|sleeps| if sleeps { Timestamp::MAX } else { created });
            bead.defer_until = until.map(Into::into);
            let edges = self.edges.iter().filter(|((from, _), _)| *from == number);
            edges.for_each(|((_, to), kind)| bead.link(kind, &id(*to)));
            db.put_bead(&bead).unwrap();
        }
    }

    fn check(&self, db: &Db) {
        for (readiness, set) in
            [(Readiness::Ready, self.ready()), (Readiness::Blocked, self.blocked())]
        {
            let mut expected = Vec::from_iter(set);
            expected.sort_by_key(|bead| (self.beads[*bead].1, 2 - bead % 3));
            assert_eq!(paged(db, readiness), Vec::from_iter(expected.into_iter().map(id)));
        }
    }
}

fn id(number: usize) -> BeadId {
    BeadId::new(format!("b/{number}"))
}

fn paged(db: &Db, readiness: Readiness) -> Vec<BeadId> {
    let mut filter = Filter { readiness: Some(readiness), limit: Some(2), ..Filter::default() };
    let mut ids = Vec::new();
    loop {
        let (beads, next) = db.page(&filter).unwrap();
        ids.extend(beads.into_iter().map(|bead| bead.id));
        let Some(next) = next else { return ids };
        filter.after = Some(next.to_string().parse().unwrap());
    }
}

/// Runs `test` on an empty queue that never reaches the disk.
fn in_queue(test: impl FnOnce(&Db)) {
    let store = Store::open(":memory:".as_ref()).unwrap();
    let project = store.register("key", "/shop".as_ref(), "shop").unwrap().id;
    let written = store.project(project).write(|db| {
        test(db);
        Ok(())
    });
    written.unwrap();
}

fn links() -> impl Strategy<Value = Vec<((usize, usize), &'static str)>> {
    prop::collection::vec(((0..BEADS, 0..BEADS), select(KINDS)), 0..14)
}

fn models() -> impl Strategy<Value = Model> {
    let bead = (select(STATUSES), 0..3_u8, prop::option::weighted(0.3, any::<bool>()));
    (prop::collection::vec(bead, BEADS), links())
        .prop_map(|(beads, edges)| Model { beads, edges: edges.into_iter().collect() })
}

fn open_beads() -> Model {
    Model { beads: vec![("open", 2, None); BEADS], edges: BTreeMap::new() }
}

fn import(db: &Db, file: &[u8]) -> Vec<Imported> {
    let lines = file.split(|byte| *byte == b'\n');
    let records =
        lines.filter_map(|line| match jsonl::read_line(line, Timestamp::now()).unwrap() {
            Line::Bead(record) => Some(db.import_bead(*record, "tester").unwrap()),
            _ => None,
        });
    records.collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_graph_has_the_models_lists_before_and_after_a_round_trip(model in models()) {
        let mut file = Vec::new();
        in_queue(|db| {
            model.store(db);
            model.check(db);
            db.export(&mut file).unwrap();
        });
        in_queue(|db| {
            assert_eq!(import(db, &file), [Imported::Created; BEADS]);
            assert_eq!(import(db, &file), [Imported::Unchanged; BEADS]);
            model.check(db);
        });
    }

    #[test]
    fn an_edge_is_refused_exactly_when_the_work_could_not_finish(links in links()) {
        let mut model = open_beads();
        in_queue(|db| {
            model.store(db);
            for ((from, to), kind) in links {
                let mut next = model.clone();
                if next.edges.insert((from, to), kind).is_some() {
                    continue;
                }
                let edit = Edit { link: vec![(kind.to_owned(), id(to))], ..Edit::default() };
                let result = db.edit_bead(&id(from), &edit, "tester");
                assert_eq!(result.is_ok(), next.can_finish(), "{next:?} {result:?}");
                assert_eq!(db.deadlocks().unwrap().is_empty(), next.can_finish(), "{next:?}");
                match result {
                    Ok(_) => model = next,
                    // A failed write is rolled back.
                    Err(_) => model.store(db),
                }
            }
            model.check(db);
        });
    }

    #[test]
    fn no_words_are_read_as_syntax(words in r#"(AND|OR|NOT|NEAR|text|[-"'*^:(){}+, \x00é])*"#) {
        in_queue(|db| {
            let title = format!("needle {words}");
            db.put_bead(&Bead::new(id(0), &title, Timestamp::UNIX_EPOCH)).unwrap();
            db.put_bead(&Bead::new(id(1), &words, Timestamp::UNIX_EPOCH)).unwrap();
            let search = |words| db.bead_ids(&Filter { words: Some(words), ..Filter::default() });
            assert_eq!(search(title).unwrap(), [id(0)]);
            search(words).unwrap();
        });
    }
}
