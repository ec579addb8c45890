//! Accounts for the time in which a CPU did not run the probe.

use std::time::Duration;

use super::Shares;
use super::distribution::Distribution;
use crate::sys;

/// A stall from this long up is another task or the hypervisor.
const LONG_STALL: Duration = Duration::from_micros(500);
/// A slice that is held up for less than this met an interrupt, of this kernel or of the host. The kernel counts that time
/// as the thread's own.
const LONGEST_INTERRUPT: f64 = 100e-6;
const SHORTEST_STALL: Duration = Duration::from_micros(10);

/// The time that interrupts took from the timed slices, in seconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Interrupts {
    timed: f64,
    taken: f64,
}

impl Interrupts {
    /// Takes a slice that should have lasted `usual` seconds, and was held up for `excess`.
    pub(super) fn note(&mut self, usual: f64, excess: f64) {
        let taken = if excess < LONGEST_INTERRUPT { excess.max(0.0) } else { 0.0 };
        self.timed += usual + taken;
        self.taken += taken;
    }

    /// Their part of the time in which the thread seemed to run.
    pub(super) fn share(self) -> f64 {
        self.taken / self.timed.max(f64::MIN_POSITIVE)
    }
}

/// Detects stalls: turns (iterations of the sampling loop) that take longer than usual.
pub(super) struct Stalls {
    last: Option<Duration>,
    /// The shortest turn of the previous group of turns, and of this one.
    usual: Option<Duration>,
    shortest: Duration,
    turns: u32,
    pub microseconds: Distribution,
    pub long_total: Duration,
    pub interrupts: Interrupts,
}

impl Stalls {
    pub(super) fn new() -> Self {
        let microseconds = Distribution::of_microseconds();
        Self {
            last: None,
            usual: None,
            shortest: Duration::MAX,
            turns: 0,
            microseconds,
            long_total: Duration::ZERO,
            interrupts: Interrupts::default(),
        }
    }

    /// Leaves out time that the sampler spent on something else.
    pub(super) fn skip_until(&mut self, at: Duration) {
        self.last = Some(at);
    }

    /// Like `note_turn`, for an iteration of another loop, whose usual length the caller gives.
    pub(super) fn note_other_turn(&mut self, at: Duration, usual: Duration) {
        let Some(turn) = self.last.replace(at).map(|last| at.saturating_sub(last)) else { return };
        let stall = turn.saturating_sub(usual);
        if stall >= LONG_STALL.max(usual * 2) {
            self.microseconds.record(stall.as_secs_f64() * 1e6);
            self.long_total += stall;
        }
    }

    pub(super) fn note_turn(&mut self, at: Duration) {
        let Some(turn) = self.last.replace(at).map(|last| at.saturating_sub(last)) else { return };
        if let Some(usual) = self.usual {
            let stall = turn.saturating_sub(usual);
            // Allow a 25% margin, because a lower clock also makes a turn longer.
            if stall > SHORTEST_STALL + usual / 4 {
                self.microseconds.record(stall.as_secs_f64() * 1e6);
                self.long_total += if stall >= LONG_STALL.max(usual) { stall } else { Duration::ZERO };
            }
        }
        self.shortest = self.shortest.min(turn);
        self.turns += 1;
        if self.turns == 8 {
            (self.usual, self.shortest, self.turns) = (Some(self.shortest), Duration::MAX, 0);
        }
    }
}

/// Tells how long a thread has run since it began to use its CPU in full.
#[derive(Clone, Copy)]
pub(super) struct RunClock {
    began: Duration,
    ran_before: Duration,
}

impl RunClock {
    /// `began` is in time from the start of the run, and `ran_before` the thread's CPU time until then.
    pub(super) fn starting_at(began: Duration, ran_before: Duration) -> Self {
        Self { began, ran_before }
    }

    pub(super) fn times(self, at: Duration, stalls: &Stalls) -> Times {
        Times {
            wall: at.saturating_sub(self.began),
            running: sys::thread_time().saturating_sub(self.ran_before),
            running_step: sys::THREAD_TIME_STEP,
            stalled: stalls.long_total,
            interrupt_share: stalls.interrupts.share(),
            ..Times::default()
        }
    }
}

