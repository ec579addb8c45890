//! Chooses each next round, and stops as soon as there is a verdict.

use truehz_probe::cpuset::CpuId;
use truehz_probe::units::tidy;

use super::{Both, Doubt, Estimate, Method, Mishap, Obstacle, Racetrack, Round, Side, Verdict, VersusReport, method};
use crate::text::label;
use crate::{SCHEMA, VERSION};

/// With fewer rounds, their scatter is too little known.
const LEAST_ROUNDS: usize = 6;
/// The rounds alone that may show a command to be serial, and those that must all show that it is not.
const ROUNDS_TO_SHARE: usize = 3;
const ROUNDS_TO_ALTERNATE: usize = 6;
/// Runs alone are clearly steadier if their interval is under this part of the shared one.
const STEADIER: f64 = 0.5;

pub struct Options {
    /// `None` chooses one.
    pub method: Option<Method>,
    pub margin: f64,
    pub most_seconds: f64,
    /// The CPUs to share in turn. It is empty where a command cannot be pinned.
    pub cpus: Vec<CpuId>,
}

struct Race<'a, T> {
    track: &'a mut T,
    options: &'a Options,
    method: Method,
    obstacle: Option<Obstacle>,
    alone: Vec<Round>,
    shared: Vec<Round>,
}

/// The one that starts second reads 0.4% faster, so they take turns.
fn first_in(round: usize) -> Side {
    Side::ALL[round % 2]
}

