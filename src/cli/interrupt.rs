//! Ctrl-C and SIGTERM. They end a run at once, unless it has something to save or undo. Then it gets a few seconds for that.

use std::ffi::c_int;
use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use truehz_core::sys::interruption::Interruption;
use truehz_probe::{Flow, OnProgress};

/// The time that a run has to end by itself. A file that never answers cannot hold it for longer.
const GRACE: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(super) struct Interrupt {
    interruption: Interruption,
    /// From then on the signals end the process, as they did before.
    is_released: Arc<AtomicBool>,
}

/// Starts a thread that ends the process after a signal, whatever the main thread waits for. If it cannot start, the run
/// still sees the flag.
#[cfg(unix)]
fn end_on_signal(interruption: Interruption, grace: Duration) -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let wait = move || {
        signals.forever().next();
        if interruption.is_deferred() {
            std::thread::sleep(grace);
        }
        super::output::tell("interrupted");
        std::process::exit(130)
    };
    std::thread::Builder::new().spawn(wait).ok();
    Ok(())
}

#[cfg(not(unix))]
fn end_on_signal(_: Interruption, _: Duration) -> io::Result<()> {
    Ok(())
}

impl Interrupt {
    /// A process may do this once.
    pub(super) fn catch() -> io::Result<Self> {
        Self::with_grace(GRACE)
    }

    pub(super) fn with_grace(grace: Duration) -> io::Result<Self> {
        let interrupt = Self::default().and(SIGINT)?.and(SIGTERM)?;
        end_on_signal(interrupt.interruption.clone(), grace)?;
        Ok(interrupt)
    }

    /// Also Ctrl-\, and a closed terminal except under `nohup`.
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    pub(super) fn and_hangup(self) -> io::Result<Self> {
        use signal_hook::consts::{SIGHUP, SIGQUIT};
        let with_quit = self.and(SIGQUIT)?;
        if super::sys::child::is_ignored(SIGHUP) { Ok(with_quit) } else { with_quit.and(SIGHUP) }
    }

    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    pub(super) fn and_hangup(self) -> io::Result<Self> {
        Ok(self)
    }

    fn and(self, signal: c_int) -> io::Result<Self> {
        flag::register_conditional_default(signal, Arc::clone(&self.is_released))?;
        flag::register(signal, Arc::clone(self.flag()))?;
        Ok(self)
    }

    /// Runs something that measures, and ends it on a signal.
    pub(super) fn during<T>(work: impl FnOnce(OnProgress) -> T) -> io::Result<T> {
        let interrupt = Self::catch()?;
        Ok(work(&mut |_| Flow::stop_if(interrupt.has_come())))
    }
}

impl Deref for Interrupt {
    type Target = Interruption;

    fn deref(&self) -> &Interruption {
        &self.interruption
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.is_released.store(true, SeqCst);
    }
}
