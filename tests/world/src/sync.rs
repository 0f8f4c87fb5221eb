//! Ordering what agents and a test do, without sleeping.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// Whatever takes longer has hung.
pub(crate) const PATIENCE: Duration = Duration::from_mins(3);

/// Opens once it has been counted down to zero.
#[derive(Clone)]
pub struct Latch(Arc<(Mutex<usize>, Condvar)>);

impl Latch {
    pub fn new(count: usize) -> Self {
        Self(Arc::new((Mutex::new(count), Condvar::new())))
    }

    pub fn count_down(&self) {
        let mut count = self.0.0.lock().unwrap();
        *count = count.saturating_sub(1);
        self.0.1.notify_all();
    }

    #[track_caller]
    pub fn wait(&self) {
        let count = self.0.0.lock().unwrap();
        let timed_out =
            self.0.1.wait_timeout_while(count, PATIENCE, |count| *count > 0).unwrap().1.timed_out();
        assert!(!timed_out, "the latch never opened");
    }

    /// Waits until all the others have arrived too.
    #[track_caller]
    pub fn meet(&self) {
        self.count_down();
        self.wait();
    }
}
