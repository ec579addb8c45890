//! Writes a capture.

use std::io;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{FORMAT, MANIFEST, Manifest, scrub};
use crate::host::smbios::TABLE_PATH;
use crate::machine::{Machine, Measured};

/// Packs what the machine's root has recorded.
pub fn pack(Machine { root, host, cpus, label, .. }: &Machine, measured: &Measured) -> io::Result<Vec<u8>> {
    let Measured { measurement, events } = measured;
    let mut tree = root.recorded();
    scrub::scrub(&mut tree);
    tree.files.remove(TABLE_PATH);
    tree.files.extend(host.smbios.iter().map(|table| (TABLE_PATH.to_owned(), Ok(table.to_table()))));
    let manifest = Manifest {
        format: FORMAT,
        live: root.live.clone(),
        label: label.clone(),
        cpus: cpus.clone(),
        measurement: measurement.as_ref().ok().cloned().map(Into::into),
        later_measurements: Vec::new(),
        events: Some(events.clone()),
        not_measured: measurement.as_ref().err().cloned(),
        smbios_error: host.smbios.as_ref().err().cloned(),
        unreadable: tree
            .files
            .iter()
            .filter_map(|(path, content)| Some((path.clone(), content.as_ref().err()?.clone())))
            .collect(),
    };

    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    // Headers name no owner and no time.
    let mut append = |path: &str, kind: tar::EntryType, bytes: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(if kind.is_dir() { 0o755 } else { 0o644 });
        header.set_size(bytes.len() as u64);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        archive.append_data(&mut header, path, bytes)
    };
    append(MANIFEST, tar::EntryType::Regular, &serde_json::to_vec_pretty(&manifest)?)?;
    for folder in &tree.folders {
        append(folder, tar::EntryType::Directory, &[])?;
    }
    for (path, bytes) in tree.files.iter().filter_map(|(path, content)| Some((path, content.as_ref().ok()?))) {
        append(path, tar::EntryType::Regular, bytes)?;
    }
    archive.into_inner()?.finish()
}
