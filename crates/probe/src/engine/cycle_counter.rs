//! An independent reading of the clock, from the hardware cycle counter. Most VMs have none.

use std::num::NonZeroU32;

use super::arch;
use super::counter::{Counter, timed};
use super::distribution::Distribution;

type ReadCycles = Box<dyn FnMut() -> Option<u64>>;

pub(super) struct CycleCounter {
    read: ReadCycles,
    clocks: Distribution,
}

#[cfg(can_count_cycles)]
fn count(event: impl perf_event::events::Event) -> Option<ReadCycles> {
    // Only user-space cycles of this thread are counted, which needs no privilege and leaves out the reads themselves.
    let mut counter = perf_event::Builder::new(event).enabled(true).pinned(true).build().ok()?;
    Some(Box::new(move || counter.read().ok()))
}

impl CycleCounter {
    /// Opens the hardware cycle counter for the calling thread.
    pub(super) fn open() -> Option<Self> {
        let read = cfg_select! {
            can_count_cycles => count(perf_event::events::Hardware::CPU_CYCLES),
            _ => None::<ReadCycles>,
        };
        read.map(Self::over)
    }

    fn over(read: ReadCycles) -> Self {
        Self { read, clocks: Distribution::of_rates() }
    }

    /// Counts the cycles in one more slice. Nothing here depends on an instruction's latency.
    pub(super) fn observe(&mut self, counter: Counter, rounds: NonZeroU32) {
        let before = (self.read)();
        let ticks = timed(|| arch::multiply_chain(rounds));
        let cycles = (self.read)().zip(before).and_then(|(after, before)| after.checked_sub(before));
        // On a hybrid processor, a counter that belongs to the other core type does not advance.
        if let Some(cycles) = cycles.filter(|cycles| *cycles > 0 && ticks > 0) {
            self.clocks.record(cycles as f64 * counter.hz / ticks as f64 / 1e6);
        }
    }

    /// The median clock, in MHz.
    pub(super) fn clock(&self) -> Option<f64> {
        self.clocks.quantile(0.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading_of(read: ReadCycles) -> Option<f64> {
        let mut cycles_seen = CycleCounter::over(read);
        let counter = Counter::calibrate().unwrap().0;
        (0..3).for_each(|_| cycles_seen.observe(counter, NonZeroU32::new(200).unwrap()));
        cycles_seen.clock()
    }

    #[test]
    fn a_counter_that_fails_or_stands_still_is_no_witness() {
        assert_eq!(reading_of(Box::new(|| None)), None);
        assert_eq!(reading_of(Box::new(|| Some(5))), None);
    }

    #[test]
    fn a_counter_that_advances_is_one() {
        let mut cycles = (0..).step_by(100_000);
        assert!(reading_of(Box::new(move || cycles.next())).is_some());
    }
}
