//! A folder that keeps one baseline for each kind of machine and number of CPUs. Pure functions.

use super::WatchVerdict;
use super::verdict::THRESHOLD;
use crate::machine::Machine;
use crate::rating::Kind;
use crate::watch::WatchReport;

pub fn file_name(machine: &Machine) -> String {
    format!("{}-{}cpus.json", Kind::of(&machine.host).key, machine.cpus.len())
}

/// Whether a run takes the place of the saved one. `run` has been compared with it.
///
/// A run on a slower machine never does, since the next slow one would then pass.
pub fn replaces(run: &WatchReport, saved: &WatchReport) -> bool {
    let is_steadier = run.observed.unsteadiness() < saved.observed.unsteadiness();
    saved.observed.unsteadiness() >= THRESHOLD
        && is_steadier
        && run.observed.verdict != Some(WatchVerdict::SlowerMachine)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(clock: f64, lost: f64) -> WatchReport {
        let mut report = WatchReport::parse(include_bytes!("../../../../tests/fixtures/stored/watch-1.json")).unwrap();
        let conditions = &mut report.observed.whole.conditions;
        conditions.clock_mhz = truehz_probe::units::Mhz::new(clock);
        conditions.lost_share = Some(lost.into());
        conditions.shared_core_share = None;
        report
    }

    #[test]
    fn only_a_disturbed_baseline_is_replaced_and_only_by_a_steadier_run_that_is_no_slower() {
        let is_replaced = |saved: WatchReport, new: WatchReport| replaces(&new.compared_with(&saved, None), &saved);
        assert!(is_replaced(run(3000.0, 0.3), run(3000.0, 0.1)));
        assert!(!is_replaced(run(3000.0, 0.3), run(3000.0, 0.32)));
        assert!(!is_replaced(run(3000.0, 0.03), run(3000.0, 0.0)));
        assert!(!is_replaced(run(3000.0, 0.1), run(2000.0, 0.0)));
    }
}