/// One CPU's times over a run.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    pub wall: Duration,
    /// How long the kernel says the thread ran.
    pub running: Duration,
    /// How far that may be off.
    pub running_step: Duration,
    /// Long stalls, as the thread itself saw them.
    pub stalled: Duration,
    pub interrupt_share: f64,
    /// Steal time and cgroup throttling, as the kernel reports them.
    pub stolen: Duration,
    pub throttled: Duration,
}

impl Times {
    pub(super) fn shares(self) -> Option<Shares> {
        let descheduled = self.wall.saturating_sub(self.running);
        let lost = descheduled.saturating_sub(self.running_step).max(self.stalled).min(self.wall);
        // Stalls during which the kernel counted the thread as running also count as steal time.
        let steal = self.stolen.max(self.stalled.saturating_sub(descheduled + self.running_step)).min(lost);
        let quota = self.throttled.min(lost - steal);
        // With CONFIG_IRQ_TIME_ACCOUNTING the kernel has already taken interrupts out of the thread's time.
        let stalled = self.stalled.min(lost);
        let lost = lost.max(stalled + (self.wall - stalled).mul_f64(self.interrupt_share));
        let share = |time: Duration| time.div_duration_f64(self.wall).into();
        (!self.wall.is_zero()).then(|| Shares {
            delivered: share(self.wall - lost),
            other_processes: share(lost - steal - quota),
            quota: share(quota),
            steal: share(steal),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shares (delivered, other processes, quota, steal) of a 1 s run, given its times in milliseconds.
    fn split(running: u64, stalled: u64, stolen: u64, throttled: u64) -> [f64; 4] {
        let [wall, running, stalled, stolen, throttled] =
            [1000, running, stalled, stolen, throttled].map(Duration::from_millis);
        let shares = Times { wall, running, stalled, stolen, throttled, ..Times::default() }.shares().unwrap();
        [shares.delivered, shares.other_processes, shares.quota, shares.steal].map(|share| share.get())
    }

    #[test]
    fn lost_time_goes_to_its_cause() {
        assert_eq!(split(250, 750, 0, 0), [0.25, 0.75, 0.0, 0.0]);
        assert_eq!(split(400, 600, 100, 300), [0.4, 0.2, 0.3, 0.1]);
    }

    #[test]
    fn steal_that_the_kernel_does_not_know_of_is_found() {
        assert_eq!(split(1000, 200, 0, 0), [0.8, 0.0, 0.0, 0.2]);
    }

    #[test]
    fn a_coarse_thread_time_shows_no_loss_that_the_thread_did_not_see() {
        let [wall, running_step] = [25_000, 15_625].map(Duration::from_micros);
        let delivered =
            |running, stalled| Times { wall, running, running_step, stalled, ..Times::default() }.shares().unwrap();
        assert_eq!(delivered(running_step, Duration::ZERO).delivered.get(), 1.0);
        assert_eq!(delivered(2 * running_step, Duration::from_millis(5)).other_processes.get(), 0.2);
    }

    #[test]
    fn counters_cannot_claim_more_than_was_lost() {
        assert_eq!(split(900, 100, 5000, 5000), [0.9, 0.0, 0.0, 0.1]);
    }

    #[test]
    fn stalls_are_the_excess_over_a_usual_turn() {
        let mut stalls = Stalls::new();
        let mut at = Duration::ZERO;
        for turn in 0..100 {
            at += Duration::from_micros(
                100 + [(40, 60), (70, 3000)].iter().find(|(when, _)| *when == turn).map_or(0, |(_, us)| *us),
            );
            stalls.note_turn(at);
        }
        assert_eq!((stalls.microseconds.len(), stalls.long_total), (2, Duration::from_millis(3)));
    }

    #[test]
    fn interrupts_are_lost_time_and_no_steal() {
        let mut interrupts = Interrupts::default();
        [0.0, 0.0, 20e-6, 3e-3].into_iter().for_each(|excess| interrupts.note(20e-6, excess));
        let second = Duration::from_secs(1);
        let shares = Times { wall: second, running: second, interrupt_share: interrupts.share(), ..Times::default() }
            .shares()
            .unwrap();
        let running = Duration::from_millis(800);
        let left_out = Times { wall: second, running, interrupt_share: interrupts.share(), ..Times::default() };
        assert_eq!(left_out.shares(), Some(shares));
        assert_eq!([shares.delivered, shares.other_processes, shares.steal].map(|share| share.get()), [0.8, 0.2, 0.0]);
    }
}
