//! Agent slots. A bead holds one only for a run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use maverick_core::lock;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

/// How long a bead keeps its slot after a run. With quick gates, its review or its dependents need
/// the slot within moments; if a fresh bead took it first, they would wait for a whole run.
const LINGER: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) struct Slots {
    total: usize,
    free: Arc<Semaphore>,
    freed: Arc<Notify>,
}

pub(super) struct Slot {
    permit: Option<OwnedSemaphorePermit>,
    freed: Arc<Notify>,
}

/// One bead's way to a slot.
pub(super) struct Seat {
    slots: Slots,
    kept: Arc<Mutex<Option<Slot>>>,
    timer: Option<AbortOnDropHandle<()>>,
}

impl Slots {
    pub(super) fn new(total: usize) -> Self {
        let total = total.clamp(1, Semaphore::MAX_PERMITS);
        Self { total, free: Arc::new(Semaphore::new(total)), freed: Arc::default() }
    }

    pub(super) fn total(&self) -> usize {
        self.total
    }

    pub(super) fn any_free(&self) -> bool {
        self.free.available_permits() > 0
    }

    /// Beads that are already waiting for a slot come first.
    pub(super) fn try_take(&self) -> Option<Slot> {
        let permit = self.free.clone().try_acquire_owned().ok()?;
        Some(Slot { permit: Some(permit), freed: self.freed.clone() })
    }

    pub(super) async fn freed(&self) {
        self.freed.notified().await;
    }

    pub(super) fn seat(&self, first: Slot) -> Seat {
        Seat { slots: self.clone(), kept: Arc::new(Mutex::new(Some(first))), timer: None }
    }
}

impl Slot {
    /// Returns a slot that was never used, without waking whoever just took it.
    pub(super) fn put_back(mut self) {
        self.permit = None;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.permit.take().is_some() {
            self.freed.notify_one();
        }
    }
}

impl Seat {
    pub(super) async fn take(&mut self) -> Slot {
        self.timer = None;
        let kept = lock(&self.kept).take();
        match kept {
            Some(slot) => slot,
            None => {
                let permit = self.slots.free.clone().acquire_owned().await.ok();
                Slot { permit, freed: self.slots.freed.clone() }
            }
        }
    }

    /// Gives the slot up, unless the bead wants it again at once.
    pub(super) fn release(&mut self, slot: Slot) {
        *lock(&self.kept) = Some(slot);
        self.idle();
    }

    /// Gives up any slot that the bead has not used.
    pub(super) fn idle(&mut self) {
        let kept = Arc::downgrade(&self.kept);
        self.timer.get_or_insert_with(|| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::time::sleep(LINGER).await;
                kept.upgrade().map(|kept| lock(&kept).take());
            }))
        });
    }
}
