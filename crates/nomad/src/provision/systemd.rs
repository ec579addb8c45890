//! Calls to the running systemd.

use std::path::Path;
use std::process::{Command, Stdio};

/// Whether a unit's drop-in folder is one that a running systemd reads.
pub(crate) fn is_live(unit_dir: &Path) -> bool {
    ["/etc/systemd/system", "/run/systemd/system"].iter().any(|folder| unit_dir.starts_with(folder))
        && Path::new("/run/systemd/system").is_dir()
}

fn systemctl(command: &str) -> Option<String> {
    let output = Command::new("systemctl").args(["--no-ask-password", command]).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The PATH of units that set none. Generators, such as snap's, add to it.
pub(crate) fn default_path() -> Option<String> {
    systemctl("show-environment")?.lines().find_map(|line| line.strip_prefix("PATH=/")).map(|rest| format!("/{rest}"))
}

/// Runs `systemctl daemon-reload`, and returns whether it succeeded.
pub fn reload() -> bool {
    systemctl("daemon-reload").is_some()
}
