//! Runs a command in the foreground on Windows, whose console sends Ctrl-C to the command too.

use std::io;
use std::process::Command;
use std::sync::Arc;

/// Runs the command to its end, and returns its exit code.
pub(crate) fn run(command: &mut Command) -> io::Result<i32> {
    // With a handler, truehz outlives a Ctrl-C and can report.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;
    Ok(command.status()?.code().unwrap_or(1))
}

pub(crate) fn cpu_seconds() -> Option<f64> {
    None
}
