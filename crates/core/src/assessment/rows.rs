//! The parts of an assessment: its machine, its groups of cores, its CPUs, and where it stands with a sheet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{As, DefaultOnError, Same, VecSkipError};
use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::measurement::{Doubt, Load, Shares};
use truehz_probe::units::{Mhz, Share};

use crate::host::Arch;
use crate::rating::{Source, Totals, Verdict};

/// Where a machine stands with a sheet.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Standing")]
pub struct SheetRow {
    pub source: String,
    /// The entry's rating, as a mean over the CPUs. Null if there is no entry, or the sheet cannot be read.
    pub mhz_per_cpu: Option<Mhz>,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub authority: Option<Authority>,
    /// This machine's own reading above (positive) or below it, as a fraction.
    pub deviation: Option<f64>,
    /// Whether the total is the entry's.
    pub adopted: bool,
    /// Whether this run added the machine's reading to the entry, or with `--check` would have.
    #[serde(default)]
    pub published: bool,
    /// Whether the sheet could not be read or has vanished, so that it is not known to lack the entry.
    #[serde(default)]
    pub unread: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Machine")]
pub struct MachineRow {
    /// Null unless the machine is known only from pasted text.
    pub pasted: Option<crate::host::paste::Pasted>,
    /// The key of this kind of machine, by which a sheet knows it, and the same in words.
    pub kind: Option<String>,
    pub kind_name: Option<String>,
    /// The key that release 0.2 gave it, if that was another. An entry under it serves until there is one under `kind`.
    pub former_kind: Option<String>,
    pub online_cpus: usize,
    pub physical_cores: Option<usize>,
    pub sockets: Option<usize>,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub architecture: Option<Arch>,
    pub vendor: Option<String>,
    pub product: Option<String>,
    /// "unknown" for a guest whose hypervisor has no name.
    pub hypervisor: Option<String>,
    pub emulator: Option<String>,
    /// The tightest cgroup quota, in CPUs.
    pub quota_cpus: Option<f64>,
    /// What firmware says of the running processors. It is often wrong, and no count is taken from it.
    pub smbios: Option<SmbiosCounts>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SmbiosCounts {
    pub sockets: usize,
    pub cores: Option<u64>,
    pub cores_enabled: Option<u64>,
    pub threads: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Method {
    /// Given by `--assume-mhz` rather than measured.
    pub assumed: bool,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub load: Option<Load>,
    pub seconds: Option<f64>,
    pub counter_mhz: Option<Mhz>,
}

/// CPUs that share one rating. Clocks are per CPU.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "KindRow")]
pub struct GroupRow {
    pub name: String,
    /// The processor's name alone, without a hybrid's type of core.
    #[serde(default)]
    pub model: String,
    /// As a list such as `0-3,8`.
    #[schemars(with = "String")]
    pub cpus: CpuSet,
    pub count: usize,
    pub rated_mhz: Option<Mhz>,
    pub measured_mhz: Option<Mhz>,
    pub nominal_mhz: Option<Mhz>,
    /// The claim that the rating is, if it is one.
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub rated_source: Option<Source>,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub nominal_source: Option<Source>,
    /// In reference MHz, not rounded.
    pub work_mhz: Option<Mhz>,
    /// What a sheet calls these cores.
    pub label: Option<String>,
    /// Their own rating on each basis on which the confidence is high. Sheets are built from these.
    #[serde(default, rename = "sure")]
    pub confident: Totals,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CpuRow {
    pub id: CpuId,
    /// Its socket and its physical core, each numbered from 0 over the whole machine.
    pub socket: Option<usize>,
    pub core: Option<usize>,
    /// The index in `kinds`.
    #[serde(rename = "kind")]
    pub group: usize,
    pub rated_mhz: Option<Mhz>,
    pub measured_mhz: Option<Mhz>,
    /// What it got done, in reference MHz.
    pub work_mhz: Option<Mhz>,
    /// The highest clock held for 10 ms.
    pub peak_mhz: Option<Mhz>,
    /// From the 5th to the 95th percentile, as a share of `measured_mhz`.
    pub spread: Option<Share>,
    /// The same for the work that it did in each cycle.
    pub work_spread: Option<Share>,
    /// The multiply's time in cycles, which should be near a whole number.
    pub multiply_cycles: Option<f64>,
    /// The part of the time that the probe ran. The next three are the rest.
    pub delivered_share: Option<Share>,
    pub other_processes_share: Option<Share>,
    pub quota_share: Option<Share>,
    pub steal_share: Option<Share>,
    #[serde(deserialize_with = "As::<VecSkipError<Same>>::deserialize")]
    pub doubts: Vec<Doubt>,
}

/// How much weight an entry carries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Authority {
    /// It rests on one or two readings.
    Provisional,
    /// It rests on three readings or more.
    Established,
    /// A person set it.
    Chosen,
}

/// The highest clock that the machine states, and the highest that it reached.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Top {
    /// The highest maximum that cpufreq states for a counted CPU.
    pub max_mhz: Option<Mhz>,
    /// The clock of the fastest core alone. Null where all cores together came near the maximum and `--expect`.
    pub one_core_mhz: Option<Mhz>,
    /// Whether the other CPUs were idle meanwhile.
    pub one_core_others_idle: Option<bool>,
}

/// The clock that was promised, judged like a claim.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Expected {
    pub mhz: Mhz,
    pub verdict: Verdict,
    /// Above (positive) or below the clock of the fastest type of core, as a fraction of that. Null if the confidence is low.
    pub distance: Option<f64>,
    #[serde(skip)]
    pub is_missed: bool,
    /// Whether it is the processor's maximum, and so was held against one core alone.
    #[serde(default)]
    pub is_for_one_core: bool,
}

impl CpuRow {
    pub fn shares(&self) -> Option<Shares> {
        Some(Shares {
            delivered: self.delivered_share?,
            other_processes: self.other_processes_share?,
            quota: self.quota_share?,
            steal: self.steal_share?,
        })
    }
}
