//! Starts shell commands side by side, times each, and ends them with all their processes on a signal.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::child::{Caught, cpu_seconds};

/// The time that a command has to clean up before it is killed.
const GRACE: Duration = Duration::from_secs(1);

/// The time that a helper process has to end after its command, as `tee` does.
const LAST_WORDS: Duration = Duration::from_millis(20);

/// How and when a command ended.
pub(crate) struct Finish {
    pub status: ExitStatus,
    pub at: Instant,
    pub cpu_seconds: Option<f64>,
    pub waits: Option<u32>,
}

/// In a process group of its own, so that all of it can be ended.
pub(crate) fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "--", line]).process_group(0);
    command
}

/// Ends these children, their groups and their descendants. One of those may have a group of its own.
pub(crate) fn end(children: &mut [&mut Child]) {
    let groups: Vec<Pid> = children.iter().map(|child| Pid::from_raw(child.id().cast_signed())).collect();
    let descendants: Vec<Pid> = truehz_probe::watch::descendants().into_iter().map(Pid::from_raw).collect();
    // `None` only asks whether a process is left.
    let send = |signal: Option<Signal>| {
        let reached =
            groups.iter().map(|group| killpg(*group, signal)).chain(descendants.iter().map(|id| kill(*id, signal)));
        reached.filter(Result::is_ok).count()
    };
    send(Some(Signal::SIGTERM));
    let began = Instant::now();
    while began.elapsed() < GRACE {
        children.iter_mut().for_each(|child| drop(child.try_wait()));
        if send(None) == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    send(Some(Signal::SIGKILL));
}

/// Ends what these children, which have been waited for, left in their groups. Returns whether there was anything.
pub(crate) fn end_leftovers(children: &mut [Child]) -> bool {
    let has_leftovers = |child: &Child| killpg(Pid::from_raw(child.id().cast_signed()), None).is_ok();
    if !children.iter().any(has_leftovers) {
        return false;
    }
    std::thread::sleep(LAST_WORDS);
    let mut parents: Vec<&mut Child> = children.iter_mut().filter(|child| has_leftovers(child)).collect();
    let were_left = !parents.is_empty();
    if were_left {
        end(&mut parents);
    }
    were_left
}

pub(crate) struct Waiter(Caught);

impl Waiter {
    pub(crate) fn new() -> io::Result<Self> {
        Caught::new(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM]).map(Self)
    }

    /// Waits for all of them. `None` if a signal came, and they were ended.
    pub(crate) fn wait(&mut self, children: &mut [Child]) -> io::Result<Option<Vec<Finish>>> {
        let mut finishes: Vec<Option<Finish>> = children.iter().map(|_| None).collect();
        while finishes.iter().any(Option::is_none) {
            let is_interrupted = self.0.signals.wait().filter(|signal| *signal != SIGCHLD).count() > 0;
            let running = children.iter_mut().zip(&mut finishes).filter(|(_, finish)| finish.is_none());
            if is_interrupted {
                end(&mut running.map(|(child, _)| child).collect::<Vec<_>>());
                return Ok(None);
            }
            for (child, finish) in running {
                let before = getrusage(UsageWho::RUSAGE_CHILDREN)?;
                if let Some(status) = child.try_wait()? {
                    let now = getrusage(UsageWho::RUSAGE_CHILDREN)?;
                    *finish = Some(Finish {
                        status,
                        at: Instant::now(),
                        cpu_seconds: Some(cpu_seconds(&now) - cpu_seconds(&before)),
                        waits: (now.voluntary_context_switches() - before.voluntary_context_switches()).try_into().ok(),
                    });
                }
            }
        }
        Ok(finishes.into_iter().collect())
    }
}
