//! Captures: a `.tar.gz` of the files that truehz read, with a manifest for everything that did not come from a file.
mod measurement;
mod pack;
mod scrub;

use std::collections::BTreeMap;
use std::io;
use std::io::{BufRead, Read};

use anyhow::{Result, anyhow, bail, ensure};
use flate2::bufread::GzDecoder;
use measurement::StoredMeasurement;
pub use pack::pack;
use serde::{Deserialize, Serialize};
use serde_with::{As, DefaultOnError};
use truehz_probe::cpuset::CpuSet;

use crate::causes::Events;
use crate::host::smbios::SmbiosError;
use crate::host::{Live, ReadError, Root, Tree};
use crate::machine::{ONLY_CLAIMS, Replay};
use crate::sys::files;
use crate::sys::files::MIB;
use crate::{json, text};

const FORMAT: u64 = 1;
pub const MANIFEST: &str = "truehz-capture.json";
/// The limit on a capture's unpacked size. A machine of 8192 CPUs needs about 110 MiB, most of it tar's padding.
const SIZE_LIMIT: u64 = 192 * MIB;
const ENTRY_LIMIT: usize = 200_000;
#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u64,
    live: Live,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    /// The CPUs that were counted.
    cpus: CpuSet,
    measurement: Option<StoredMeasurement>,
    /// The results to replay, in order, when a command measures more than once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    later_measurements: Vec<StoredMeasurement>,
    /// The alarms during the measurement. Releases before 0.4 neither write nor read them.
    #[serde(default, deserialize_with = "As::<DefaultOnError>::deserialize")]
    events: Option<Events>,
    /// Why there is no measurement, if there is none.
    not_measured: Option<String>,
    /// Why there is no SMBIOS table, if there is none.
    smbios_error: Option<SmbiosError>,
    unreadable: BTreeMap<String, ReadError>,
}

/// The error for an archive that cannot be unpacked.
fn damaged(error: io::Error) -> anyhow::Error {
    anyhow!("the archive is truncated or damaged ({})", text::printable(&files::cause(&error)))
}

fn too_large() -> anyhow::Error {
    anyhow!("the archive is beyond the limits of {} MiB unpacked and {ENTRY_LIMIT} files", SIZE_LIMIT / MIB)
}

fn bad_manifest(cause: impl ToString) -> anyhow::Error {
    anyhow!("its {MANIFEST} is damaged: {}", text::printable(&cause.to_string()))
}

/// Decodes an unpacked capture, or a copied tree that has no manifest.
pub fn from_folder(root: Root) -> Result<Replay> {
    match root.bytes(MANIFEST) {
        Ok(manifest) => Ok(replay(root, manifest_from(&manifest)?)),
        Err(ReadError::Missing) => Ok(Replay::of_claims(root)),
        Err(error) => Err(bad_manifest(error)),
    }
}

const GZIP: [u8; 2] = [0x1f, 0x8b];

/// Whether these bytes start a gzip or tar file. Some browsers decompress a download, and may keep its name.
pub(crate) fn is_archive(start: &[u8]) -> bool {
    start.starts_with(&GZIP) || start.get(257..262) == Some(b"ustar")
}

pub fn from_archive(mut source: impl BufRead) -> Result<Replay> {
    let start = source.fill_buf().map_err(files::plain)?;
    ensure!(
        is_archive(start),
        "it is neither a folder nor a .tar.gz or .tar from `truehz capture`. A copy of /proc/cpuinfo or a saved \
         report goes to `truehz compare`"
    );
    let mut tree = if start.starts_with(&GZIP) { unpack(GzDecoder::new(source)) } else { unpack(source) }?;
    let Some(Ok(manifest)) = tree.files.remove(MANIFEST) else {
        bail!("the archive has no {MANIFEST}, so `truehz capture` did not make it. Unpack it, and give the folder");
    };
    let manifest = manifest_from(&manifest)?;
    tree.files.extend(manifest.unreadable.iter().map(|(path, error)| (path.clone(), Err(error.clone()))));
    Ok(replay(Root::memory(tree), manifest))
}

fn replay(mut root: Root, manifest: Manifest) -> Replay {
    root.live = manifest.live;
    let measurement = manifest
        .measurement
        .map(Into::into)
        .ok_or_else(|| text::printable(manifest.not_measured.as_deref().unwrap_or(ONLY_CLAIMS)));
    let measurements = [measurement]
        .into_iter()
        .chain(manifest.later_measurements.into_iter().map(|later| Ok(later.into())))
        .collect();
    Replay {
        root,
        label: manifest.label.as_deref().and_then(text::name),
        cpus: Some(manifest.cpus),
        measurements,
        events: manifest.events,
        smbios: manifest.smbios_error.map(Err),
    }
}

fn manifest_from(bytes: &[u8]) -> Result<Manifest> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    let content = text::decode(bytes);
    let Versioned { format } = json::parse(&content).map_err(bad_manifest)?;
    ensure!(format <= FORMAT, "it has capture format {format}, and this truehz reads up to {FORMAT}. Upgrade truehz");
    json::parse(&content).map_err(bad_manifest)
}

/// Links and devices are passed over: a capture has none.
fn read_entries(archive: &mut tar::Archive<impl Read>) -> Result<Tree> {
    let mut tree = Tree::default();
    for (count, entry) in archive.entries().map_err(damaged)?.enumerate() {
        let mut entry = entry.map_err(damaged)?;
        if count >= ENTRY_LIMIT || entry.size() > SIZE_LIMIT {
            return Err(too_large());
        }
        let path =
            String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").trim_end_matches('/').to_owned();
        if entry.header().entry_type().is_dir() {
            tree.folders.insert(path);
        } else if entry.header().entry_type().is_file() {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).map_err(damaged)?;
            tree.files.insert(path, Ok(bytes));
        }
    }
    Ok(tree)
}

fn unpack(source: impl Read) -> Result<Tree> {
    let mut archive = tar::Archive::new(source.take(SIZE_LIMIT));
    let tree = read_entries(&mut archive);
    let mut rest = archive.into_inner();
    // Reading on to the end makes gzip check its checksum.
    let checked = if tree.is_ok() { io::copy(&mut rest, &mut io::sink()) } else { Ok(0) };
    // An archive that was cut off at the size limit looks damaged, so the limit is tested first.
    if rest.limit() == 0 {
        return Err(too_large());
    }
    checked.map_err(damaged)?;
    tree
}
