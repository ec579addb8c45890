//! Seeded simulations of a host whose speed drifts, with rounds that are now and then far off.

use fastrand::Rng;

use super::*;

#[derive(Clone, Copy)]
struct Program {
    /// Its CPU time on a host at the usual speed, and its sleep, in seconds.
    work: f64,
    sleep: f64,
    threads: f64,
    waits: u32,
    is_fixed_time: bool,
    /// What it costs beyond that with a CPU's caches to itself.
    factor_alone: f64,
    takes_lock: bool,
}

const SERIAL: Program = Program {
    work: 0.3,
    sleep: 0.0,
    threads: 1.0,
    waits: 2,
    is_fixed_time: false,
    factor_alone: 1.0,
    takes_lock: false,
};

struct Host {
    rng: Rng,
    programs: Both<Program>,
    /// The scale of the noise of a shared round, and of a run alone.
    shared_noise: f64,
    noise_alone: f64,
    drift: f64,
    seconds: f64,
}

impl Host {
    /// From Student's t with three degrees of freedom, whose tails are heavy.
    fn noise(&mut self, scale: f64) -> f64 {
        let mut normal = || (0..12).map(|_| self.rng.f64()).sum::<f64>() - 6.0;
        let squares: f64 = (0..3).map(|_| normal().powi(2)).sum();
        (scale * normal() / (squares / 3.0).sqrt()).exp()
    }

    fn slowness(&mut self) -> f64 {
        self.drift = self.drift.powf(0.95) * self.noise(self.noise_alone / 2.0);
        self.drift
    }
}

impl Racetrack for Host {
    fn alone(&mut self, side: Side, is_followed: bool) -> Result<Times, Mishap> {
        let program = *self.programs.of(side);
        let slowness = self.slowness() * self.noise(self.noise_alone) * program.factor_alone;
        let cpu = program.work * if program.is_fixed_time { 1.0 } else { slowness };
        let sleep = if program.sleep > 0.0 { program.sleep * self.noise(self.noise_alone) } else { 0.0 };
        let wall_seconds = cpu / program.threads + sleep;
        // The very first run finds the caches cold, and waits for the disk.
        let asleep = if self.seconds == 0.0 { 0.5 } else { program.sleep / wall_seconds };
        self.seconds += wall_seconds;
        let activity = is_followed.then_some(Activity { asleep, threads: program.threads });
        Ok(Times { wall_seconds, cpu_seconds: Some(cpu), waits: Some(program.waits), activity })
    }

    fn together(&mut self, _: CpuId, first: Side) -> Result<Both<Times>, Mishap> {
        if self.programs.new.takes_lock {
            return Err(Mishap::Failed(Failure { side: first.other(), status: String::new(), output: String::new() }));
        }
        let slowness = self.slowness();
        let cpu = Both::by(|side| {
            let program = *self.programs.of(side);
            let order = if side == first { 1.004 } else { 1.0 };
            let work =
                if program.is_fixed_time { program.work / program.threads / 2.0 } else { program.work * slowness };
            work * order * self.noise(self.shared_noise)
        });
        self.seconds += cpu.old + cpu.new;
        Ok(Both::by(|side| Times {
            wall_seconds: cpu.of(side) + cpu.old.min(cpu.new) + self.programs.of(side).sleep,
            cpu_seconds: Some(*cpu.of(side)),
            waits: None,
            activity: None,
        }))
    }

    fn seconds(&self) -> f64 {
        self.seconds
    }
}

fn simulate(
    seed: u64,
    programs: Both<Program>,
    [shared_noise, noise_alone]: [f64; 2],
    method: Option<Method>,
) -> VersusReport {
    let mut host = Host { rng: Rng::with_seed(seed), programs, shared_noise, noise_alone, drift: 1.0, seconds: 0.0 };
    let options = Options { method, margin: 0.02, most_seconds: 60.0, cpus: vec![0, 1] };
    race(&mut host, Both::by(|side| side.to_string()), &options).unwrap()
}

fn with_more_work(ratio: f64) -> Both<Program> {
    Both { old: SERIAL, new: Program { work: SERIAL.work * ratio, ..SERIAL } }
}

const NOISY: [f64; 2] = [0.005, 0.08];
const QUIET: [f64; 2] = [0.002, 0.002];
const RUNS: u64 = 400;

fn percent_of_runs(holds: impl Fn(u64) -> bool) -> u64 {
    (0..RUNS).map(|seed| u64::from(holds(seed))).sum::<u64>() * 100 / RUNS
}

#[test]
fn the_interval_holds_the_truth_although_the_run_stops_early() {
    for (noise, method) in
        [([0.002, 0.08], None), (NOISY, None), ([0.015, 0.08], None), ([0.0, 0.01], Some(Method::Alternating))]
    {
        for truth in [1.0, 1.02, 1.04] {
            let held = percent_of_runs(|seed| {
                let report = simulate(seed, with_more_work(truth), noise, method);
                (report.ratio_low.unwrap()..=report.ratio_high.unwrap()).contains(&truth)
            });
            assert!(held >= 95, "{held}% for {truth} with {noise:?}");
        }
    }
}

