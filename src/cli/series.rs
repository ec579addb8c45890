//! The flags that `bench` and `watch` share: the plot, the baseline and the gate.

use std::path::{Path, PathBuf};

use clap::Args;
use truehz_core::series::Gate;

use super::output::Destination;
use super::{Outcome, Stop, output, values};

/// Each command words the help of the last two, since their baselines differ.
#[derive(Args)]
pub(super) struct SeriesArgs {
    /// Also draw the run over time, as an SVG picture
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = values::percent)]
    pub max_drop: Option<f64>,
}

impl SeriesArgs {
    /// Checks the paths before the run. Only JSON may take the baseline's place.
    pub(super) fn check(&self, destination: &Destination, is_json: bool) -> Outcome {
        let baseline = self.baseline.as_deref().and_then(|path| path.canonicalize().ok());
        let is_baseline =
            |path: Option<&Path>| baseline.is_some() && path.and_then(|path| path.canonicalize().ok()) == baseline;
        if is_baseline(self.plot.as_deref()) || (is_baseline(destination.file()) && !is_json) {
            return Err(Stop::Usage(
                "that would overwrite the baseline with another format. Name another file, or give --format json"
                    .into(),
            ));
        }
        output::check_plot(self.plot.as_deref())
    }

    /// Saves the plot even if the result could not be delivered, since the run may have taken hours.
    pub(super) fn draw_after(&self, delivered: Outcome, picture: impl FnOnce() -> String) -> Outcome {
        delivered.and(output::save_plot(self.plot.as_deref(), picture))
    }

    /// Any run passes without `--max-drop`.
    pub(super) fn pass(&self, gate: impl FnOnce(f64) -> Gate) -> Outcome {
        match self.max_drop.map_or(Gate::Passed, gate) {
            Gate::Passed => Ok(()),
            Gate::Slower(why) => {
                output::tell(&why);
                Err(Stop::Difference)
            }
            Gate::Undecided(why) => Err(Stop::Failed(why.into())),
        }
    }
}
