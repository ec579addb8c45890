//! Spawns one thread on each CPU, starts them at the same moment, and never waits for them past a deadline.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::sampler::{Outcome, SharedState};
use super::timeline::Timeline;
use super::turns::Turn;
use super::{Flow, Load, OnProgress, Plan, ProbeError, Progress, Run, arch, sampler, summary};
use crate::cpuset::{CpuId, CpuSet};
use crate::sys;
use crate::sys::CpuTimes;
use crate::sys::cgroup::Quotas;

const POLL: Duration = Duration::from_millis(20);
const THREAD_NAME: &str = "truehz-cpu";
const STACK_BYTES: usize = 256 << 10;

enum Message {
    Ready(CpuId),
    Done(CpuId, Box<Outcome>),
    Failed(ProbeError),
}

/// The handle on the measuring threads. Dropping it unblocks and stops them, on every return path.
struct ThreadGroup {
    shared: Arc<SharedState>,
    /// When the run began, by the monotonic clock; `None` if it was cancelled.
    start: Arc<OnceLock<Option<Duration>>>,
    messages: Receiver<Message>,
}

impl Drop for ThreadGroup {
    fn drop(&mut self) {
        self.shared.stop.store(true, Relaxed);
        self.start.get_or_init(|| None);
    }
}

impl ThreadGroup {
    fn spawn(&self, cpu: CpuId, turn: Option<Turn>, sender: Sender<Message>) -> Result<(), ProbeError> {
        let shared = Arc::clone(&self.shared);
        let start = Arc::clone(&self.start);
        // Sending fails only if the run has been abandoned.
        let work = move || {
            if !sys::pin(cpu) {
                return sender.send(Message::Failed(ProbeError::Pin(cpu)));
            }
            sender.send(Message::Ready(cpu))?;
            let Some(began) = *start.wait() else { return Ok(()) };
            let outcome = sampler::sample(cpu, turn, &shared, began);
            sender.send(outcome.map_or_else(Message::Failed, |outcome| Message::Done(cpu, Box::new(outcome))))
        };
        let builder = thread::Builder::new().name(format!("{THREAD_NAME}{cpu}")).stack_size(STACK_BYTES);
        builder.spawn(work).map(drop).map_err(|error| ProbeError::Spawn(cpu, error))
    }

    /// Waits for one message from each CPU. `is_late` is asked between messages.
    fn gather(
        &self,
        cpus: &CpuSet,
        mut is_late: impl FnMut() -> bool,
    ) -> Result<BTreeMap<CpuId, Option<Box<Outcome>>>, ProbeError> {
        let mut heard = BTreeMap::new();
        while heard.len() < cpus.len() {
            match self.messages.recv_timeout(POLL) {
                Ok(Message::Ready(cpu)) => heard.insert(cpu, None),
                Ok(Message::Done(cpu, outcome)) => heard.insert(cpu, Some(outcome)),
                Ok(Message::Failed(error)) => return Err(error),
                Err(RecvTimeoutError::Timeout) if !is_late() => None,
                Err(_) => {
                    sys::move_threads_here(THREAD_NAME);
                    return Err(ProbeError::Starved(cpus.iter().filter(|cpu| !heard.contains_key(cpu)).collect()));
                }
            };
        }
        Ok(heard)
    }
}

/// Measures every CPU of the plan at once. When `on_progress` says stop, the result is what there is so far.
pub fn run(plan: &Plan, on_progress: OnProgress) -> Result<Run, ProbeError> {
    sample_all(plan, on_progress).map(|sampled| summary::summarise(plan, sampled))
}

/// What the threads handed back.
pub(super) struct Sampled {
    pub outcomes: Vec<(CpuId, Outcome)>,
    pub interrupted: bool,
    pub kernel: Option<&'static str>,
    /// Steal time as the kernel reports it, averaged over the CPUs. Only a long run records it.
    pub steal: Timeline,
}

/// How often steal time is read. The kernel counts it in 10 ms steps, so faster polling would show only the steps.
const STEAL_POLL: Duration = Duration::from_millis(250);

/// The time that the hypervisor has taken from each CPU since boot.
fn steal_by_cpu() -> BTreeMap<CpuId, Duration> {
    let steal = |(cpu, times): (CpuId, CpuTimes)| Some((cpu, Duration::try_from_secs_f64(times.steal).ok()?));
    sys::cpu_times().into_iter().filter_map(steal).collect()
}

struct StealWatch {
    timeline: Timeline,
    at: Duration,
    stolen: Duration,
}

impl StealWatch {
    fn mean(by_cpu: &BTreeMap<CpuId, Duration>, cpus: &CpuSet) -> Duration {
        cpus.iter().filter_map(|cpu| by_cpu.get(&cpu)).sum::<Duration>().div_f64(cpus.len() as f64)
    }

