//! `apply --per-core`: a shim for dmidecode, and the systemd drop-in that puts it on Nomad's PATH.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use truehz_core::host::Host;
use truehz_core::sys::atomic;
use truehz_core::sys::atomic::Access;

use super::other_configs::OtherConfigs;
use super::plan::Step;
use super::unit_path::{UnitPath, content_of};
use super::{folder, foreign, unit_path};
use crate::stored::old_shim::OldShim;
use crate::{Version, detect};

const SCRIPT: &str = include_str!("dmidecode.sh");
const MARK: &str = "# Written by truehz";
const BIN: &str = "truehz-bin";

/// Why Nomad would not ask dmidecode on this machine, so that it needs no shim.
pub(super) fn why_needless(host: &Host, version: Version, others: &OtherConfigs) -> Option<String> {
    if !host.is_linux {
        Some("Nomad asks dmidecode only on Linux".into())
    } else if version < Version::TOPOLOGY {
        Some(format!("Nomad {version} already charges reserved cores from the total"))
    } else if host.cpufreq.values().any(|freq| freq.base.is_ok() || freq.max.is_ok()) {
        Some("Nomad takes this machine's per-core speed from cpufreq, not from dmidecode".into())
    } else if !detect::asks_dmidecode(host, version) {
        Some("Nomad discards dmidecode's answer on a machine whose kernel lists no NUMA nodes".into())
    } else {
        others.disables_dmidecode.as_ref().map(|file| format!("{file} sets cpu_disable_dmidecode"))
    }
}

/// What it takes to bring the shim's files into line.
#[derive(Default)]
pub(super) struct ShimChange {
    /// Before and after the drop-in's own step.
    pub before: Vec<Step>,
    pub after: Vec<Step>,
    pub changes_unit: bool,
    /// Whether a restarted Nomad would notice. Moving or refreshing a working shim changes nothing for it.
    pub takes_effect: bool,
}

struct Part {
    path: PathBuf,
    found: Option<String>,
}

impl Part {
    fn read(path: PathBuf) -> Self {
        Self { found: content_of(&path), path }
    }

    fn is_ours(&self) -> bool {
        self.found.as_ref().is_some_and(|content| content.contains(MARK))
    }

    fn writing(&self, content: String, access: Access) -> Option<Step> {
        let lost_mode = matches!(access, Access::Executable) && !atomic::is_executable(&self.path);
        (self.found.as_ref() != Some(&content) || lost_mode).then(|| Step::Write {
            path: self.path.clone(),
            content: content.into(),
            access,
        })
    }

    fn removal(&self) -> Step {
        Step::Remove { path: self.path.clone(), tidies: true }
    }
}

/// The shim's files as they are.
pub(super) struct Shim {
    /// The folder for the script: beside the unit's drop-in, where only root can write.
    bin: PathBuf,
    script: Part,
    /// A script at the place of an [`OldShim`], which is to be moved.
    old_script: Option<Part>,
    unit: Part,
    unit_path: UnitPath,
    config_dir: PathBuf,
    old_bin: PathBuf,
}

fn escaped_for_unit(folder: &Path) -> String {
    folder.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%")
}

/// Whether two paths name one folder, also through links.
fn is_same_folder(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|real| other.canonicalize().is_ok_and(|other| other == real))
}

fn lists(path: &str, folder: &Path) -> bool {
    path.split(':').any(|listed| is_same_folder(Path::new(listed), folder))
}

/// The configuration folder whose drop-in a script reads.
fn folder_read_by(script: &str) -> Option<PathBuf> {
    let quoted = script.lines().find_map(|line| line.strip_prefix("drop_in='")?.strip_suffix('\''))?;
    Path::new(&quoted.replace(r"'\''", "'")).parent().map(Path::to_owned)
}

/// The folder that truehz's drop-in for the unit puts first in the PATH.
fn first_in_path(unit: &str) -> Option<PathBuf> {
    let (escaped, _) = unit.split_once("PATH=")?.1.split_once(':')?;
    Some(escaped.replace("%%", "%").replace("\\\"", "\"").replace("\\\\", "\\").into())
}

