//! `apply --per-core`: a stand-in for dmidecode, and the systemd drop-in that puts it on Nomad's PATH.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{ApplyError, OtherConfigs, failed_to, folder};
use crate::host::Host;
use crate::nomad::{Version, detect};
use crate::sys::atomic::{self, Access};
use crate::sys::files::{self, MIB};

const SCRIPT: &str = include_str!("dmidecode.sh");
const MARK: &str = "# Written by truehz";
const SYSTEMD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct Part {
    path: PathBuf,
    content: String,
    access: Access,
}

pub(crate) struct Shim {
    /// The script, then the unit's drop-in.
    parts: [Part; 2],
    config_dir: PathBuf,
}

fn content_of(path: &Path) -> Option<String> {
    files::read_named(path, MIB).ok().map(|bytes| crate::model::text::decode(&bytes).into_owned())
}

impl Shim {
    /// `unit_dir` is the Nomad unit's drop-in folder. Nomad does not look into the subfolder made in `config_dir`.
    pub(crate) fn new(config_dir: &Path, unit_dir: &Path) -> Self {
        let bin = config_dir.join("truehz-bin");
        let escaped = bin.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%");
        let unit = format!(
            "{MARK}: `truehz apply --remove` removes it.\n[Service]\nEnvironment=\"PATH={escaped}:{SYSTEMD_PATH}\"\n"
        );
        let parts = [
            Part { path: bin.join("dmidecode"), content: SCRIPT.into(), access: Access::Executable },
            Part { path: unit_dir.join("truehz.conf"), content: unit, access: Access::Readable },
        ];
        Self { parts, config_dir: config_dir.to_owned() }
    }

    /// A file that sets the unit's PATH too. Either it would undo the stand-in's PATH, or that would undo it.
    fn rival_path(&self) -> Option<PathBuf> {
        let [script, unit] = &self.parts;
        let unit_dir = atomic::folder_of(&unit.path);
        let drop_ins = fs::read_dir(unit_dir).into_iter().flatten().flatten().map(|entry| entry.path());
        let drop_ins =
            drop_ins.filter(|path| *path != unit.path && path.extension().is_some_and(|extension| extension == "conf"));
        let bin = atomic::folder_of(&script.path).to_string_lossy();
        let sets_path = |line: &str| {
            !line.trim_start().starts_with(['#', ';'])
                && line.split(['=', ' ', '"', '\'']).any(|word| word == "PATH")
                && !line.contains(&*bin)
        };
        let mut candidates = drop_ins.chain([unit_dir.with_extension(""), self.config_dir.join("nomad.env")]);
        candidates.find(|path| path.is_file() && content_of(path).is_some_and(|content| content.lines().any(sets_path)))
    }

    /// Fails where Nomad would not take its per-core speed from the stand-in.
    pub(crate) fn check(&self, host: &Host, version: Version, neighbours: &OtherConfigs) -> Result<(), ApplyError> {
        let bin = atomic::folder_of(&self.parts[0].path);
        let obstacle = if version < Version::TOPOLOGY {
            format!("Nomad {version} already charges reserved cores from the total")
        } else if host.cpufreq.values().any(|freq| freq.base.is_ok() || freq.max.is_ok()) {
            "Nomad takes this machine's per-core speed from cpufreq, not from dmidecode".into()
        } else if !detect::asks_dmidecode(host, version) {
            "Nomad discards dmidecode's answer on a machine whose kernel lists no NUMA nodes".into()
        } else if let Some(name) = &neighbours.disables_dmidecode {
            format!("{name} sets cpu_disable_dmidecode")
        } else if bin.to_str().is_none_or(|bin| bin.contains(|c: char| c == ':' || c.is_control())) {
            format!("{} cannot stand in a PATH", bin.display())
        } else if let Some(rival) = self.rival_path() {
            format!("{} sets the unit's PATH too. Put {} first in that PATH", rival.display(), bin.display())
        } else {
            return self.parts.iter().try_for_each(Part::check_ownership);
        };
        Err(ApplyError::NoEffect(obstacle))
    }

    /// A unit drop-in is this stand-in's only if it names this configuration folder.
    fn installed_parts(&self) -> impl Iterator<Item = &Part> {
        let [script, unit] = &self.parts;
        let has_script = content_of(&script.path).is_some_and(|content| content.contains(MARK));
        let setting = unit.content.lines().last().and_then(|line| line.split(':').next()).unwrap_or(MARK);
        let has_unit =
            content_of(&unit.path).is_some_and(|content| content.contains(MARK) && content.contains(setting));
        [(unit, has_unit), (script, has_script)].into_iter().filter(|(_, is_there)| *is_there).map(|(part, _)| part)
    }

    pub(crate) fn needs_change(&self, wanted: bool) -> bool {
        if wanted { !self.parts.iter().all(Part::is_current) } else { self.installed_parts().next().is_some() }
    }

    pub(crate) fn install(&self) -> Result<(), ApplyError> {
        for part in self.parts.iter().filter(|part| !part.is_current()) {
            part.check_ownership()?;
            part.write().map_err(failed_to("write", &part.path))?;
        }
        Ok(())
    }

    pub(crate) fn uninstall(&self) -> Result<(), ApplyError> {
        for part in self.installed_parts() {
            atomic::remove(&part.path).map_err(failed_to("remove", &part.path))?;
            folder::sweep(atomic::folder_of(&part.path));
            // This fails, as it should, if the folder holds anyone else's files.
            fs::remove_dir(atomic::folder_of(&part.path)).ok();
        }
        Ok(())
    }
}

impl Part {
    fn is_current(&self) -> bool {
        content_of(&self.path).is_some_and(|content| content == self.content)
    }

    fn check_ownership(&self) -> Result<(), ApplyError> {
        match content_of(&self.path) {
            Some(content) if !content.contains(MARK) => {
                Err(ApplyError::Foreign { path: self.path.clone(), why: "it lacks truehz's mark".into() })
            }
            _ => Ok(()),
        }
    }

    fn write(&self) -> io::Result<()> {
        let folder = atomic::folder_of(&self.path);
        if !folder.is_dir() {
            fs::create_dir_all(folder)?;
            atomic::set_access(&File::open(folder)?, Access::Executable)?;
        }
        atomic::replace(&self.path, self.content.as_bytes(), self.access)
    }
}
