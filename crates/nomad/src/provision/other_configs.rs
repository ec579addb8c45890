//! Nomad's other configuration files.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use truehz_core::host::Host;
use truehz_core::sys::files::MIB;
use truehz_core::sys::{files, lock};
use truehz_core::text;
use truehz_core::warning::{Code, Warning};
use truehz_probe::units::Mhz;

use super::folder::NAME;
use super::unit_path::names_in;
use crate::hcl::Value;
use crate::{Version, detect};

/// A file that sets `cpu_total_compute`.
pub(super) struct Rival {
    pub name: String,
    pub total: String,
    loads_later: bool,
}

#[derive(Default)]
pub(super) struct OtherConfigs {
    /// In Nomad's order of loading.
    rivals: Vec<Rival>,
    unread: Vec<(String, String)>,
    pub disables_dmidecode: Option<String>,
    /// The names of all the files.
    pub names: Vec<String>,
    data_dir: Option<PathBuf>,
    state_dir: Option<PathBuf>,
}

fn is_loaded(name: &str) -> bool {
    (name.ends_with(".hcl") || name.ends_with(".json")) && !name.starts_with(".#") && name != NAME
}

/// The file in which an agent with these settings keeps its id. To Nomad an empty path is none.
pub(super) fn id_file(data_dir: Option<&Path>, state_dir: Option<&Path>) -> Option<PathBuf> {
    let is_set = |folder: &&Path| !folder.as_os_str().is_empty();
    match state_dir.filter(is_set) {
        Some(folder) => Some(folder.join("client-id")),
        None => Some(data_dir.filter(is_set)?.join("client/client-id")),
    }
}

impl Rival {
    /// `stored` is the total in a drop-in that Nomad will load. Without one, this file may hold the node's only total.
    fn warning(&self, stored: Option<Mhz>) -> Option<Warning> {
        let Self { name, total, loads_later } = self;
        if !loads_later {
            return stored.map(|_| {
                Code::Overrides.warning(format!(
                    "{name} sets cpu_total_compute = {total}, and truehz's total overrides it. Remove that setting, \
                     or to keep it give it as --total-mhz."
                ))
            });
        }
        let is_no_lower = |stored: Mhz| total.parse().is_ok_and(|total: u64| stored.whole() >= total);
        let advice = match stored {
            Some(stored) if is_no_lower(stored) => "Remove that setting, or rename the file.".into(),
            Some(_) => format!(
                "That total is lower, and the jobs may not fit it. Run `truehz apply --remove`, rename the file to \
                 sort before {NAME}, and apply again."
            ),
            None => format!("Rename the file to sort before {NAME}."),
        };
        Some(Code::Overridden.warning(format!(
            "{name} loads later and sets cpu_total_compute = {total}, so Nomad ignores truehz's total. {advice}"
        )))
    }
}

impl OtherConfigs {
    pub(super) fn read(folder: &Path) -> Self {
        let mut names: Vec<String> = names_in(folder).filter(|name| is_loaded(name)).collect();
        names.sort();
        let mut found = Self::default();
        for name in &names {
            found.add(&folder.join(name), name.as_str() > NAME, name.clone());
        }
        Self { names, ..found }
    }

    /// Reads the files that an agent has loaded after truehz's. It reports relative paths as given, so those are left out.
    pub(super) fn loaded_later(paths: &[PathBuf]) -> Self {
        let mut found = Self::default();
        for path in paths.iter().filter(|path| path.is_absolute()) {
            found.add(path, true, path.display().to_string());
        }
        found
    }

    fn add(&mut self, path: &Path, loads_later: bool, name: String) {
        if !path.is_file() {
            return;
        }
        let parsed = match files::read_named(path, MIB) {
            Ok(bytes) => Value::parse_config(&text::decode(&bytes)).map_err(|error| error.to_string()),
            Err(error) => Err(files::cause(&error)),
        };
        match parsed {
            Ok(config) => self.note(name, loads_later, &config),
            Err(problem) => self.unread.push((name, problem)),
        }
    }

    fn note(&mut self, name: String, loads_later: bool, config: &Value) {
        let setting = |key| config.all("client").flat_map(|client| client.all(key)).filter_map(Value::text).last();
        if matches!(setting("cpu_disable_dmidecode"), Some("true" | "1")) {
            self.disables_dmidecode = Some(name.clone());
        }
        // To Nomad an empty path is none.
        if let Some(folder) = config.all("data_dir").filter_map(Value::text).filter(|folder| !folder.is_empty()).last()
        {
            self.data_dir = Some(folder.into());
        }
        if let Some(folder) = setting("state_dir").filter(|folder| !folder.is_empty()) {
            self.state_dir = Some(folder.into());
        }
        // Zero means unset.
        if let Some(total) = setting("cpu_total_compute").filter(|total| *total != "0") {
            self.rivals.push(Rival { name, total: total.into(), loads_later });
        }
    }

    /// The file whose total Nomad takes instead of truehz's.
    pub(super) fn winner(&self) -> Option<&Rival> {
        self.rivals.last().filter(|rival| rival.loads_later)
    }

    /// The total that the last of these files sets.
    pub(super) fn total_set(&self) -> Option<u64> {
        self.rivals.last()?.total.parse().ok()
    }

    /// The total that Nomad takes when it starts with these files and a drop-in of `stored` MHz, or none.
    pub(super) fn total_with(&self, stored: Option<Mhz>, detected: Option<u64>) -> Option<u64> {
        match stored {
            Some(stored) if self.winner().is_none() => Some(stored.whole()),
            _ if self.rivals.is_empty() => detected,
            _ => self.total_set(),
        }
    }

    /// The total that Nomad detects by itself with these files.
    pub(super) fn detected(&self, host: &Host, version: Version) -> Option<u64> {
        detect::total(host, version, self.disables_dmidecode.is_none())
    }

    /// The file in which this node's agent keeps its id.
    pub(super) fn id_file(&self) -> Option<PathBuf> {
        id_file(self.data_dir.as_deref(), self.state_dir.as_deref())
    }

    /// When the agent that runs now with these files started. It holds a lock on its database.
    pub(super) fn agent_started_at(&self) -> Option<SystemTime> {
        lock::holder_started_at(&self.id_file()?.with_file_name("state.db"))
    }

    pub(super) fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// `stored` is the total in the drop-in as the run leaves it.
    pub(super) fn warnings(&self, stored: Option<Mhz>) -> Vec<Warning> {
        let mut warnings: Vec<Warning> = self.rivals.iter().filter_map(|rival| rival.warning(stored)).collect();
        for (name, problem) in &self.unread {
            warnings.push(Code::UnreadConfig.warning(format!(
                "{name} could not be checked for a cpu_total_compute of its own ({problem}). Check it with `nomad \
                 config validate`."
            )));
        }
        warnings
    }
}