impl<T: Racetrack> Race<'_, T> {
    fn run_alone(&mut self) -> Result<(), Mishap> {
        let first = first_in(self.alone.len());
        let is_followed = (1..ROUNDS_TO_ALTERNATE).contains(&self.alone.len());
        let earlier = self.track.alone(first, is_followed)?;
        let later = self.track.alone(first.other(), is_followed)?;
        let times = Both::by(|side| if side == first { earlier } else { later });
        self.alone.push(Round { cpu: None, first, times });
        Ok(())
    }

    /// Each CPU gets two rounds in a row, one in each order.
    fn run_shared(&mut self) -> Result<(), Mishap> {
        let cpu = self.options.cpus[self.shared.len() / 2 % self.options.cpus.len()];
        let first = first_in(self.shared.len());
        let times = self.track.together(cpu, first)?;
        self.shared.push(Round { cpu: Some(cpu), first, times });
        Ok(())
    }

    /// The rounds that a method compares. The first one alone fills caches and makes files, so it is not like the others.
    fn rounds(&self, method: Method) -> &[Round] {
        match method {
            Method::SharedCpu => &self.shared,
            Method::Alternating => self.alone.get(1..).unwrap_or_default(),
        }
    }

    fn estimate(&self, method: Method) -> Option<Estimate> {
        Estimate::of(&method.ratios(self.rounds(method)))
    }

    fn obstacle_so_far(&self) -> Option<Obstacle> {
        method::obstacle(self.rounds(Method::Alternating), self.options.margin)
    }

    fn alternate_for(&mut self, obstacle: Obstacle) {
        (self.method, self.obstacle) = (Method::Alternating, Some(obstacle));
    }

    /// Runs alone until it is known whether they can share a CPU. If they cannot, those rounds count.
    fn choose_method(&mut self) -> Result<(), Mishap> {
        while self.alone.len() < ROUNDS_TO_SHARE {
            self.run_alone()?;
        }
        if self.options.cpus.is_empty() {
            self.alternate_for(Obstacle::Unsupported);
            return Ok(());
        }
        while self.obstacle_so_far().is_some() && self.alone.len() < ROUNDS_TO_ALTERNATE {
            self.run_alone()?;
        }
        self.obstacle = self.obstacle_so_far();
        let suitable = if self.obstacle.is_some() { Method::Alternating } else { Method::SharedCpu };
        self.method = self.options.method.unwrap_or(suitable);
        log::debug!(
            "method: {} after {} rounds alone; against sharing a CPU: {}",
            label(&self.method),
            self.alone.len(),
            self.obstacle.as_ref().map_or("nothing".into(), label)
        );
        Ok(())
    }

    /// A runtime with helper threads can be steadier alone. That is tried once, if the shared rounds are far from a verdict.
    fn try_alone(&mut self, shared: Estimate) -> Result<(), Mishap> {
        let is_open = self.options.method.is_none() && self.method == Method::SharedCpu;
        if !is_open || self.shared.len() != LEAST_ROUNDS || shared.half_width() < 2.0 * self.options.margin {
            return Ok(());
        }
        while self.rounds(Method::Alternating).len() < LEAST_ROUNDS {
            self.run_alone()?;
        }
        if self.estimate(Method::Alternating).is_some_and(|alone| alone.half_width() < STEADIER * shared.half_width()) {
            self.alternate_for(Obstacle::SteadierAlone);
        }
        Ok(())
    }

    fn run_round(&mut self) -> Result<(), Mishap> {
        match self.method {
            Method::Alternating => self.run_alone(),
            Method::SharedCpu => match self.run_shared() {
                Err(Mishap::Failed(_)) if self.options.method.is_none() => {
                    self.alternate_for(Obstacle::FailsTogether);
                    Ok(())
                }
                ran => ran,
            },
        }
    }

    /// Runs rounds until there is a verdict, or the time is up.
    fn run_to_verdict(&mut self) -> Result<Option<Verdict>, Mishap> {
        loop {
            self.run_round()?;
            let (count, estimate) = (self.rounds(self.method).len(), self.estimate(self.method));
            self.track.show(count, estimate);
            if count < LEAST_ROUNDS || count % 2 == 1 {
                continue;
            }
            let verdict = estimate.and_then(|estimate| estimate.verdict(self.options.margin));
            if verdict.is_some() || self.confirm_fixed_time()? || self.track.seconds() >= self.options.most_seconds {
                return Ok(verdict);
            }
            estimate.map_or(Ok(()), |estimate| self.try_alone(estimate))?;
        }
    }

    /// A host that was slow during the runs alone looks the same, so more of those must show it too.
    fn confirm_fixed_time(&mut self) -> Result<bool, Mishap> {
        while method::runs_for_fixed_time(&self.alone, &self.shared) {
            if self.alone.len() >= ROUNDS_TO_ALTERNATE {
                return Ok(true);
            }
            self.run_alone()?;
        }
        Ok(false)
    }

    /// Whether the runs alone give another verdict for certain. They go on only while every one of them points that way.
    fn is_contradicted(&mut self, verdict: Verdict) -> Result<bool, Mishap> {
        let margin = self.options.margin;
        loop {
            let ratios = Method::Alternating.ratios(&self.alone);
            let first = ratios.first().map_or(verdict, |ratio| Verdict::of_ratio(*ratio, margin));
            if first == verdict || ratios.iter().any(|ratio| Verdict::of_ratio(*ratio, margin) != first) {
                return Ok(false);
            }
            if self.rounds(Method::Alternating).len() >= LEAST_ROUNDS {
                return Ok(
                    self.estimate(Method::Alternating).and_then(|alone| alone.certain_verdict(margin)) == Some(first)
                );
            }
            self.run_alone()?;
        }
    }

    fn run(&mut self) -> Result<Result<Verdict, Doubt>, Mishap> {
        self.choose_method()?;
        if method::are_too_short(&self.alone) {
            return Ok(Err(Doubt::TooShort));
        }
        let verdict = self.run_to_verdict()?;
        // A harness shows its fixed time only beside a rival.
        let has_had_no_rival =
            matches!(self.obstacle, Some(Obstacle::Parallel | Obstacle::Waits)) && self.options.method.is_none();
        if has_had_no_rival && matches!(verdict, None | Some(Verdict::Same)) && method::compute_enough(&self.alone) {
            match self.run_shared() {
                Ok(()) | Err(Mishap::Failed(_)) => {}
                Err(mishap) => return Err(mishap),
            }
        }
        if self.confirm_fixed_time()? {
            return Ok(Err(Doubt::FixedTime));
        }
        let Some(verdict) = verdict else { return Ok(Err(Doubt::OutOfTime)) };
        // Where shared-cpu was forced on such commands, the runs alone measure something else.
        let must_agree = self.method == Method::SharedCpu && self.obstacle.is_none();
        Ok(if must_agree && self.is_contradicted(verdict)? { Err(Doubt::Contradicted) } else { Ok(verdict) })
    }
}

/// Compares two commands. An interruption gives the rounds so far, and a command that fails alone is an error.
pub fn race(track: &mut impl Racetrack, commands: Both<String>, options: &Options) -> Result<VersusReport, Mishap> {
    let method = options.method.unwrap_or(Method::SharedCpu);
    let mut race = Race { track, options, method, obstacle: None, alone: Vec::new(), shared: Vec::new() };
    let outcome = match race.run() {
        Err(Mishap::Interrupted) => Err(Doubt::Interrupted),
        Err(Mishap::LeftRunning) => Err(Doubt::LeavesProcesses),
        outcome => outcome?,
    };
    let estimate = race.estimate(race.method);
    let rounds = race.rounds(race.method).to_vec();
    if race.method == Method::Alternating {
        race.alone.truncate(1);
    }
    Ok(VersusReport {
        schema: SCHEMA,
        version: VERSION,
        commands,
        verdict: outcome.unwrap_or(Verdict::Inconclusive),
        doubt: outcome.err(),
        method: race.method,
        obstacle: race.obstacle,
        ratio: estimate.map(|estimate| tidy(estimate.ratio)),
        ratio_low: estimate.map(|estimate| tidy(estimate.low)),
        ratio_high: estimate.map(|estimate| tidy(estimate.high)),
        margin: options.margin,
        seconds: tidy(race.track.seconds()),
        rounds,
        rounds_alone: race.alone,
    })
}
