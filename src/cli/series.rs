//! The flags that `bench` and `watch` share: the plot, the baseline and the gate.

use std::path::PathBuf;

use clap::Args;
use truehz_core::series::Gate;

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
