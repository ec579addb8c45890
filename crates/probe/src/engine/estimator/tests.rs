//! Seeded simulations of processors. The estimate is within 0.5% of the true clock, or says that it is unsure.

use fastrand::Rng;

use super::*;
use crate::units::nearest;

const SEEDS: u64 = 16;

#[derive(Clone, Copy, Debug)]
struct Processor {
    mhz: f64,
    latency: f64,
    known: KnownCycles,
    counter: Counter,
    /// The part of the clock that it starts at, the seconds that it takes to reach all of it, and in how many steps.
    ramp: (f64, f64, f64),
    /// The chance that a slice is held up, and for at most how many seconds.
    preemption: (f64, f64),
    /// The part of each 100 ms in which it may run.
    quota: f64,
    /// The part of the time that an SMT sibling is busy, and the most that it slows multiplies and adds.
    sibling: (f64, f64, f64),
    steady_sibling: Option<SteadySibling>,
    /// From when, and until when, a neighbour holds the clock a quarter down.
    dip: (f64, f64),
    /// How far down the clock is stretched, for what part of the time, and in spells of about how many seconds.
    stretch: (f64, f64, f64),
    /// Whether the run lasts to its limit.
    is_fixed: bool,
    /// The chance that the counter stalls or jumps in a slice.
    counter_faults: f64,
}

/// A sibling thread that takes the same part of the adds' speed all the time.
#[derive(Clone, Copy, Debug)]
struct SteadySibling {
    add_loss: f64,
    /// One of our own threads sleeps during this thread's turn.
    is_ours: bool,
}

fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + rng.f64() * (high - low)
}

impl Processor {
    fn plain(rng: &mut Rng) -> Self {
        Self {
            mhz: between(rng, 600.0, 5500.0),
            latency: rng.u8(2..=5).into(),
            known: KnownCycles { add: 1, least_multiply: None },
            steady_sibling: None,
            counter: Counter { hz: between(rng, 1e9, 3e9), step: 25, read_cost: 30 },
            ramp: (1.0, 1e-9, 1.0),
            preemption: (0.01, 20e-6),
            quota: 1.0,
            sibling: (0.0, 0.0, 0.0),
            dip: (0.0, 0.0),
            stretch: (0.0, 0.0, 1.0),
            counter_faults: 0.0,
            is_fixed: false,
        }
    }

    fn clock_at(&self, seconds: f64) -> f64 {
        let (start, length, steps) = self.ramp;
        let dip = if (self.dip.0..self.dip.1).contains(&seconds) { 0.75 } else { 1.0 };
        dip * self.mhz * (start + (1.0 - start) * ((seconds / length * steps).floor() / steps).min(1.0))
    }

    /// The part of its clock that it has, as a mean over a slice.
    fn stretched_over(&self, from: f64, length: f64) -> f64 {
        let (depth, part, spell) = self.stretch;
        if depth == 0.0 {
            return 1.0;
        }
        let at = |step: u8| {
            let mut spell = Rng::with_seed(nearest((from + length * f64::from(step) / 8.0) / spell));
            if spell.f64() < part { 1.0 - 2.0 * depth * spell.f64() } else { 1.0 }
        };
        (0..8).map(at).sum::<f64>() / 8.0
    }

    fn mean_mhz(&self) -> f64 {
        self.mhz * (1.0 - self.stretch.0 * self.stretch.1)
    }

    fn slice(&self, rng: &mut Rng, now: &mut f64, cycles_each: f64, slowed_by: f64) -> Slice {
        let hz = self.clock_at(*now) * 1e6;
        let instructions = nearest(self.counter.slice_ticks() / self.counter.hz * hz / cycles_each);
        let began = *now;
        let length = instructions as f64 * cycles_each / hz;
        *now += length / self.stretched_over(began, length) * (1.0 + slowed_by * rng.f64());
        *now += self.counter.read_cost as f64 / self.counter.hz;
        if rng.f64() < self.preemption.0 {
            *now += rng.f64() * self.preemption.1;
        }
        if (*now * 10.0).fract() > self.quota {
            *now = (*now * 10.0).ceil() / 10.0;
        }
        let step = self.counter.step as f64;
        let read = |seconds: f64| nearest((seconds * self.counter.hz / step).floor() * step).cast_signed();
        let mut ticks = read(*now) - read(began);
        if rng.f64() < self.counter_faults {
            ticks = [0, -ticks, rng.i64(0..=ticks), ticks - 1_000_000_000][rng.usize(..4)];
        }
        Slice { instructions: instructions.try_into().unwrap(), ticks }
    }

    /// Runs as the sampler does: until the estimate has converged, or for `limit` seconds.
    fn run(&self, rng: &mut Rng, limit: f64) -> Estimator {
        self.run_for(Aim::Clock, rng, limit)
    }