    fn look(&mut self, at: Duration, cpus: &CpuSet) {
        let stolen = Self::mean(&steal_by_cpu(), cpus);
        let share = stolen.saturating_sub(self.stolen).div_duration_f64(at.saturating_sub(self.at));
        self.timeline.record_over(self.at, at, share.min(1.0));
        (self.at, self.stolen) = (at, stolen);
    }
}

pub(super) fn sample_all(plan: &Plan, on_progress: OnProgress) -> Result<Sampled, ProbeError> {
    let shared = Arc::new(SharedState {
        request: plan.request,
        kernel: (plan.request.load == Load::Heavy).then(arch::heavy_kernel),
        unconverged: AtomicUsize::new(plan.cpus.len()),
        has_converged: AtomicBool::new(false),
        stop: AtomicBool::new(false),
        clocks: plan.cpus.iter().map(|cpu| (cpu, AtomicU32::new(0))).collect(),
    });
    let (sender, messages) = mpsc::channel();
    let threads = ThreadGroup { shared: Arc::clone(&shared), start: Arc::default(), messages };
    // A run that is too short for a confident reading has no time to spare for the turns.
    let takes_turns = plan.cpus.len() > 1 && plan.request.span.most >= Duration::from_millis(100);
    for (position, cpu) in plan.cpus.iter().enumerate() {
        threads.spawn(cpu, takes_turns.then(|| Turn::of(position, plan.cpus.len())), sender.clone())?;
    }
    drop(sender);
    let spawned = Instant::now();
    threads.gather(&plan.cpus, || spawned.elapsed() > plan.request.thread_timeout)?;

    let stolen_before = steal_by_cpu();
    let mut quotas = Quotas::of_this_process();
    let began = Instant::now();
    threads.start.get_or_init(|| Some(sys::monotonic()));
    let mut steal = StealWatch {
        timeline: Timeline::new(),
        at: Duration::ZERO,
        stolen: StealWatch::mean(&stolen_before, &plan.cpus),
    };
    let mut waited_past_end = Duration::ZERO;
    let heard = threads.gather(&plan.cpus, || {
        let elapsed = began.elapsed();
        if on_progress(Progress { elapsed, clock: shared.mean_clock() }) == Flow::Stop {
            shared.stop.store(true, Relaxed);
        }
        if plan.request.is_long && elapsed >= steal.at + STEAL_POLL {
            steal.look(elapsed, &plan.cpus);
        }
        // Count polls, not wall time, so that suspending the whole process does not make its threads look starved.
        if elapsed >= shared.request.span.most || shared.stop.load(Relaxed) || shared.has_converged.load(Relaxed) {
            waited_past_end += POLL;
        }
        waited_past_end > plan.request.thread_timeout
    })?;
    let interrupted = shared.stop.load(Relaxed);

    let stolen_after = steal_by_cpu();
    let throttled = quotas.take_throttled();
    let mut outcomes: Vec<(CpuId, Outcome)> = heard.into_iter().filter_map(|(cpu, done)| Some((cpu, *done?))).collect();
    for (cpu, outcome) in &mut outcomes {
        // Steal counters can run backwards.
        let stolen =
            stolen_after.get(cpu).zip(stolen_before.get(cpu)).map(|(after, before)| after.saturating_sub(*before));
        outcome.times.stolen = stolen.unwrap_or_default();
        outcome.times.throttled = throttled.div_f64(plan.cpus.len() as f64);
    }
    Ok(Sampled { outcomes, interrupted, kernel: shared.kernel.map(|kernel| kernel.name), steal: steal.timeline })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::{Request, Span};

    fn plan(cpus: CpuSet, duration: Duration) -> Plan {
        Plan {
            cpus,
            request: Request {
                span: Span::exactly(duration),
                load: Load::Heavy,
                work: true,
                is_long: true,
                ..Request::default()
            },
            core_types: Vec::new(),
        }
    }

    #[test]
    fn a_cpu_that_cannot_be_pinned_ends_the_run() {
        let cpus = crate::sys::affinity().unwrap().iter().chain([8191]).collect();
        let result = run(&plan(cpus, Duration::from_secs(3600)), &mut |_| Flow::Continue);
        assert!(matches!(result, Err(ProbeError::Pin(8191))));
    }

    #[test]
    fn a_stopped_run_reports_every_cpu() {
        let cpus = crate::sys::affinity().unwrap();
        let run = run(&plan(cpus.clone(), Duration::from_secs(3600)), &mut |_| Flow::Stop).unwrap();
        assert!(run.interrupted && run.kernel.is_some());
        assert_eq!(run.measurement.cpus.iter().map(|cpu| cpu.id).collect::<CpuSet>(), cpus);
    }
}
