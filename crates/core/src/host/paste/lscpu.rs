//! The lines of `lscpu`, in its flat layout and in the indented one.

use std::collections::BTreeMap;

use truehz_probe::cpuset::{CpuId, CpuSet, MAX_CPUS};
use truehz_probe::units::Mhz;

pub(super) const LANDMARKS: [&str; 6] =
    ["architecture:", "bios model name:", "bios vendor id:", "byte order:", "vendor id:", "cpu max mhz:"];

/// The keys that say something of the clocks, or that /proc/cpuinfo has too, each with its name there.
const KEYS: [(&str, Option<&str>); 14] = [
    ("Architecture", None),
    ("CPU(s)", None),
    ("On-line CPU(s) list", None),
    ("Off-line CPU(s) list", None),
    ("Thread(s) per core", None),
    ("Hypervisor vendor", None),
    ("CPU max MHz", None),
    ("Vendor ID", None),
    ("Model name", Some("model name")),
    ("CPU family", Some("cpu family")),
    ("Model", Some("model")),
    ("CPU MHz", Some("cpu MHz")),
    ("BogoMIPS", Some("bogomips")),
    ("Flags", Some("flags")),
];

/// Each key's values. A processor with several types of core repeats some keys.
#[derive(Default)]
pub(super) struct Lscpu<'a>(BTreeMap<&'a str, Vec<&'a str>>);

/// lscpu prints numbers in the user's locale.
fn with_decimal_point(value: &str) -> String {
    value.replace(',', ".")
}

impl<'a> Lscpu<'a> {
    /// Takes a line if it is lscpu's. Its colon touches the key, while /proc/cpuinfo pads the keys that both have.
    pub(super) fn take(&mut self, key: &'a str, value: &'a str) -> bool {
        let is_own = KEYS.iter().any(|(own, _)| *own == key);
        if is_own && !value.is_empty() {
            self.0.entry(key).or_default().push(value);
        }
        is_own
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.get(key)?.first().copied()
    }

    /// Whether it has more than keys which other programs print too.
    pub(super) fn is_present(&self) -> bool {
        ["CPU(s)", "On-line CPU(s) list", "Model name", "CPU MHz", "CPU max MHz"]
            .iter()
            .any(|key| self.0.contains_key(key))
    }

    /// Whether it gives two values for the whole machine, as for two machines or two types of core.
    pub(super) fn is_mixed(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|values| values.iter().any(|value| *value != values[0]))
    }

    pub(super) fn architecture(&self) -> Option<&'a str> {
        self.get("Architecture")
    }

    /// `CPU(s)` counts offline CPUs too, so the list comes first.
    pub(super) fn online(&self) -> Option<CpuSet> {
        match self.get("On-line CPU(s) list") {
            Some(list) => list.parse().ok(),
            None => {
                let count: CpuId = self.get("CPU(s)")?.parse().ok().filter(|count| *count <= MAX_CPUS)?;
                let offline: CpuSet =
                    self.get("Off-line CPU(s) list").map_or(Some(CpuSet::default()), |list| list.parse().ok())?;
                // In another language the lists have other names.
                let is_english =
                    ["Model name", "Thread(s) per core", "CPU MHz"].iter().any(|key| self.0.contains_key(key));
                (0..count).collect::<CpuSet>().outside(&offline).filter(|_| is_english)
            }
        }
    }

    pub(super) fn maximum(&self) -> Option<Mhz> {
        Mhz::new(with_decimal_point(self.get("CPU max MHz")?).parse().ok()?)
    }

    /// What it says of every CPU, by the keys of /proc/cpuinfo.
    pub(super) fn as_cpuinfo(&self) -> Vec<(&'static str, String)> {
        let mut lines = Vec::new();
        for (key, name) in KEYS {
            let Some((name, value)) = name.zip(self.get(key)) else { continue };
            if key == "Model name" && self.is_mixed(key) {
                lines.push((name, self.0[key].join(" + ")));
                continue;
            }
            let is_number = matches!(key, "CPU MHz" | "BogoMIPS");
            // Flags would make any processor an x86.
            if key != "Flags" || self.is_x86() {
                lines.push((name, if is_number { with_decimal_point(value) } else { value.into() }));
            }
        }
        if self.get("Hypervisor vendor").is_some() && self.is_x86() && self.get("Flags").is_none() {
            lines.push(("flags", "hypervisor".into()));
        }
        lines
    }

    fn is_x86(&self) -> bool {
        self.architecture().is_none_or(|name| name == "x86_64" || name.ends_with("86"))
    }
}
