//! What systemd's generator asks of truehz, so that nothing else has to parse the settings file.

use std::path::PathBuf;

use clap::Args;

use super::options::{SettingsArgs, SheetArgs};
use super::sheet_place::SheetPlace;
use super::{Outcome, Settings, output};

#[derive(Args)]
pub(super) struct Arguments {
    /// The generator's folder for units
    folder: PathBuf,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    sheet: SheetArgs,
}

pub(super) fn run(Arguments { folder, sheet, .. }: &Arguments, settings: &Settings) -> Outcome {
    let is_sheet_in_nomad = matches!(sheet.sheet, Some(SheetPlace::Nomad(_)));
    if !is_sheet_in_nomad && sheet.cluster.settings(settings).is_loopback() {
        return Ok(());
    }
    let drop_ins = folder.join("truehz.service.d");
    std::fs::create_dir_all(&drop_ins).map_err(output::cannot_write(&drop_ins))?;
    output::save(&drop_ins.join("network.conf"), b"[Unit]\nWants=network-online.target\nAfter=network-online.target\n")
}
