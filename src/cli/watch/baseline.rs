//! `--baseline`: one saved summary, or a folder that fills itself.

use std::path::{Path, PathBuf, is_separator};

use truehz_core::machine::Machine;
use truehz_core::rating::Kind;
use truehz_core::sys::files::{self, MIB};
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

/// The newest run is `NAME.json`, and those before it are `NAME.json.1` and so on.
fn path_of(slot: &Path, age: usize) -> PathBuf {
    if age == 0 { slot.into() } else { slot.with_added_extension(age.to_string()) }
}

/// On any kind of machine.
fn last_run_in(folder: &Path) -> Option<WatchReport> {
    let paths = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    let newest_of_each = paths.filter(|path| path.to_string_lossy().ends_with("cpus.json") && path.is_file());
    let runs =
        newest_of_each.filter_map(|path| WatchReport::parse(&files::read_named(&path, SUMMARY_LIMIT).ok()?).ok());
    runs.max_by(|a, b| a.observed.date.cmp(&b.observed.date))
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
        output::check_writable(&slot)?;
        let mut runs = Vec::new();
        for path in (0..baselines::RUNS_KEPT).map(|age| path_of(&slot, age)).filter(|path| path.exists()) {
            match read(&path) {
                Ok(run) => runs.push(run),
                Err(Stop::Failed(why)) => output::tell(&format!("{why}. That file is passed over")),
                Err(stop) => return Err(stop),
            }
        }
        if let Some(last) = last_run_in(given).filter(|last| last.observed.kind != Kind::of(&machine.host).key) {
            output::tell(&format!(
                "the last run in {} was on another processor: {}. Times from the two cannot be compared",
                given.display(),
                last.observed.kind_name
            ));
        }
        Ok(Self { saved: baselines::usual(runs), slot: Some(slot) })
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

    /// Saves a whole run in the folder, also one that failed the gate, and lets the oldest go.
    pub(super) fn keep(&self, own: &WatchReport) -> Outcome {
        let Some(slot) = &self.slot else { return Ok(()) };
        if let Err(why) = own.check_usable() {
            output::tell(&format!("this run is not saved as a baseline, because {why}"));
            return Ok(());
        }
        for age in (1..baselines::RUNS_KEPT).rev() {
            let (newer, older) = (path_of(slot, age - 1), path_of(slot, age));
            if newer.exists() {
                std::fs::copy(newer, &older).map_err(output::cannot_write(&older))?;
            }
        }
        output::save(slot, render::json(own).as_bytes())?;
        if self.saved.is_none() {
            output::tell(&format!(
                "this run is the first on such a machine, and is now the baseline in {}",
                slot.display()
            ));
        }
        Ok(())
    }
}
