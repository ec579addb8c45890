//! `truehz capture`.

use clap::Args;
use truehz_core::gpu;
use truehz_core::stored::capture;

use super::output::OutputFile;
use super::{Outcome, Settings, output, rate};
use crate::cli::options::PerCpuFlag;

#[derive(Args)]
pub(super) struct Arguments {
    /// The .tar.gz to write; - is standard output. It holds no serial number, UUID, asset tag or host name
    file: OutputFile,
    #[command(flatten)]
    rate: rate::Common,
    #[command(flatten)]
    per_cpu: PerCpuFlag,
}

/// A machine with no CPU total is worth capturing, so that is no failure here.
pub(super) fn run(Arguments { file, rate, per_cpu }: &Arguments, settings: &Settings) -> Outcome {
    if file.path().is_none() {
        let why = "shapes the report, and there is none when the capture goes to standard output";
        settings.typed.among::<rate::Output>().refuse(why)?;
        settings.typed.among::<PerCpuFlag>().refuse(why)?;
    }
    file.check_writable()?;
    rate.check(settings)?;
    let machine = rate.measuring.machine(&rate.replay, true)?;
    let measured = rate.measure(&machine, true)?;
    // Read only so that the root records it, for `truehz gpu --root`.
    gpu::pci::scan(&machine.root);
    let archive = capture::pack(&machine, &measured)?;
    file.save(&archive)?;
    let Some(file) = file.path() else { return Ok(()) };
    output::tell(&format!("saved {0}. Replay it with `truehz compare --root {0}`", file.display()));
    rate.deliver(&rate.rate(&machine, &measured, settings), rate::Page::Total, per_cpu.is_set)
}
