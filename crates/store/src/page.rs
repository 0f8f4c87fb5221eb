//! Pages of a list. A page starts after a place in the order, so changes between two pages
//! shift nothing.

use std::fmt;
use std::str::FromStr;

use maverick_core::bead::Bead;
use maverick_core::{BeadId, Error, Result};

use crate::db::{id, nanoseconds};
use crate::{Db, Filter};

const MAX_BEADS: usize = 1_000;
/// A page ends with the bead that takes it past this size.
const MAX_BYTES: i64 = 2 << 20;

/// A bead's place in the order of lists.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    pub(crate) priority: u8,
    pub(crate) age: i64,
    pub(crate) id: BeadId,
}

impl Db<'_> {
    /// The first of the beads that match, and where to go on if there are more.
    pub fn page(&self, filter: &Filter) -> Result<(Vec<Bead>, Option<Cursor>)> {
        let size = filter.limit.unwrap_or(MAX_BEADS).min(MAX_BEADS);
        let filter = Filter { limit: Some(size + 1), ..filter.clone() };
        let found = self.select("b.id, octet_length(b.body)", &filter, |row| {
            Ok((id(row, 0)?, row.get::<_, i64>(1)?))
        })?;
        let (mut beads, mut bytes) = (Vec::new(), 0);
        for (id, length) in found.iter().take(size) {
            beads.push(self.bead(id)?);
            bytes += length;
            if bytes > MAX_BYTES {
                break;
            }
        }
        let last = beads.last().filter(|_| found.len() > beads.len());
        let next = last.map(|b| Cursor { priority: b.priority, age: age(b), id: b.id.clone() });
        Ok((beads, next))
    }
}

pub(crate) fn age(bead: &Bead) -> i64 {
    !nanoseconds(bead.created_at.instant())
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.priority, self.age, self.id)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(token: &str) -> Result<Self> {
        let read = || {
            let mut parts = token.splitn(3, '/');
            let (priority, age) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            Some(Self { priority, age, id: BeadId::new(parts.next()?) })
        };
        read().ok_or_else(|| Error::usage("The page token is not one that a list gave"))
    }
}
