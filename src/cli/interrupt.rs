//! Turns Ctrl-C into a flag for as long as there is something to stop or tidy up.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use truehz_probe::{Flow, OnProgress};

#[derive(Default)]
pub(super) struct Interrupt {
    has_come: Arc<AtomicBool>,
    /// From then on the signals end the process, as they did before.
    is_released: Arc<AtomicBool>,
}

impl Interrupt {
    /// A process may do this once.
    pub(super) fn catch() -> io::Result<Self> {
        Self::default().and(SIGINT)?.and(SIGTERM)
    }

    /// Also Ctrl-\, and a closed terminal except under `nohup`.
    pub(super) fn and_hangup(self) -> io::Result<Self> {
        cfg_select! {
                    any(target_os = "linux", target_os = "macos") => {
        let hangup = signal_hook::consts::SIGHUP;
        let with_quit = self.and(signal_hook::consts::SIGQUIT)?;
                if super::sys::child::is_ignored(hangup) { Ok(with_quit) } else { with_quit.and(hangup) }
        }
                    _ => Ok(self),
                }
    }

    fn and(self, signal: c_int) -> io::Result<Self> {
        flag::register_conditional_default(signal, Arc::clone(&self.is_released))?;
        flag::register(signal, Arc::clone(&self.has_come))?;
        Ok(self)
    }

    /// Runs something that measures, and ends it on a signal.
    pub(super) fn during<T>(work: impl FnOnce(OnProgress) -> T) -> io::Result<T> {
        let interrupt = Self::catch()?;
        Ok(work(&mut |_| Flow::stop_if(interrupt.has_come())))
    }

    pub(super) fn flag(&self) -> &Arc<AtomicBool> {
        &self.has_come
    }

    pub(super) fn has_come(&self) -> bool {
        self.has_come.load(SeqCst)
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.is_released.store(true, SeqCst);
    }
}
