//! Delivers a run that later ones may rest on: a baseline or a survey. A flawed run never takes a good one's place.

use std::path::Path;

use truehz_core::input::Input;
use truehz_core::stored::report::Saved;
use truehz_core::sys::atomic;
use truehz_core::watch::WatchReport;
use truehz_nomad::stored::survey::SavedSurvey;

use super::output::{Destination, tell};
use super::{Outcome, Stop};

/// Whether a file holds a run that can serve as a baseline or a survey.
pub(super) fn is_good(path: &Path) -> bool {
    if !atomic::is_replaced(path) {
        return false;
    }
    let is_whole = |saved: Saved| saved.assessment.is_confident() && saved.bench.is_none_or(|bench| !bench.interrupted);
    match Input::open(path) {
        Ok(Input::Machine(replay)) => replay.measurements[0].is_ok(),
        Ok(Input::Report(bytes)) => {
            Saved::parse(&bytes).is_ok_and(is_whole)
                || WatchReport::parse(&bytes).is_ok_and(|report| report.check_usable().is_ok())
                || SavedSurvey::parse(&bytes).is_ok()
        }
        Err(_) => false,
    }
}

/// `flaw` says why this run is no good, if it is not. `show` is called where the file does not get the result.
pub(super) fn deliver_or(destination: &Destination, result: &str, flaw: Option<&str>, show: impl FnOnce()) -> Outcome {
    let Some(file) = destination.file() else { return destination.deliver(result) };
    let saved = match flaw {
        Some(why) if is_good(file) => {
            Err(Stop::Failed(format!("{} keeps its earlier run, because {why}", file.display())))
        }
        _ => destination.deliver(result),
    };
    saved.inspect_err(|_| show())
}

/// The same, with standard output as the place for a result that is not saved.
pub(super) fn deliver(destination: &Destination, result: &str, flaw: Option<&str>) -> Outcome {
    deliver_or(destination, result, flaw, || drop(Destination::default().deliver(result)))
}

/// How a command ends whose run and whose delivery may both have failed. The run's own result decides.
pub(super) fn conclude(run: Outcome, delivery: Outcome) -> Outcome {
    if let (Err(_), Err(Stop::Failed(message))) = (&run, &delivery) {
        tell(message);
    }
    run.and(delivery)
}
