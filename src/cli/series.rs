//! The flags that `bench` and `watch` share: the plot, the baseline and the gate.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;
use truehz_core::series::{Gate, GatedChange};
use truehz_core::sys::atomic;
use truehz_core::words::above_or_below;

use super::output::{Destination, OutputFile};
use super::{Outcome, Stop, output, overlap, values};

/// A baseline has a type of its own, since it is the one input that a run's JSON may replace.
#[derive(Clone)]
struct BaselinePath(PathBuf);

impl From<OsString> for BaselinePath {
    fn from(path: OsString) -> Self {
        Self(path.into())
    }
}

/// Each command words the help of the last two, since their baselines differ.
#[derive(Args)]
pub(super) struct SeriesArgs {
    /// Also draw the run over time, as an SVG picture
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<OutputFile>,
    #[arg(long, value_name = "FILE")]
    baseline: Option<BaselinePath>,
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = values::percent)]
    pub max_drop: Option<f64>,
}

impl SeriesArgs {
    pub(super) fn baseline(&self) -> Option<&Path> {
        Some(&self.baseline.as_ref()?.0)
    }

    /// Checks the paths before the run. Only JSON may take the baseline's place.
    pub(super) fn check(&self, destination: &Destination, is_json: bool) -> Outcome {
        if let Some((file, baseline)) = destination.file().zip(self.baseline()) {
            if !is_json && atomic::is_same_file(file, baseline) {
                return Err(Stop::Usage(
                    "that would overwrite the baseline with another format. Name another file, or give --format json"
                        .into(),
                ));
            }
            if overlap::is_in_machine_tree(file, baseline) {
                return Err(overlap::refusal(file));
            }
        }
        output::check_plot(self.plot.as_ref())
    }

    /// Saves the plot even if the result could not be delivered, since the run may have taken hours.
    pub(super) fn draw_after(&self, delivered: Outcome, picture: impl FnOnce() -> String) -> Outcome {
        delivered.and(output::save_plot(self.plot.as_ref(), picture))
    }

    /// Any run passes without `--max-drop`.
    pub(super) fn gate(&self, gate: impl FnOnce(f64) -> Gate) -> Gate {
        self.max_drop.map_or(Gate::Passed, gate)
    }
}

/// Why a run with this result is no baseline.
pub(super) fn flaw_of(gate: &Gate) -> Option<&'static str> {
    (*gate != Gate::Passed).then_some("this one did not pass --max-drop")
}

pub(super) fn pass(gate: Gate) -> Outcome {
    match gate {
        Gate::Passed => Ok(()),
        Gate::Slower(GatedChange { what, fraction }) => Err(Stop::Exit(
            3,
            Some(format!("{what} is {} the baseline, which is beyond --max-drop", above_or_below(fraction))),
        )),
        Gate::Undecided(why) => Err(Stop::Failed(format!("{why}, so --max-drop cannot be judged"))),
    }
}