    fn run_for(&self, aim: Aim, rng: &mut Rng, limit: f64) -> Estimator {
        let mut estimator = Estimator::new(self.counter, self.known);
        let mut now = 0.0;
        while now < limit {
            let is_own_turn = now < 1.5e-3;
            let (multiply, add) =
                if rng.f64() < self.sibling.0 { (self.sibling.1, self.sibling.2) } else { (0.0, 0.0) };
            let awake = self.steady_sibling.filter(|sibling| !(sibling.is_ours && is_own_turn));
            let add_cycles = f64::from(self.known.add) / (1.0 - awake.map_or(0.0, |sibling| sibling.add_loss));
            let first = self.slice(rng, &mut now, self.latency, multiply);
            let add = self.slice(rng, &mut now, add_cycles, add);
            let second = self.slice(rng, &mut now, self.latency, multiply);
            let sample = Sample { at: Duration::from_secs_f64(now), multiply: [first, second], add };
            if is_own_turn {
                estimator.push_alone(sample);
                continue;
            }
            let has_closed = estimator.push(sample);
            if has_closed && !self.is_fixed && estimator.has_converged(aim) {
                break;
            }
        }
        estimator
    }
}

/// Checks the promise for every seed, and returns the doubts of each.
fn doubts_when(change: impl Fn(&mut Processor, &mut Rng)) -> Vec<Vec<Doubt>> {
    let trial = |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut processor = Processor::plain(&mut rng);
        change(&mut processor, &mut rng);
        let estimator = processor.run(&mut rng, 2.0);
        let doubts: Vec<Doubt> = estimator.doubts().collect();
        if doubts.is_empty() {
            let found = estimator.estimate().unwrap();
            assert!(
                (found.sustained / processor.mean_mhz() - 1.0).abs() <= 0.005,
                "seed {seed}: {found:?} of {processor:?}"
            );
        }
        doubts
    };
    (0..SEEDS).map(trial).collect()
}

#[track_caller]
fn assert_sure_when(change: impl Fn(&mut Processor, &mut Rng)) {
    assert_eq!(doubts_when(change).concat(), []);
}

#[track_caller]
fn assert_doubted_when(doubt: Doubt, change: impl Fn(&mut Processor, &mut Rng)) {
    for doubts in doubts_when(change) {
        assert!(doubts.contains(&doubt), "{doubts:?}");
    }
}

#[test]
fn any_clock_and_latency_reads_right_with_no_table() {
    assert_sure_when(|_, _| ());
    assert_sure_when(|cpu, rng| cpu.latency = rng.u8(6..=10).into());
}

#[test]
fn a_two_cycle_add_is_allowed_for() {
    assert_sure_when(|cpu, rng| (cpu.known.add, cpu.latency) = (2, rng.u8(4..=5).into()));
}

#[test]
fn smooth_ramps_are_waited_out() {
    assert_sure_when(|cpu, rng| cpu.ramp = (between(rng, 0.15, 0.9), between(rng, 0.002, 1.2), 1e6));
}

#[test]
fn a_governor_that_steps_every_100_ms_is_waited_out() {
    assert_sure_when(|cpu, rng| {
        let steps = f64::from(rng.u8(1..6));
        cpu.ramp = (between(rng, 0.3, 0.8), 0.1 * steps, steps);
    });
}

#[test]
fn a_clock_that_rises_late_is_read_at_its_top_unless_it_falls_again() {
    let read = |dip, seconds| {
        let mut rng = Rng::with_seed(1);
        let ramp = (2000.0 / 3800.0, 1.6, 1.0);
        let processor = Processor { mhz: 3800.0, ramp, dip, is_fixed: true, ..Processor::plain(&mut rng) };
        processor.run(&mut rng, seconds).estimate().unwrap()
    };
    let long = read((0.0, 0.0), 5.0);
    assert!((long.sustained / 3800.0 - 1.0).abs() < 0.005 && long.spread < 0.01, "{long:?}");
    let short = read((0.0, 0.0), 2.5);
    assert!(short.sustained < 3000.0 && short.spread > UNSTEADY_SPREAD, "{short:?}");

    let mut rng = Rng::with_seed(1);
    let floating = Processor { dip: (0.5, 1.0), is_fixed: true, ..Processor::plain(&mut rng) };
    let mean = floating.run(&mut rng, 4.0).estimate().unwrap().sustained;
    assert!((mean / floating.mhz - (1.0 - 0.25 / 8.0)).abs() < 0.005, "{mean}");
}

