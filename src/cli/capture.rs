//! `truehz capture`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{Outcome, output, rate};
use crate::host::capture;
use crate::{gpu, report};

#[derive(Args)]
pub(super) struct Arguments {
    /// The .tar.gz to write; - is standard output. It holds no serial number, UUID, asset tag or host name
    file: PathBuf,
    #[command(flatten)]
    rate: rate::Arguments,
}

/// A machine with no figure is worth capturing, so that is no failure here.
pub(super) fn run(Arguments { file, rate }: &Arguments) -> Outcome {
    let is_piped = file == Path::new("-");
    if !is_piped {
        output::check_writable(file)?;
    }
    let subject = rate.measuring.subject(&rate.elsewhere, true)?;
    let measured = rate.measuring.measure(&subject, None)?;
    // Read only so that the root records it, for `truehz gpu --root`.
    gpu::pci::scan(&subject.root);
    let archive = capture::pack(&subject.root, &subject.host, &subject.cpus, &measured)?;
    if is_piped {
        return output::write_all(std::io::stdout(), &archive);
    }
    output::save(file, &archive)?;
    output::tell(&format!("saved {0}. Replay it with `truehz compare --root {0}`", file.display()));
    rate.deliver(&rate.choices.rate(&subject.with(measured)).1, report::table::render)
}
