//! `--baseline`: one saved summary, or a folder that fills itself.

use std::path::{Path, PathBuf, is_separator};

use truehz_core::machine::Machine;
use truehz_core::sys::files::MIB;
use truehz_core::watch::WatchReport;
use truehz_core::watch::baselines;

use crate::cli::stop::{Outcome, Stop};
use crate::cli::{input, output};
use crate::render;

/// A summary of 8192 CPUs takes 3 MiB.
pub(in crate::cli) const SUMMARY_LIMIT: u64 = 16 * MIB;

#[derive(Default)]
pub(super) struct Baselines {
    saved: Option<WatchReport>,
    slot: Option<PathBuf>,
}

impl Baselines {
    pub(super) fn open(given: Option<&Path>, machine: &Machine, has_command: bool) -> Result<Self, Stop> {
        let Some(given) = given else { return Ok(Self::default()) };
        let read = |path: &Path| {
            input::read(path, SUMMARY_LIMIT, "a baseline", |bytes| WatchReport::parse_baseline(bytes, has_command))
        };
        if !given.is_dir() && !given.to_string_lossy().ends_with(is_separator) {
            if !given.exists() && given != Path::new("-") {
                return Err(Stop::Failed(format!(
                    "the baseline {} does not exist. For a new folder of baselines, end its name with a slash",
                    given.display()
                )));
            }
            return Ok(Self { saved: Some(read(given)?), slot: None });
        }
        std::fs::create_dir_all(given).map_err(output::cannot_write(given))?;
        let slot = given.join(baselines::file_name(machine));
        if slot.exists() {
            return Ok(Self { saved: Some(read(&slot)?), slot: Some(slot) });
        }
        output::check_writable(&slot)?;
        Ok(Self { saved: None, slot: Some(slot) })
    }

    /// This machine's file, if a folder was given.
    pub(super) fn slot(&self) -> Option<&Path> {
        self.slot.as_deref()
    }

    pub(super) fn compare(&self, own: &WatchReport, max_drop: Option<f64>) -> WatchReport {
        match &self.saved {
            Some(saved) => own.clone().compared_with(saved, max_drop),
            None => own.clone(),
        }
    }

    /// Whether this run is the folder's first on such a machine.
    pub(super) fn is_first(&self, own: &WatchReport) -> bool {
        self.slot.is_some() && self.saved.is_none() && own.check_usable().is_ok()
    }

    /// Saves the run in the folder, if it is the first or a steadier one.
    pub(super) fn keep(&self, own: &WatchReport, compared: &WatchReport) -> Outcome {
        let Some(slot) = &self.slot else { return Ok(()) };
        let reason = match (&self.saved, own.check_usable()) {
            (None, Ok(())) => "the first on such a machine",
            (Some(saved), Ok(())) if baselines::replaces(compared, saved) => "steadier than the one before",
            (None, Err(why)) => {
                output::tell(&format!("no baseline is saved, because {why}"));
                return Ok(());
            }
            (Some(_), _) => return Ok(()),
        };
        output::save(slot, render::json(own).as_bytes())?;
        output::tell(&format!("this run is {reason}, and is now the baseline in {}", slot.display()));
        Ok(())
    }
}
