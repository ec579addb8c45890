//! The run of one core alone, which shows whether a machine reaches its boost.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use truehz_probe::cpuset::CpuId;
use truehz_probe::measurement::{CpuClock, Measurement, OneCore, Run};
use truehz_probe::sys::{self, CpuTimes};
use truehz_probe::units::Mhz;
use truehz_probe::{OnProgress, ProbeError, Request, Span};

use super::{Machine, Measured};

const DURATION: Duration = Duration::from_millis(200);
/// A machine whose cores are together this near its highest clock has shown its boost.
const NEAR_TOP: f64 = 0.05;
/// The other CPUs are idle if together they use less than this many.
const IDLE_BELOW_CPUS: f64 = 0.5;

/// The run of one CPU, and what it showed unless it has doubts.
pub struct Alone {
    pub run: Run,
    pub reading: Option<OneCore>,
}

/// Where the system does not tell, they are not known to be idle.
fn were_others_idle(
    cpu: CpuId,
    before: &BTreeMap<CpuId, CpuTimes>,
    after: &BTreeMap<CpuId, CpuTimes>,
    seconds: f64,
) -> bool {
    let others = after.iter().filter(|(id, _)| **id != cpu);
    let busy: f64 = others.filter_map(|(id, times)| Some(times.busy - before.get(id)?.busy)).sum();
    after.contains_key(&cpu) && busy < IDLE_BELOW_CPUS * seconds
}

/// Whether a CPU stayed well below its maximum or the expected clock. A CPU with doubts would have them alone too.
fn may_go_higher(reading: &CpuClock, maximum: Option<Mhz>, expected: Option<Mhz>) -> bool {
    let distance = reading.sustained.zip(maximum.max(expected)).map(|(clock, top)| clock.distance_from(top));
    reading.is_confident() && distance.is_some_and(|distance| distance < -NEAR_TOP)
}

impl Machine {
    /// A favoured core shows its higher maximum only when it runs alone, so that comes before its measured clock.
    fn fastest_cpu<'a>(&self, together: &'a Measurement) -> Option<&'a CpuClock> {
        together.cpus.iter().max_by_key(|cpu| (self.host.maximum(cpu.id), cpu.sustained))
    }

    /// Runs the fastest CPU of a measurement alone.
    pub(crate) fn run_alone(
        &self,
        together: &Measurement,
        request: Request,
        on_progress: OnProgress,
    ) -> Result<Alone, ProbeError> {
        let cpu = self.fastest_cpu(together).ok_or(ProbeError::Unsupported)?.id;
        let (began, before) = (Instant::now(), sys::cpu_times());
        let run = self.run([cpu].into_iter().collect(), request, on_progress)?;
        let others_idle = were_others_idle(cpu, &before, &sys::cpu_times(), began.elapsed().as_secs_f64());
        let mut found = run.measurement.of(cpu).cloned();
        found.iter_mut().for_each(CpuClock::doubt_if_unsteady);
        let mhz = found.filter(CpuClock::is_confident).and_then(|found| found.sustained);
        Ok(Alone { reading: mhz.map(|mhz| OneCore { cpu, mhz, others_idle }), run })
    }

    /// Measures all CPUs together, and then one alone if that could reach a higher stated or expected clock.
    pub fn measure_with_one_core(
        &self,
        request: Request,
        expected: Option<Mhz>,
        on_progress: OnProgress,
    ) -> Result<Measured, ProbeError> {
        let mut measured = self.measure(request, on_progress)?;
        let Ok(together) = &mut measured.measurement else { return Ok(measured) };
        let is_useful =
            self.fastest_cpu(together).is_some_and(|cpu| may_go_higher(cpu, self.host.maximum(cpu.id), expected));
        if !is_useful || !self.is_local() || !sys::CAN_PIN {
            return Ok(measured);
        }
        let alone =
            Request { span: Span::exactly(DURATION), thread_timeout: request.thread_timeout, ..Request::default() };
        match self.run_alone(together, alone, on_progress) {
            Ok(alone) if alone.run.interrupted => return Err(ProbeError::Cancelled),
            Ok(alone) => together.one_core = alone.reading,
            Err(ProbeError::Cancelled) => return Err(ProbeError::Cancelled),
            Err(error) => log::debug!("one core could not be measured alone: {error}"),
        }
        Ok(measured)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_is_left_out_unless_a_higher_clock_is_named() {
        let is_run = |maximum, expected| {
            may_go_higher(&CpuClock::at(0, Mhz::new(3000.0)), Mhz::new(maximum), Mhz::new(expected))
        };
        assert_eq!(
            [is_run(0.0, 0.0), is_run(3100.0, 2000.0), is_run(3200.0, 0.0), is_run(0.0, 3200.0)],
            [false, false, true, true]
        );
    }

    #[test]
    fn the_others_are_idle_under_half_a_cpu_together() {
        let times = |busy: [f64; 3]| (0..).zip(busy.map(|busy| CpuTimes { busy, ..CpuTimes::default() })).collect();
        let is_idle = |busy| were_others_idle(0, &times([0.0; 3]), &times(busy), 1.0);
        assert_eq!([is_idle([1.0, 0.2, 0.2]), is_idle([1.0, 0.3, 0.3])], [true, false]);
        assert!(!were_others_idle(0, &BTreeMap::new(), &BTreeMap::new(), 1.0));
    }
}
