//! A folder that keeps the last few runs for each kind of machine and number of CPUs. Pure functions.

use crate::machine::Machine;
use crate::rating::Kind;
use crate::watch::WatchReport;

/// How many runs are kept. The baseline follows a lasting change after three.
pub const RUNS_KEPT: usize = 5;

/// The file of the newest run.
pub fn file_name(machine: &Machine) -> String {
    format!("{}-{}cpus.json", Kind::of(&machine.host).key, machine.cpus.len())
}

/// The run with the middle speed, or of two the slower. So one lucky run does not fail all later ones.
pub fn usual(mut runs: Vec<WatchReport>) -> Option<WatchReport> {
    let speed = |run: &WatchReport| run.observed.whole.conditions.speed.unwrap_or(0.0);
    runs.sort_by(|a, b| speed(a).total_cmp(&speed(b)));
    let middle = runs.len().checked_sub(1)? / 2;
    Some(runs.swap_remove(middle))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_baseline_is_the_middle_run_and_not_the_best() {
        let run = |speed: &f64| {
            let mut report =
                WatchReport::parse(include_bytes!("../../../../tests/fixtures/stored/watch-1.json")).unwrap();
            report.observed.whole.conditions.speed = Some(*speed);
            report
        };
        let speed = |speeds: &[f64]| usual(speeds.iter().map(run).collect())?.observed.whole.conditions.speed;
        assert_eq!([speed(&[]), speed(&[9.0, 3.0]), speed(&[3.0, 9.0, 1.0, 4.0, 2.0])], [None, Some(3.0), Some(3.0)]);
    }
}
