//! Runs a command in the foreground, as if truehz were not there.

use std::ffi::{OsString, c_int};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::resource::{Resource, Usage, UsageWho, getrusage, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use nix::unistd::{Pid, getpgid, getpgrp};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

/// How many milliseconds a signal may take to end the witness.
const WITNESS_WAIT_MS: u32 = 100;
const TIME_TO_REPORT: Duration = Duration::from_millis(500);

/// A signal that is ignored, as under `nohup`, must get no handler: the command would then not inherit that.
#[allow(unsafe_code)]
pub(crate) fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`. With no new action, the call only writes the current one there.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

/// A process of truehz's own group that any signal ends. A signal that ends it was sent to the whole group, as by a
/// terminal or `timeout`, and so has reached the command already. Nothing in a signal itself tells that.
struct Witness(Option<Child>);

impl Witness {
    fn start() -> Self {
        let mut command = Command::new("/bin/sh");
        // It waits on a pipe from truehz, and so cannot outlive it.
        command
            .args(["-c", "ulimit -c 0; exec /bin/cat"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(command.spawn().ok())
    }

    fn died_of(&mut self, signal: c_int) -> bool {
        let Some(child) = &mut self.0 else { return false };
        for _ in 0..WITNESS_WAIT_MS {
            if let Ok(Some(status)) = child.try_wait() {
                *self = Self::start();
                return status.signal() == Some(signal);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        false
    }
}

/// How a command ended.
#[derive(Clone, Copy)]
pub(crate) struct Ended {
    /// As a shell gives it.
    pub exit_code: i32,
    signal: Option<c_int>,
    /// Whether it was asked to stop, whatever it then did.
    pub was_signalled: bool,
    pub cpu_seconds: Option<f64>,
}

impl Ended {
    /// Ends truehz in the same way. A shell stops its script only if the command died of Ctrl-C, and not for any exit code.
    pub(crate) fn repeat(self) -> ! {
        if let Some(signal) = self.signal {
            // The command's core dump is the one that is wanted.
            setrlimit(Resource::RLIMIT_CORE, 0, 0).ok();
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
        std::process::exit(self.exit_code)
    }
}

pub(crate) struct Runner {
    caught: Caught,
    witness: Witness,
}

/// Makes the kernel kill the command if truehz is killed, which no handler could do.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ending_with_truehz(command: &mut Command) -> &mut Command {
    use std::os::unix::process::CommandExt;
    // SAFETY: between fork and exec it makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) }
}

#[cfg(not(target_os = "linux"))]
fn ending_with_truehz(command: &mut Command) -> &mut Command {
    command
}

/// As `env` does, it gives a script without a `#!` line to the shell.
fn start(program: &OsString, arguments: &[OsString]) -> io::Result<Child> {
    match ending_with_truehz(Command::new(program).args(arguments)).spawn() {
        Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) => {
            ending_with_truehz(Command::new("/bin/sh").args(["-c", r#"exec "$0" "$@""#]).arg(program).args(arguments))
                .spawn()
        }
        started => started,
    }
}

/// Catches the signals that ask a program to end, and the end of a child. Soon after it is dropped, they end truehz again.
pub(super) struct Caught {
    pub signals: Signals,
    is_released: Arc<AtomicBool>,
}

impl Caught {
    pub(super) fn new(wanted: &[c_int]) -> io::Result<Self> {
        let wanted: Vec<c_int> = wanted.iter().copied().filter(|signal| !is_ignored(*signal)).collect();
        let is_released = Arc::default();
        for signal in &wanted {
            signal_hook::flag::register_conditional_default(*signal, Arc::clone(&is_released))?;
        }
        Ok(Self { signals: Signals::new(wanted.into_iter().chain([SIGCHLD]))?, is_released })
    }
}

/// A signal that is sent to a whole group can reach truehz a moment after the command has died of it, and must leave time
/// for the report.
impl Drop for Caught {
    fn drop(&mut self) {
        let is_released = Arc::clone(&self.is_released);
        let release = move || {
            std::thread::sleep(TIME_TO_REPORT);
            is_released.store(true, Ordering::SeqCst);
        };
        std::thread::Builder::new().name(truehz_probe::LIGHT_THREAD_NAME.into()).spawn(release).ok();
    }
}

pub(super) fn cpu_seconds(usage: &Usage) -> f64 {
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
}

/// The CPU time of all the children that this process has waited for.
fn childrens_seconds() -> Option<f64> {
    getrusage(UsageWho::RUSAGE_CHILDREN).ok().as_ref().map(cpu_seconds)
}

impl Runner {
    pub(crate) fn new() -> io::Result<Self> {
        let caught = Caught::new(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM])?;
        Ok(Self { caught, witness: Witness::start() })
    }

    /// Runs the command to its end, and passes on each signal that only truehz got.
    pub(crate) fn run(mut self, program: &OsString, arguments: &[OsString]) -> io::Result<Ended> {
        let before = childrens_seconds();
        let mut child = start(program, arguments)?;
        // A signal from before the command began cannot have reached it.
        let mut signals: Vec<(c_int, bool)> = self.caught.signals.pending().map(|signal| (signal, true)).collect();
        let mut was_signalled = false;
        loop {
            for (signal, is_early) in signals.into_iter().filter(|(signal, _)| *signal != SIGCHLD) {
                was_signalled |= ![SIGUSR1, SIGUSR2, SIGALRM].contains(&signal);
                // The child has not been waited for, so its id is still its own.
                let id = Pid::from_raw(child.id().cast_signed());
                let has_reached_it = self.witness.died_of(signal) && !is_early && getpgid(Some(id)) == Ok(getpgrp());
                if !has_reached_it {
                    kill(id, Signal::try_from(signal).ok()).ok();
                }
            }
            if let Some(status) = child.try_wait()? {
                return Ok(Ended {
                    exit_code: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1),
                    signal: status.signal(),
                    was_signalled,
                    cpu_seconds: childrens_seconds().zip(before).map(|(now, before)| now - before),
                });
            }
            signals = self.caught.signals.wait().map(|signal| (signal, false)).collect();
        }
    }
}
