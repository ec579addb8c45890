//! Runs a command in the foreground, as if truehz were not there.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use libc::c_int;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

/// A signal that is ignored, as under `nohup`, must get no handler: the command would then not inherit that.
#[allow(unsafe_code)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`. With no new action, the call only writes the current one there.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

/// The terminal sends Ctrl-C and its like to the command too, which must not get them twice.
fn is_from_terminal(signal: &libc::siginfo_t) -> bool {
    let is_from_kernel = cfg_select! {
        target_os = "linux" => signal.si_code == libc::SI_KERNEL,
        _ => signal.si_pid == 0,
    };
    is_from_kernel && signal.si_signo != SIGHUP
}

/// Runs the command to its end, passes signals on to it, and returns its exit code as a shell would.
pub(crate) fn run(command: &mut Command) -> io::Result<i32> {
    let passed_on =
        [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter().filter(|signal| !is_ignored(*signal));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(passed_on.chain([SIGCHLD]))?;
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1));
        }
        for signal in signals.wait().filter(|signal| signal.si_signo != SIGCHLD && !is_from_terminal(signal)) {
            // The child has not been waited for, so its id is still its own.
            kill(Pid::from_raw(child.id().cast_signed()), Signal::try_from(signal.si_signo).ok()).ok();
        }
    }
}

/// The CPU time of all the commands that this process has run to their end.
pub(crate) fn cpu_seconds() -> Option<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    Some((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}
