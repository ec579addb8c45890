//! Runs a command in the foreground on Windows, whose console sends Ctrl-C to the command too.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// How a command ended.
#[derive(Clone, Copy)]
pub(crate) struct Ended {
    pub exit_code: i32,
    /// Whether it was asked to stop, whatever it then did.
    pub was_signalled: bool,
    pub cpu_seconds: Option<f64>,
}

impl Ended {
    /// Ends truehz in the same way.
    pub(crate) fn repeat(self) -> ! {
        std::process::exit(self.exit_code)
    }
}

pub(crate) struct Runner(Arc<AtomicBool>);

impl Runner {
    /// With a handler, truehz outlives a Ctrl-C and can report.
    pub(crate) fn new() -> io::Result<Self> {
        let was_signalled = Arc::default();
        signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&was_signalled))?;
        Ok(Self(was_signalled))
    }

    /// Finds the program as the shell does, with each ending in `PATHEXT`, and runs it to its end.
    pub(crate) fn run(self, program: &OsString, arguments: &[OsString]) -> io::Result<Ended> {
        let here = std::env::current_dir()?;
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::env::join_paths([here.clone()].into_iter().chain(std::env::split_paths(&path))).ok();
        let found = which::which_in(program, folders, here).map_err(|_| io::ErrorKind::NotFound)?;
        let exit_code = Command::new(found).args(arguments).status()?.code().unwrap_or(1);
        Ok(Ended { exit_code, was_signalled: self.0.load(Ordering::SeqCst), cpu_seconds: None })
    }
}
