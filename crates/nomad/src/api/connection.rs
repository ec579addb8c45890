//! How one run reaches Nomad, and how long it may wait in all.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use crate::api::{Client, Settings};

/// Makes clients that share one time limit. So do its clones. Only the time spent on requests counts.
#[derive(Clone)]
pub struct Connection {
    pub settings: Settings,
    time_left: Rc<Cell<Option<Duration>>>,
    cancel: Arc<AtomicBool>,
}

impl Connection {
    pub fn new(settings: Settings, time_limit: Option<Duration>) -> Self {
        Self { settings, time_left: Rc::new(Cell::new(time_limit)), cancel: Arc::default() }
    }

    /// A clone that gives up its requests once the flag is set.
    pub(crate) fn cancelled_by(&self, flag: &Arc<AtomicBool>) -> Self {
        Self { cancel: Arc::clone(flag), ..self.clone() }
    }

    /// Makes some requests, within what is left of the time limit. Fails only if the settings are wrong.
    pub(crate) fn with_client<T>(&self, requests: impl FnOnce(&Client) -> T) -> anyhow::Result<T> {
        let client = Client::new(&self.settings)?.cancelled_by(Arc::clone(&self.cancel));
        let Some(time_left) = self.time_left.get() else { return Ok(requests(&client)) };
        let began = Instant::now();
        let result = requests(&client.within(time_left));
        self.time_left.set(Some(time_left.saturating_sub(began.elapsed())));
        Ok(result)
    }
}
