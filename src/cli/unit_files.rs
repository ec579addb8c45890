//! `truehz generate systemd`: the files that the packages install, for a binary in any place.

use std::path::Path;

use truehz_core::sys::files::{self, MIB};

use super::{Outcome, Stop, output};

const PACKAGED_PATH: &str = "/usr/bin/truehz";
/// The last line of each file. A file without it is someone else's.
const MARK: &str = "# Written by `truehz generate systemd`, which replaces it. Put changes to a unit in a drop-in.\n";
const GENERATOR: &str = "truehz-generator";

const FILES: [(&str, &str); 7] = [
    ("truehz.service", include_str!("../../packaging/truehz.service")),
    ("truehz-status.service", include_str!("../../packaging/truehz-status.service")),
    ("truehz-status.timer", include_str!("../../packaging/truehz-status.timer")),
    ("truehz-check.service", include_str!("../../packaging/truehz-check.service")),
    ("truehz-check.timer", include_str!("../../packaging/truehz-check.timer")),
    (GENERATOR, include_str!("../../packaging/truehz-generator")),
    ("truehz-alerts.yml", include_str!("../../packaging/alerts.yml")),
];

/// A path in quotes, if systemd and the shell both read it as it is.
fn quoted(program: &Path) -> Result<String, Stop> {
    let is_plain = |path: &&str| path.chars().all(|c| c.is_alphanumeric() || "/._-+@:,= ".contains(c));
    match program.to_str().filter(is_plain) {
        Some(path) => Ok(format!("\"{path}\"")),
        None => Err(Stop::Failed(format!("a unit cannot name {}. Move truehz to a plainer path", program.display()))),
    }
}

pub(super) fn write(folder: &Path) -> Outcome {
    let program = quoted(&std::env::current_exe()?)?;
    for path in FILES.map(|(name, _)| folder.join(name)).iter().filter(|path| path.symlink_metadata().is_ok()) {
        if !files::read_named(path, MIB).is_ok_and(|bytes| bytes.ends_with(MARK.as_bytes())) {
            return Err(Stop::Failed(format!(
                "{} was not written by this command, so nothing was changed. Move it away",
                path.display()
            )));
        }
    }
    std::fs::create_dir_all(folder).map_err(output::cannot_write(folder))?;
    for (name, content) in FILES {
        output::save(&folder.join(name), format!("{}\n{MARK}", content.replace(PACKAGED_PATH, &program)).as_bytes())?;
    }
    #[cfg(unix)]
    std::fs::set_permissions(folder.join(GENERATOR), std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    output::tell(&format!(
        "wrote the units to {}. They run {program} as root. With them in /etc/systemd/system, run `sudo systemctl \
         daemon-reload && sudo systemctl enable --now truehz-check.timer`",
        folder.display()
    ));
    Ok(())
}
