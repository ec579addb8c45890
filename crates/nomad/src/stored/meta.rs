//! The `truehz.*` keys of a node's meta. Drop-ins store them, so a key never changes its meaning.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::gpu::Inventory;
use truehz_core::text::printable;
use truehz_probe::units::Mhz;

const PREFIX: &str = "truehz.";
const GPU_PREFIX: &str = "gpu.";

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Key {
    Format,
    Basis,
    Confidence,
    MhzPerCpu,
    NominalMhz,
    Fingerprint,
    Policy,
    Scale,
    PerCore,
    Kind,
    FormerKind,
    Sheet,
    Vote,
    WorkVersion,
    Hardware,
    DetectedMhz,
    OverridesMhz,
}

impl Key {
    fn name(self) -> &'static str {
        self.into()
    }

    /// As Nomad shows it.
    pub fn in_full(self) -> String {
        format!("{PREFIX}{}", self.name())
    }
}

pub fn is_ours(key: &str) -> bool {
    key.starts_with(PREFIX)
}

pub(crate) fn gpu_key_in_full(key: &str) -> String {
    format!("{PREFIX}{GPU_PREFIX}{key}")
}

/// `Tesla T4` gives `cores_per_tesla_t4`, a key that Nomad accepts whatever the name.
fn gpu_model_key(model: &str) -> String {
    format!("cores_per_{}", printable(model).to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// The keys and values below `truehz.gpu.` that describe a machine's GPUs.
pub(crate) fn of_gpus(inventory: &Inventory) -> BTreeMap<String, String> {
    let totals = &inventory.totals;
    let sums = [
        ("on_bus", Some(totals.on_bus as u64)),
        ("seen_by_driver", Some(totals.seen_by_driver as u64)),
        ("schedulable", totals.schedulable),
        ("cuda_cores", totals.cuda_cores),
        ("memory_mib", totals.memory_mib),
        ("compute_mhz", totals.compute_mhz),
    ];
    let mut meta: BTreeMap<String, String> =
        sums.into_iter().filter_map(|(key, sum)| Some((key.to_owned(), sum?.to_string()))).collect();
    for gpu in &inventory.gpus {
        if let (Some(model), Some(cores)) = (&gpu.details.name, gpu.details.cuda_cores) {
            meta.insert(gpu_model_key(model), cores.to_string());
        }
    }
    meta
}

/// A node's meta below `truehz.`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Meta(BTreeMap<String, String>);

impl Meta {
    /// Picks truehz's keys out of all of a node's.
    pub(crate) fn among<'a>(all: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let ours = all.into_iter().filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?.into(), value.into())));
        Self(ours.collect())
    }

    pub fn get(&self, key: Key) -> Option<&str> {
        self.0.get(key.name()).map(String::as_str)
    }

    pub fn parsed<T: std::str::FromStr>(&self, key: Key) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    pub fn mhz(&self, key: Key) -> Option<Mhz> {
        Mhz::from_whole(self.parsed(key)?)
    }

    /// By the keys below `truehz.gpu.`.
    pub fn gpus(&self) -> BTreeMap<String, String> {
        self.0.iter().filter_map(|(key, value)| Some((key.strip_prefix(GPU_PREFIX)?.into(), value.clone()))).collect()
    }

    /// The CUDA cores of one card of a model.
    pub fn cuda_cores(&self, model: &str) -> Option<u64> {
        self.0.get(&format!("{GPU_PREFIX}{}", gpu_model_key(model)))?.parse().ok()
    }
}
