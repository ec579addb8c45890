//! The other files in Nomad's configuration folder.

use std::fs;
use std::path::Path;

use super::folder::NAME;
use crate::model::text;
use crate::model::warning::{Code, Warning};
use crate::nomad::hcl::Value;
use crate::sys::files::{self, MIB};

#[derive(Default)]
pub(crate) struct OtherConfigs {
    /// Each file that sets `cpu_total_compute`, in Nomad's order of loading.
    totals: Vec<(String, String)>,
    unread: Vec<(String, String)>,
    pub(super) disables_dmidecode: Option<String>,
}

fn is_loaded(name: &str) -> bool {
    (name.ends_with(".hcl") || name.ends_with(".json")) && !name.starts_with(".#") && name != NAME
}

impl OtherConfigs {
    pub(crate) fn read(folder: &Path) -> Self {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| is_loaded(name) && folder.join(name).is_file())
            .collect();
        names.sort();

        let mut found = Self::default();
        for name in names {
            let bytes = files::read_named(&folder.join(&name), MIB).map_err(|error| files::cause(&error));
            match bytes.and_then(|bytes| Value::parse(&text::decode(&bytes))) {
                Ok(config) => found.note(name, &config),
                Err(problem) => found.unread.push((name, problem)),
            }
        }
        found
    }

    fn note(&mut self, name: String, config: &Value) {
        let setting = |key| config.all("client").flat_map(|client| client.all(key)).filter_map(Value::text).last();
        if matches!(setting("cpu_disable_dmidecode"), Some("true" | "1")) {
            self.disables_dmidecode = Some(name.clone());
        }
        // Zero means unset.
        if let Some(total) = setting("cpu_total_compute").filter(|total| *total != "0") {
            self.totals.push((name, total.to_owned()));
        }
    }

    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let totals = self.totals.iter().map(|(name, total)| match name.as_str() > NAME {
            true => Code::Overridden.says(format!("{name} loads later and sets cpu_total_compute = {total}, so Nomad ignores truehz's figure. Remove that setting, or rename the file.")),
            false => Code::Overrides.says(format!("{name} sets cpu_total_compute = {total}, and truehz's figure overrides it. To keep yours, give it as --total-mhz.")),
        });
        let unread = self.unread.iter().map(|(name, problem)| {
            Code::UnreadConfig.says(format!("{name} could not be checked for a cpu_total_compute of its own ({problem}). Check it with `nomad config validate`."))
        });
        totals.chain(unread).collect()
    }
}
