//! Why a run gave no measurement.

use std::{fmt, io};

use crate::cpuset::{CpuId, CpuSet};
use crate::measurement::Doubt;

/// Why a run gave no measurement.
#[derive(Debug)]
#[non_exhaustive]
pub enum ProbeError {
    /// This target has no probe.
    Unsupported,
    /// A CPU's thread could not be started.
    Spawn(CpuId, io::Error),
    /// A thread could not be bound to its CPU.
    Pin(CpuId),
    /// A thread was moved off its CPU.
    Lost(CpuId),
    /// The threads of these CPUs did not run in time.
    Starved(CpuSet),
    /// Nothing can be timed.
    Counter,
    /// The process runs under an emulator, whose timings show no clock.
    Emulated,
    /// The samples cannot be trusted. For [`Doubt::Disturbed`], another try usually succeeds.
    Unsure(Doubt),
    /// The caller stopped the run.
    Cancelled,
}

impl fmt::Display for ProbeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use std::env::consts::{ARCH, OS};
        match self {
            Self::Unsupported => write!(f, "this build cannot measure a clock on {OS} {ARCH}"),
            Self::Spawn(cpu, _) => write!(f, "cannot start a thread for CPU {cpu}"),
            Self::Pin(cpu) => {
                write!(f, "cannot pin a thread to CPU {cpu}: it is offline, or this process may not use it")
            }
            Self::Lost(cpu) => {
                write!(f, "CPU {cpu} went offline, or was taken from this process, during the run. Run again")
            }
            Self::Starved(cpus) => {
                write!(f, "CPU {cpus} gave the probe no time before the deadline. Look for a real-time task there")
            }
            Self::Counter => {
                f.write_str("the processor's counter or the monotonic clock does not advance, so nothing can be timed")
            }
            Self::Emulated => f.write_str("this process runs under an emulator, whose timings show no real clock"),
            Self::Unsure(doubt) => write!(f, "the clock could not be read: {doubt}"),
            Self::Cancelled => f.write_str("the run was cancelled"),
        }
    }
}

impl std::error::Error for ProbeError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Spawn(_, error) => Some(error),
            _ => None,
        }
    }
}
