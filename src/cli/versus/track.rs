//! Runs the two commands for real.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use truehz_core::text;
use truehz_core::versus::{Both, Estimate, Failure, Mishap, Racetrack, Side, Times};
use truehz_probe::cpuset::CpuId;
use truehz_probe::watch::activity_during;
use truehz_probe::{LIGHT_THREAD_NAME, sys};

use crate::cli::output::StatusLine;
use crate::cli::sys::rivals::{self, Waiter};
use crate::render;

/// How much is kept of the end of a command's output, in bytes.
const OUTPUT_KEPT: usize = 4096;
/// How long to wait for that after a failure. A process that the command left behind may hold the pipe open.
const OUTPUT_WAIT: Duration = Duration::from_millis(500);

pub(super) struct Track {
    commands: Both<String>,
    waiter: Waiter,
    status: StatusLine,
    began: Instant,
}

/// A command that is running.
struct Started {
    side: Side,
    at: Instant,
    output: mpsc::Receiver<Vec<u8>>,
}

/// Reads a pipe to its end, and gives its last bytes. With `/dev/null` in its place, programs such as grep skip their work.
fn drain(mut pipe: io::PipeReader) -> io::Result<mpsc::Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    let read = move || {
        let mut tail = VecDeque::new();
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = pipe.read(&mut buffer) {
            tail.extend(&buffer[count.saturating_sub(OUTPUT_KEPT)..count]);
            tail.drain(..tail.len().saturating_sub(OUTPUT_KEPT));
        }
        sender.send(tail.into()).ok();
    };
    thread::Builder::new().name(LIGHT_THREAD_NAME.into()).spawn(read)?;
    Ok(receiver)
}

impl Track {
    pub(super) fn new(commands: Both<String>) -> io::Result<Self> {
        let mut status = StatusLine::default();
        status.show("Running each command alone. Ctrl-C ends the run.".into());
        Ok(Self { commands, waiter: Waiter::new()?, status, began: Instant::now() })
    }

    /// A process inherits the CPUs of the thread that starts it, so a thread of its own pins itself for that.
    fn start(&self, side: Side, cpu: Option<CpuId>) -> io::Result<(Child, Started)> {
        let (reader, writer) = io::pipe()?;
        let output = drain(reader)?;
        let mut command = rivals::shell(self.commands.of(side));
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let spawn = move || {
            let at = Instant::now();
            Ok((command.spawn()?, Started { side, at, output }))
        };
        let Some(cpu) = cpu else { return spawn() };
        thread::scope(|scope| {
            let pinned = move || {
                if sys::pin(cpu) { spawn() } else { Err(io::Error::other(format!("CPU {cpu} cannot be used"))) }
            };
            thread::Builder::new()
                .spawn_scoped(scope, pinned)?
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Starts the commands in this order, and gives their times in the same.
    fn run(&mut self, sides: &[Side], cpu: Option<CpuId>) -> Result<Vec<Times>, Mishap> {
        let (mut children, mut all) = (Vec::new(), Vec::new());
        for side in sides {
            let (child, started) = self.start(*side, cpu).map_err(|error| {
                rivals::end(&mut children.iter_mut().collect::<Vec<_>>());
                Mishap::Broken(error)
            })?;
            children.push(child);
            all.push(started);
        }
        let finishes = self.waiter.wait(&mut children).map_err(Mishap::Broken)?.ok_or(Mishap::Interrupted)?;
        let were_left = rivals::end_leftovers(&mut children);
        let mut times = Vec::new();
        for (Started { side, at, output }, finish) in all.into_iter().zip(finishes) {
            if !finish.status.success() {
                let output = text::decode(&output.recv_timeout(OUTPUT_WAIT).unwrap_or_default()).into_owned();
                return Err(Mishap::Failed(Failure { side, status: finish.status.to_string(), output }));
            }
            let in_microseconds = |seconds: f64| (seconds * 1e6).round() / 1e6;
            let wall_seconds = in_microseconds((finish.at - at).as_secs_f64());
            times.push(Times {
                wall_seconds,
                cpu_seconds: finish.cpu_seconds.map(in_microseconds),
                waits: finish.waits,
                activity: None,
            });
        }
        if were_left { Err(Mishap::LeftRunning) } else { Ok(times) }
    }
}

impl Racetrack for Track {
    fn alone(&mut self, side: Side, is_followed: bool) -> Result<Times, Mishap> {
        let mut run = || self.run(&[side], None);
        let (times, activity) = if is_followed { activity_during(run) } else { (run(), None) };
        Ok(Times { activity, ..times?[0] })
    }

    fn together(&mut self, cpu: CpuId, first: Side) -> Result<Both<Times>, Mishap> {
        let times = self.run(&[first, first.other()], Some(cpu))?;
        Ok(Both::by(|side| times[usize::from(side != first)]))
    }

    fn seconds(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    fn show(&mut self, rounds: usize, estimate: Option<Estimate>) {
        self.status.show(render::versus::progress(rounds, estimate));
    }
}
