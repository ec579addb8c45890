//! `truehz gpu`.

use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use truehz_core::gpu::{GpuReport, Inventory, Query, nvml};
use truehz_core::host::Root;
use truehz_core::input;

use super::options::SettingsArgs;
use super::output::Plain;
use super::settings::OTHER_MACHINE;
use super::{Outcome, Settings, Stop, values};
use crate::render::advice;
use crate::render::gpu::table;

#[derive(Args)]
pub(super) struct Driver {
    /// How long to wait for NVIDIA's driver
    #[arg(long, env = "TRUEHZ_GPU_TIMEOUT", value_name = "TIME", default_value = "15s", value_parser = values::duration)]
    gpu_timeout: Duration,
    /// NVIDIA's management library [default: libnvidia-ml.so.1, wherever the system finds it]
    #[arg(long, env = "TRUEHZ_NVML_LIBRARY", value_name = "FILE")]
    nvml_library: Option<PathBuf>,
}

impl Driver {
    pub(super) fn query(&self) -> Query {
        Query { library: self.nvml_library.clone(), timeout: self.gpu_timeout }
    }
}

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    output: Plain,
    /// List another machine's cards, from a capture or a copy of its /sys
    #[arg(long, value_name = "DIR|CAPTURE", group = OTHER_MACHINE)]
    root: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    driver: Driver,
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let mut inventory = match &arguments.root {
        None => Inventory::take(&Root::local(), Some(&arguments.driver.query())),
        Some(path) => {
            settings
                .typed
                .among::<Driver>()
                .refuse("is for this machine's driver, and --root names another machine")?;
            let unusable = |cause: &str| Stop::Failed(format!("cannot use {} as a root: {cause}", path.display()));
            let root = input::open_root(path).map_err(|error| unusable(&error.to_string()))?.root;
            if ["sys", "proc"].iter().all(|folder| root.list(folder, |_| true).is_empty()) && root.live.os.is_none() {
                return Err(unusable("it has neither sys nor proc"));
            }
            Inventory::take(&root, None)
        }
    };
    advice::spell_out(&mut inventory.warnings);
    arguments.output.deliver(&GpuReport::from(inventory), table)
}

/// The child's side of a [`Query`].
pub(super) fn answer_query(library: Option<&OsStr>) -> Outcome {
    nvml::ask(library, |answer| {
        // The library may have printed something without ending its line. If nobody listens, nobody is waiting.
        writeln!(std::io::stdout(), "\n{}", serde_json::json!(answer)).ok();
    });
    Ok(())
}
