//! A request to stop, such as Ctrl-C, between the signal handler and a run that changes files.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use truehz_probe::ProbeError;

/// Its clones share their state.
#[derive(Clone, Default)]
pub struct Interruption {
    flag: Arc<AtomicBool>,
    is_deferred: Arc<AtomicBool>,
}

impl Interruption {
    /// The flag that a signal sets.
    pub fn flag(&self) -> &Arc<AtomicBool> {
        &self.flag
    }

    pub fn has_come(&self) -> bool {
        self.flag.load(SeqCst)
    }

    /// Call it before the first thing that would have to be saved or undone. Until then a signal may end the process at
    /// once. Fails if one has come.
    pub fn defer(&self) -> Result<(), ProbeError> {
        self.is_deferred.store(true, SeqCst);
        if self.has_come() { Err(ProbeError::Cancelled) } else { Ok(()) }
    }

    pub fn is_deferred(&self) -> bool {
        self.is_deferred.load(SeqCst)
    }
}