#[test]
fn a_change_beyond_the_margin_is_told_from_none() {
    for (truth, verdict) in [(1.0, Verdict::Same), (1.04, Verdict::Slower), (0.96, Verdict::Faster)] {
        let right = percent_of_runs(|seed| simulate(seed, with_more_work(truth), NOISY, None).verdict == verdict);
        assert!(right >= 98, "{right}% for {truth}");
    }
}

#[test]
fn what_cpu_time_cannot_see_is_never_called_the_same() {
    let parallel = Program { threads: 2.0, ..SERIAL };
    let fixed = Program { is_fixed_time: true, ..SERIAL };
    let fixed_parallel = Program { threads: 2.0, ..fixed };
    let fixed_after_wait = Program { sleep: 0.4, ..fixed };
    for (old, new, obstacle, doubt) in [
        (SERIAL, Program { sleep: 0.015, ..SERIAL }, Some(Obstacle::Waits), None),
        (SERIAL, Program { sleep: 9.0, ..SERIAL }, Some(Obstacle::WorkElsewhere), None),
        (parallel, SERIAL, Some(Obstacle::Parallel), None),
        (Program { threads: 1.2, ..SERIAL }, SERIAL, Some(Obstacle::Parallel), None),
        (SERIAL, Program { work: 0.4, takes_lock: true, ..SERIAL }, Some(Obstacle::FailsTogether), None),
        (SERIAL, Program { factor_alone: 1.1, ..SERIAL }, None, Some(Doubt::Contradicted)),
        (fixed, fixed, None, Some(Doubt::FixedTime)),
        (fixed_after_wait, fixed_after_wait, Some(Obstacle::Waits), Some(Doubt::FixedTime)),
        (fixed_parallel, fixed_parallel, Some(Obstacle::Parallel), Some(Doubt::FixedTime)),
    ] {
        let report = simulate(1, Both { old, new }, QUIET, None);
        let verdict = if doubt.is_some() { Verdict::Inconclusive } else { Verdict::Slower };
        assert_eq!((report.verdict, report.obstacle, report.doubt), (verdict, obstacle, doubt));
    }
}

#[test]
fn many_short_waits_count_although_no_look_sees_them() {
    let obstacle = |waits| simulate(1, Both { old: SERIAL, new: Program { waits, ..SERIAL } }, QUIET, None).obstacle;
    assert_eq!([8, 22].map(obstacle), [None, Some(Obstacle::Waits)]);
}

#[test]
fn a_harness_is_named_also_when_the_time_runs_out() {
    let report = simulate(1, Both::by(|_| Program { sleep: 0.2, is_fixed_time: true, ..SERIAL }), [0.005, 0.2], None);
    assert!(report.seconds >= 60.0 && report.doubt == Some(Doubt::FixedTime), "{:?}", report.doubt);
}

#[test]
fn a_command_that_waits_is_no_harness() {
    for sleep in [0.06, 0.25, 30.0] {
        assert_eq!(
            simulate(1, Both::by(|_| Program { sleep, ..SERIAL }), QUIET, None).verdict,
            Verdict::Same,
            "{sleep}"
        );
    }
}

#[test]
fn a_wait_in_half_of_the_runs_counts() {
    let round = |asleep| {
        let times = |asleep| Times {
            wall_seconds: 1.0,
            cpu_seconds: None,
            waits: None,
            activity: Some(Activity { asleep, threads: 1.0 }),
        };
        Round { cpu: None, first: Side::Old, times: Both { old: times(0.0), new: times(asleep) } }
    };
    let obstacle = |asleep: [f64; 2]| method::obstacle(&asleep.map(round), 0.02);
    assert_eq!(
        [[0.0, 0.0], [0.5, 0.5], [0.0, 0.06]].map(obstacle),
        [None, Some(Obstacle::Waits), Some(Obstacle::Waits)]
    );
}

#[test]
fn one_fast_cpu_does_not_make_a_harness() {
    let round = |cpu, cpu_seconds, wall_seconds| {
        let times = Times { wall_seconds, cpu_seconds: Some(cpu_seconds), waits: None, activity: None };
        Round { cpu, first: Side::Old, times: Both::by(|_| times) }
    };
    let alone = [round(None, 0.4, 0.4)];
    let fast = round(Some(0), 0.25, 0.5);
    let slow = round(Some(1), 0.4, 0.8);
    assert!(method::runs_for_fixed_time(&alone, &[fast; 6]));
    assert!(!method::runs_for_fixed_time(&alone, &[fast, fast, slow, slow, fast, fast]));
}

#[test]
fn it_alternates_where_that_is_clearly_steadier() {
    assert_eq!(simulate(1, with_more_work(1.0), [0.05, 0.002], None).obstacle, Some(Obstacle::SteadierAlone));
}

#[test]
fn slow_commands_get_six_balanced_rounds_and_short_ones_none() {
    let of = |work| simulate(1, Both::by(|_| Program { work, ..SERIAL }), [0.1, 0.3], Some(Method::SharedCpu));
    let slow = of(100.0);
    let rounds: Vec<_> = slow.rounds.iter().map(|round| (round.cpu.unwrap(), round.first == Side::Old)).collect();
    assert_eq!(rounds, [(0, true), (0, false), (1, true), (1, false), (0, true), (0, false)]);
    assert_eq!([slow.doubt, of(0.001).doubt], [Some(Doubt::OutOfTime), Some(Doubt::TooShort)]);
}
