//! Starts shell commands on Windows, and times each. Its console sends Ctrl-C to them too.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// How and when a command ended.
pub(crate) struct Finish {
    pub status: ExitStatus,
    pub at: Instant,
    pub cpu_seconds: Option<f64>,
    pub waits: Option<u32>,
}

#[cfg(windows)]
pub(crate) fn shell(line: &str) -> Command {
    use std::os::windows::process::CommandExt;
    let mut command = Command::new("cmd");
    command.args(["/S", "/C"]).raw_arg(format!("\"{line}\""));
    command
}

#[cfg(not(windows))]
pub(crate) fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

pub(crate) fn end(children: &mut [&mut Child]) {
    children.iter_mut().for_each(|child| drop(child.kill()));
}

/// They are not known here.
pub(crate) fn end_leftovers(_: &mut [Child]) -> bool {
    false
}

pub(crate) struct Waiter(Arc<AtomicBool>);

impl Waiter {
    pub(crate) fn new() -> io::Result<Self> {
        let is_interrupted = Arc::default();
        signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&is_interrupted))?;
        Ok(Self(is_interrupted))
    }

    /// Waits for all of them. `None` if a signal came.
    pub(crate) fn wait(&mut self, children: &mut [Child]) -> io::Result<Option<Vec<Finish>>> {
        let finish = |child: &mut Child| {
            Ok(Finish { status: child.wait()?, at: Instant::now(), cpu_seconds: None, waits: None })
        };
        let finishes = children.iter_mut().map(finish).collect::<io::Result<_>>()?;
        Ok((!self.0.load(Ordering::SeqCst)).then_some(finishes))
    }
}
