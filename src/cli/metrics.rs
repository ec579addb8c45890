//! `--textfile`: where the timers of `check` and `status` leave their metrics.

use std::path::PathBuf;

use clap::Args;

use super::output::Destination;
use super::{Outcome, Settings, output};

#[derive(Args)]
pub(super) struct Textfile {
    /// Also write the metrics into --metrics-dir, for node_exporter's textfile collector
    #[arg(long)]
    textfile: bool,
    /// The collector's folder
    #[arg(long, env = "TRUEHZ_METRICS_DIR", value_name = "DIR", default_value = "/var/lib/prometheus/node-exporter")]
    metrics_dir: PathBuf,
}

impl Textfile {
    pub(super) fn check(&self, destination: &Destination, settings: &Settings) -> Outcome {
        if self.textfile {
            destination.check_outside(&self.metrics_dir)
        } else {
            settings.typed.among::<Self>().refuse("needs --textfile")
        }
    }

    pub(super) fn save(&self, name: &str, metrics: impl FnOnce() -> String) -> Outcome {
        if !self.textfile {
            return Ok(());
        }
        std::fs::create_dir_all(&self.metrics_dir).map_err(output::cannot_write(&self.metrics_dir))?;
        output::save(&self.metrics_dir.join(name), metrics().as_bytes())
    }
}