#[test]
fn a_ramp_that_outlasts_the_run_is_doubted() {
    assert_doubted_when(Doubt::StillRising, |cpu, _| cpu.ramp = (0.3, 4.0, 1e6));
}

#[test]
fn a_clock_that_jumps_between_levels_gives_its_mean_and_a_wide_spread() {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let processor = Processor { dip: (0.2, between(&mut rng, 0.6, 1.8)), ..Processor::plain(&mut rng) };
        let found = processor.run(&mut rng, 2.0).estimate().unwrap();
        let mean = processor.mhz * (1.0 - 0.25 * (processor.dip.1 - processor.dip.0) / 2.0);
        assert!(
            (found.sustained / mean - 1.0).abs() < 0.005 && found.spread > UNSTEADY_SPREAD,
            "{found:?} of {processor:?}"
        );
    }
}

#[test]
fn only_a_figure_made_from_the_clock_waits_for_one_that_is_wide_but_steady() {
    let waits = |aim, depth| {
        let mut rng = Rng::with_seed(1);
        let processor = Processor { stretch: (depth, 1.0, 2e-3), ..Processor::plain(&mut rng) };
        processor.run_for(aim, &mut rng, 2.0).now >= PATIENCE_WHEN_WIDE
    };
    assert_eq!([0.02, 0.04, 0.08].map(|depth| waits(Aim::Clock, depth)), [false, true, true]);
    assert_eq!([0.02, 0.04, 0.08].map(|depth| waits(Aim::Work, depth)), [false, false, true]);
}

#[test]
fn a_floating_clock_is_timed_for_longer_on_a_busy_cpu() {
    let waits = |aim, depth, quota| {
        let mut rng = Rng::with_seed(1);
        let processor = Processor { stretch: (depth, 1.0, 10e-3), quota, ..Processor::plain(&mut rng) };
        let length = processor.run_for(aim, &mut rng, 2.0).now;
        assert!(length < PATIENCE_WHEN_BUSY + Duration::from_millis(100), "{length:?}");
        length >= PATIENCE_WHEN_BUSY
    };
    assert_eq!([1.0, 0.5, 0.15].map(|quota| waits(Aim::Clock, 0.02, quota)), [false, false, true]);
    assert!(!waits(Aim::Clock, 0.0, 0.15) && !waits(Aim::Work, 0.02, 0.15));
}

#[test]
fn a_clock_that_changes_within_tens_of_microseconds_is_read_without_bias() {
    let mut errors = Vec::new();
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let stretch = (between(&mut rng, 0.02, 0.04), between(&mut rng, 0.2, 0.9), between(&mut rng, 10e-6, 80e-6));
        let processor = Processor { stretch, ..Processor::plain(&mut rng) };
        let estimator = processor.run(&mut rng, 2.0);
        assert_eq!(estimator.doubts().next(), None, "{processor:?}");
        let found = estimator.estimate().unwrap();
        let agreed = estimator.rates.quantile(0.5).unwrap();
        errors.push([found.sustained, agreed * found.latency].map(|mhz| mhz / processor.mean_mhz() - 1.0));
    }
    let bias = |which: usize| stats::mean(errors.iter().map(|pair| pair[which])).unwrap();
    assert!(bias(0).abs() < 0.001 && errors.iter().all(|pair| pair[0].abs() < 0.004), "{errors:?}");
    // The samples that agree are the fast moments, which is why they are not the estimate.
    assert!(bias(1) > 0.008, "{errors:?}");
}

#[test]
fn preemption_does_not_lower_the_clock() {
    assert_sure_when(|cpu, rng| cpu.preemption = (between(rng, 0.005, 0.03), 12e-3));
    assert_sure_when(|cpu, rng| cpu.preemption = (between(rng, 0.1, 0.5), 30e-6));
}

#[test]
fn quota_gaps_do_not_lower_the_clock() {
    assert_sure_when(|cpu, rng| cpu.quota = between(rng, 0.03, 0.9));
}

#[test]
fn coarse_counters_get_longer_slices() {
    assert_sure_when(|cpu, rng| {
        let (hz, step) = [(19.2e6, 1), (24e6, 1), (1e9, 42), (1e6, 1)][rng.usize(..4)];
        cpu.counter = Counter { hz, step, read_cost: 0 };
    });
    assert_doubted_when(Doubt::CoarseCounter, |cpu, _| cpu.counter = Counter { hz: 32_768.0, step: 1, read_cost: 0 });
}

#[test]
fn a_counter_that_stalls_or_runs_backwards_is_survived_or_doubted() {
    assert_sure_when(|cpu, _| cpu.counter_faults = 0.001);
    assert_doubted_when(Doubt::FaultyCounter, |cpu, rng| cpu.counter_faults = between(rng, 0.02, 1.0));
}

