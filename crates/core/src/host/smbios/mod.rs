//! SMBIOS processor records, from the kernel's copy of the table or from a file that someone saved.

mod table;
mod text;

use serde::{Deserialize, Serialize};
use truehz_probe::units::Mhz;

pub(super) use text::LANDMARKS;

use super::root::{ReadError, Root};
use crate::sys::files::MIB;

pub(crate) const TABLE_PATH: &str = "sys/firmware/dmi/tables/DMI";
pub const FILE_LIMIT: u64 = 8 * MIB;

/// Why there is no SMBIOS data. This type is part of the capture format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum SmbiosError {
    #[error("this machine has no SMBIOS table")]
    Absent,
    #[error("needs root")]
    NeedsRoot,
    #[error("the SMBIOS table cannot be read: {0}")]
    Unreadable(ReadError),
    #[error("it is empty")]
    Empty,
    #[error("the SMBIOS table is truncated or damaged at byte {0}, before any processor record")]
    Truncated(usize),
    #[error("dmidecode was run without root, and printed only its refusal. Run it again with sudo")]
    RunWithoutRoot,
    #[error(
        "it is not dmidecode's output: it has no \"Current Speed\" or \"Max Speed\" line in MHz. Save `sudo dmidecode \
         -t 4`"
    )]
    NotDmidecode,
    #[error("it is neither dmidecode's text, nor its binary dump, nor an SMBIOS table")]
    NotSmbios,
    #[error("line {0} has a speed that is not a whole number of MHz, as dmidecode prints it")]
    OddSpeed(usize),
    #[error("line {0} names a speed, but not as dmidecode prints it. Save `sudo dmidecode -t 4` as it is")]
    Garbled(usize),
    #[error("{0}")]
    SeveralSources(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Enabled, idle or unknown: firmware uses all three for running processors.
    #[default]
    Populated,
    Disabled,
    Unpopulated,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Processor {
    pub manufacturer: Option<String>,
    pub version: Option<String>,
    pub max: Option<Mhz>,
    pub current: Option<Mhz>,
    pub status: Status,
    pub cores: Option<u16>,
    pub cores_enabled: Option<u16>,
    pub threads: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Smbios {
    pub vendor: Option<String>,
    pub product: Option<String>,
    pub processors: Vec<Processor>,
    /// The table was cut off after these records.
    pub is_truncated: bool,
}

/// Cleans up an SMBIOS string. `None` if it is blank or the firmware's filler, "Not Specified".
fn meaningful(value: &str) -> Option<String> {
    crate::text::name(value).filter(|name| name != "Not Specified")
}

impl Smbios {
    pub(super) fn read(root: &Root) -> Result<Self, SmbiosError> {
        match root.bytes(TABLE_PATH) {
            Ok(bytes) if bytes.is_empty() => Err(SmbiosError::Unreadable(ReadError::Other("the file is empty".into()))),
            Ok(bytes) => table::parse(&bytes),
            Err(ReadError::Missing) => Err(SmbiosError::Absent),
            Err(ReadError::Denied) => Err(SmbiosError::NeedsRoot),
            Err(error) => Err(SmbiosError::Unreadable(error)),
        }
    }

    /// Parses dmidecode's text, its `--dump-bin` file, or a raw table.
    pub fn parse(bytes: &[u8]) -> Result<Self, SmbiosError> {
        let content = crate::text::decode(bytes);
        // Every record of a table ends in two NULs. Text has them only as padding at its end.
        if content.trim_end_matches('\0').contains("\0\0") || table::starts_like_table(bytes) {
            table::parse_file(bytes)
        } else if content.trim().is_empty() {
            Err(SmbiosError::Empty)
        } else {
            text::parse(&content)
        }
    }

    /// Encodes a binary table with only the parsed fields, so it has no serial number, UUID or asset tag.
    pub fn to_table(&self) -> Vec<u8> {
        table::encode(self)
    }

    /// The records of running processors: the populated ones, or else the disabled ones, or else the rest.
    pub fn running(&self) -> impl Iterator<Item = &Processor> {
        let best = self.processors.iter().map(|processor| processor.status).min();
        self.processors.iter().filter(move |processor| Some(processor.status) == best)
    }
}

#[cfg(test)]
mod tests;
