//! Opens what a user names: a sheet, or a file or folder that stands for a machine. That is a capture, a copied tree, a
//! paste, or a saved report.

pub mod readings;
mod sheet_file;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};
pub use sheet_file::SheetFile;
use truehz_probe::{Flow, Request};

use crate::assess::assess;
use crate::host::Root;
use crate::host::paste::Paste;
use crate::judge::Thresholds;
use crate::machine::{GivenSmbios, Machine, Replay};
use crate::rating::Policy;
use crate::stored::capture;
use crate::stored::report::Saved;
use crate::sys::files::{self, MIB};
use crate::text;

/// A report of 8192 CPUs takes about 80 MiB.
const SIZE_LIMIT: u64 = 128 * MIB;

/// The entries by which a folder is a copied machine.
pub const TREE_PARTS: [&str; 3] = ["proc", "sys", capture::MANIFEST];

#[allow(clippy::large_enum_variant, reason = "each is used as soon as it is opened")]
pub enum Input {
    /// It has evidence, which can be rated in any way.
    Machine(Replay),
    /// A file of JSON, which should be a report.
    Report(Vec<u8>),
}

/// Opens a folder or a capture. Nothing is unpacked to disk.
pub fn open_root(path: &Path) -> Result<Replay> {
    if path.is_dir() {
        return capture::from_folder(Root::folder(path).map_err(files::plain)?);
    }
    capture::from_archive(BufReader::new(File::open(path).map_err(files::plain)?))
}

/// The machine in a folder or a capture. With `records`, its root keeps what is read.
pub fn machine_at(path: &Path, smbios: GivenSmbios, records: bool) -> Result<Machine> {
    let machine = open_root(path).and_then(|replay| Machine::of_replay(replay, smbios, records));
    machine.with_context(|| format!("cannot use {} as a root", path.display()))
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return open_root(path).map(Self::Machine);
        }
        let bytes = files::read_named(path, SIZE_LIMIT).map_err(files::plain)?;
        if capture::is_archive(&bytes) {
            capture::from_archive(&bytes[..]).map(Self::Machine)
        } else {
            Self::of_text(bytes)
        }
    }

    /// A paste may start with JSON too, as from `lscpu --json`.
    fn of_text(bytes: Vec<u8>) -> Result<Self> {
        let content = text::decode(&bytes);
        let is_object = content.trim_start().starts_with('{');
        if is_object && content.contains("\"schema\"") {
            return Ok(Self::Report(bytes));
        }
        match Paste::split(&content) {
            Ok(Paste { root, smbios }) => Ok(Self::Machine(Replay { smbios, ..Replay::of_claims(root) })),
            Err(_) if is_object && !content.contains("\"lscpu\"") => Ok(Self::Report(bytes)),
            Err(error) => Err(error),
        }
    }
}

/// Reads a saved report, or assesses a capture or a copied tree by the default policy.
pub fn load(path: &Path) -> Result<Saved> {
    match Input::open(path)? {
        Input::Report(bytes) => Saved::parse(&bytes),
        Input::Machine(replay) => {
            let machine = Machine::of_replay(replay, None, false)?;
            let measured = machine.measure(Request::default(), &mut |_| Flow::Continue)?;
            let assessment = assess(machine.with(&measured), &Policy::default(), &Thresholds::DEFAULT, None).assessment;
            Ok(Saved { assessment, bench: None })
        }
    }
}
