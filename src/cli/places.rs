//! Where each system keeps the files that truehz reads and writes by default.

use std::path::PathBuf;

fn program_data(below: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ProgramData").unwrap_or_else(|| r"C:\ProgramData".into())).join(below)
}

pub(super) fn settings() -> PathBuf {
    if cfg!(windows) { program_data(r"truehz\settings.env") } else { "/etc/default/truehz".into() }
}

/// Whether Nomad's program is on the PATH, or its configuration folder exists.
pub(super) fn has_nomad() -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let program = format!("nomad{}", std::env::consts::EXE_SUFFIX);
    config_dir().is_dir() || std::env::split_paths(&path).any(|folder| folder.join(&program).is_file())
}

/// On Windows, where `nomad windows service install` puts it.
pub(super) fn config_dir() -> PathBuf {
    if cfg!(windows) { program_data(r"HashiCorp\nomad\config") } else { "/etc/nomad.d".into() }
}