impl Shim {
    /// Both folders are absolute. `unit_dir` is the Nomad unit's drop-in folder, into whose subfolders systemd does not look.
    pub(super) fn read(config_dir: &Path, unit_dir: &Path) -> Self {
        let new_bin = unit_dir.join(BIN);
        let unit_path = UnitPath::read(config_dir, unit_dir);
        let is_on_own_path = |folder: &Path| unit_path.later.as_ref().is_some_and(|(_, path)| lists(path, folder));
        let OldShim { bin: old_bin, is_pinned } = OldShim::find(config_dir, &new_bin, is_on_own_path);
        let bin = if is_pinned { old_bin.clone() } else { new_bin };
        Self {
            script: Part::read(bin.join("dmidecode")),
            old_script: Some(Part::read(old_bin.join("dmidecode"))).filter(|old| bin != old_bin && old.is_ours()),
            unit: Part::read(unit_dir.join(unit_path::DROP_IN)),
            unit_path,
            config_dir: config_dir.into(),
            bin,
            old_bin,
        }
    }

    /// Fails where Nomad would not find the shim, or a file in its way is someone else's.
    pub(super) fn check(&self) -> Result<()> {
        if self.bin.to_str().is_none_or(|bin| bin.contains(|c: char| c == ':' || c.is_control())) {
            bail!("--per-core would have no effect: {} cannot stand in a PATH", self.bin.display());
        }
        if let Some((file, _)) = self.unit_path.later.as_ref().filter(|(_, path)| !lists(path, &self.bin)) {
            bail!(
                "--per-core would have no effect: {} sets the unit's PATH too. Put {} first in that PATH",
                file.display(),
                self.bin.display()
            );
        }
        match [&self.script, &self.unit].into_iter().find(|part| part.found.is_some() && !part.is_ours()) {
            Some(part) => Err(foreign(&part.path, "it lacks truehz's mark")),
            None => Ok(()),
        }
    }

    /// A script that reads another configuration folder's drop-in is another installation's.
    fn has_script(&self) -> bool {
        self.script.is_ours()
            && (self.bin == self.old_bin
                || self
                    .script
                    .found
                    .as_deref()
                    .and_then(folder_read_by)
                    .is_some_and(|folder| is_same_folder(&folder, &self.config_dir)))
    }

    fn has_unit(&self) -> bool {
        let first = self.unit.found.as_deref().and_then(first_in_path);
        let leads_to = |bin: &Path| first.as_ref().is_some_and(|first| is_same_folder(first, bin));
        self.unit.is_ours()
            && (leads_to(&self.old_bin) || leads_to(&self.bin) && (self.has_script() || self.script.found.is_none()))
    }

    fn installation(&self) -> ShimChange {
        let inherited = self.unit_path.inherited.split(':').filter(|folder| !folder.ends_with(BIN));
        let path = inherited.fold(escaped_for_unit(&self.bin), |path, folder| format!("{path}:{folder}"));
        let content = format!("{MARK}: `truehz apply --remove` removes it.\n[Service]\nEnvironment=\"PATH={path}\"\n");
        let unit = self.unit.writing(content, Access::Readable);
        let drop_in = self.config_dir.join(folder::NAME).to_string_lossy().replace('\'', r"'\''");
        let script = self.script.writing(SCRIPT.replace("@DROP_IN@", &drop_in), Access::Executable);
        let has_working_script = self.has_script() && atomic::is_executable(&self.script.path);
        ShimChange {
            changes_unit: unit.is_some(),
            takes_effect: !(self.has_unit() && (has_working_script || self.old_script.is_some())),
            before: script.into_iter().chain(unit).collect(),
            after: self.old_script.iter().map(Part::removal).collect(),
        }
    }

    fn removal(&self) -> ShimChange {
        let script = self.has_script().then_some(&self.script);
        let unit = self.has_unit().then_some(&self.unit);
        let after: Vec<Step> = script.into_iter().chain(&self.old_script).chain(unit).map(Part::removal).collect();
        ShimChange { changes_unit: unit.is_some(), takes_effect: !after.is_empty(), before: Vec::new(), after }
    }

    pub(super) fn change(&self, is_wanted: bool) -> ShimChange {
        if is_wanted { self.installation() } else { self.removal() }
    }
}
