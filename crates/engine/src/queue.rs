//! The queue, as people read and change it.

use maverick_core::bead::{Edit, status};
use maverick_core::ledger::Entry;
use maverick_core::{BeadId, Error, Result, text};
use maverick_store::{Cursor, Filter, Selection};

use crate::board::view;
use crate::{BeadView, Caller, Project};

/// A bead, and all that is known of it.
pub struct Story {
    pub view: BeadView,
    /// The type and the bead of the edges that point at it.
    pub dependents: Vec<(String, BeadId)>,
    pub more_dependents: bool,
    pub entries: Vec<Entry>,
    /// Each acceptance criterion, and whether an agent has ticked it.
    pub checklist: Vec<(String, bool)>,
}

const MAX_DEPENDENTS: u32 = 200;

impl Project {
    pub fn create_bead(&self, id: Option<BeadId>, edit: &Edit, by: &Caller) -> Result<BeadView> {
        self.store.write(|db| view(db, db.create_bead(id, edit, &by.name)?))
    }

    /// Changes all the beads, or none.
    pub fn edit_beads(&self, ids: &[BeadId], edit: &Edit, by: &Caller) -> Result<Vec<BeadView>> {
        self.store
            .write(|db| ids.iter().map(|id| view(db, db.edit_bead(id, edit, &by.name)?)).collect())
    }

    /// One page, and where the next starts if there is one.
    pub fn list_beads(&self, filter: &Filter) -> Result<(Vec<BeadView>, Option<Cursor>)> {
        self.store.read(|db| {
            for name in filter.statuses.iter().filter(|name| !status::ALL.contains(&name.as_str()))
            {
                let any =
                    Filter { statuses: vec![name.clone()], limit: Some(1), ..Filter::default() };
                if db.bead_ids(&any)?.is_empty() {
                    return Err(Error::usage(format!("No bead has the unknown status `{name}`"))
                        .hint(format!("Use one of {}", text::quoted(status::ALL))));
                }
            }
            let (beads, next) = db.page(filter)?;
            Ok((beads.into_iter().map(|bead| view(db, bead)).collect::<Result<_>>()?, next))
        })
    }

    pub fn story(&self, id: &BeadId) -> Result<Story> {
        self.store.read(|db| {
            let view = view(db, db.bead(id)?)?;
            let mut dependents = db.edges_to(id, MAX_DEPENDENTS + 1)?;
            let more_dependents = dependents.len() > MAX_DEPENDENTS as usize;
            dependents.truncate(MAX_DEPENDENTS as usize);
            let entries = db.entries(Selection::Bead(id))?;
            let ticked = db.progress(id)?.map(|progress| progress.ticked).unwrap_or_default();
            let items = view.bead.checklist().into_iter().zip(1..);
            let checklist = items.map(|(item, number)| (item, ticked.contains(&number))).collect();
            Ok(Story { view, dependents, more_dependents, entries, checklist })
        })
    }
}