#[test]
fn a_busy_sibling_is_survived_or_doubted() {
    assert_sure_when(|cpu, _| cpu.sibling = (1.0, 0.002, 0.06));
    assert_sure_when(|cpu, rng| cpu.sibling = (between(rng, 0.2, 0.7), 0.05, 0.3));
    assert!(!doubts_when(|cpu, rng| cpu.sibling = (1.0, between(rng, 0.02, 0.3), 0.3)).iter().any(Vec::is_empty));
}

#[test]
fn our_own_sibling_may_take_up_to_half_of_the_adds_speed() {
    for percent in (0..=50).step_by(2) {
        let sibling = SteadySibling { add_loss: f64::from(percent) / 100.0, is_ours: true };
        assert_sure_when(|cpu, _| cpu.steady_sibling = Some(sibling));
    }
}

#[test]
fn a_strangers_sibling_is_survived_or_doubted_where_the_least_latency_is_known() {
    for percent in (0..=50).step_by(2) {
        let doubts = doubts_when(|cpu, _| {
            (cpu.latency, cpu.known.least_multiply) = (3.0, Some(3));
            cpu.steady_sibling = Some(SteadySibling { add_loss: f64::from(percent) / 100.0, is_ours: false });
        });
        assert!(percent > 15 || doubts.concat().is_empty(), "{percent}%: {doubts:?}");
    }
}

#[test]
fn few_arbitrary_ratios_pass_for_a_long_latency() {
    let passes = |step: &u32| {
        let mut ratios = Ratios::new(KnownCycles { add: 1, least_multiply: None });
        ratios.record(7.0 + f64::from(*step) / 100.0);
        ratios.latency().unwrap().is_even
    };
    assert!((0..100).filter(passes).count() < 25);
}

#[test]
fn a_ratio_between_whole_numbers_is_doubted() {
    assert_doubted_when(Doubt::UnevenRatio, |cpu, rng| cpu.latency += between(rng, 0.1, 0.6));
    assert_doubted_when(Doubt::UnevenRatio, |cpu, _| cpu.latency = 1.0);
}

#[test]
fn every_trouble_at_once_is_right_or_unsure() {
    let doubts = doubts_when(|cpu, rng| {
        cpu.ramp = (between(rng, 0.2, 1.0), between(rng, 0.01, 0.5), 1e6);
        cpu.preemption = (between(rng, 0.0, 0.9), between(rng, 1e-6, 1e-4));
        cpu.quota = between(rng, 0.1, 1.0);
        let add_loss = between(rng, 0.0, 0.2);
        cpu.sibling = (rng.f64(), between(rng, 0.0, add_loss / 5.0), add_loss);
        cpu.counter_faults = between(rng, 0.0, 0.005);
    });
    assert!(doubts.iter().any(Vec::is_empty) && !doubts.iter().all(Vec::is_empty), "{doubts:?}");
}

#[test]
fn a_steady_clock_converges_early_and_a_brief_run_is_doubted() {
    let mut rng = Rng::with_seed(7);
    let processor = Processor::plain(&mut rng);
    assert!(processor.run(&mut rng, 2.0).now < Duration::from_millis(260));
    assert_eq!(processor.run(&mut rng, 0.03).doubts().collect::<Vec<_>>(), [Doubt::TooShort]);
}

#[test]
fn the_ramp_is_timed() {
    let mut rng = Rng::with_seed(7);
    let processor = Processor { ramp: (0.4, 0.080, 1.0), ..Processor::plain(&mut rng) };
    assert_eq!(processor.run(&mut rng, 2.0).warmup.ramp().unwrap().as_millis(), 80);
}

#[test]
fn a_run_that_got_no_time_does_not_blame_the_counter() {
    let mut rng = Rng::with_seed(7);
    let processor = Processor { quota: 0.0005, ..Processor::plain(&mut rng) };
    assert_eq!(processor.run(&mut rng, 0.5).doubts().collect::<Vec<_>>(), [Doubt::TooShort]);
}

/// No sibling that has been measured does this. It cannot be told from a clock that dips, and a workload loses it too.
#[test]
fn a_sibling_that_slows_multiplies_as_it_slows_adds_costs_at_most_two_percent() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let sibling = (between(&mut rng, 0.0, 0.75), between(&mut rng, 0.0, 0.05), between(&mut rng, 0.0, 0.2));
        let processor = Processor { sibling, ..Processor::plain(&mut rng) };
        let estimator = processor.run(&mut rng, 2.0);
        let error = estimator.estimate().unwrap().sustained / processor.mhz - 1.0;
        assert!(error.abs() <= 0.02 || estimator.doubts().next().is_some(), "{error} of {processor:?}");
    }
}
