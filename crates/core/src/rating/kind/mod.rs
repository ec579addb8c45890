//! The kind of a machine: what it has in common with the machines that should get the same per-CPU rating.
//!
//! Sheets and drop-ins store the key and the groups' labels. Where a change here gives a machine another key, `former`
//! must still give the old one, so that its entry goes on serving.

mod cores;
mod former;
mod stated_clock;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use stated_clock::stated_clocks;
use truehz_probe::cpuset::CpuId;
use truehz_probe::units::Mhz;

use super::digest;
use crate::host::{Host, instance};

const LONGEST_SLUG: usize = 48;
/// The label of the one group of a machine that is no hybrid.
pub(crate) const ALL_CORES: &str = "all";

/// The keys of heavy entries are cut to this length, so it never changes.
pub const LONGEST_KEY: usize = 67;

pub fn is_key(key: &str) -> bool {
    (1..=LONGEST_KEY).contains(&key.len())
        && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

#[derive(Debug)]
pub struct Kind {
    /// Letters, digits and hyphens: fit for a TOML key, a path and a node's meta.
    pub key: String,
    pub name: String,
    labels: BTreeMap<CpuId, String>,
    /// The same machine by the rules of release 0.2, if those give it another key.
    former: Option<Box<Self>>,
}

/// Cores that the machine itself says are alike, before any clock is measured.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Design {
    pub identity: String,
    pub class: Option<String>,
    pub clock: Option<Mhz>,
    /// For people, and for a sheet.
    pub name: String,
    pub label: String,
    /// How the kind's key begins, if this is its first design.
    pub key_start: String,
}

/// All that a kind is made from, beside the host's model number and vendor.
pub(crate) struct Traits {
    pub cores: BTreeMap<CpuId, Design>,
    pub threads_per_core: Option<usize>,
    pub family: Option<String>,
}

fn model_number(host: &Host) -> Option<(u32, u32)> {
    let common = &host.cpuinfo.common;
    common.family.zip(common.model_number).or_else(|| host.cpuid.as_ref()?.family_and_model)
}

fn slug(name: &str) -> String {
    const FILLER: [&str; 5] = ["", "r", "tm", "cpu", "processor"];
    let lower = name.split('@').next().unwrap_or_default().to_ascii_lowercase();
    let words: Vec<&str> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !FILLER.contains(word)).collect();
    let joined: String = words.join("-").chars().take(LONGEST_SLUG).collect();
    if joined.is_empty() { "cpu".into() } else { joined.trim_end_matches('-').into() }
}

/// Whether a kind's key could be that of a processor of this name. The key may add a clock, and ends with a digest.
pub fn is_key_for_processor(key: &str, name: &str) -> bool {
    let Some(rest) = key.rsplit_once('-').and_then(|(start, _)| start.strip_prefix(&slug(name))) else { return false };
    rest.is_empty() || rest.strip_prefix('-').is_some_and(|clock| clock.parse::<u32>().is_ok())
}

/// Such as `amd-epyc-2450`.
pub(crate) fn slug_with_clock(name: &str, clock: Option<Mhz>) -> String {
    clock.map_or(slug(name), |clock| format!("{}-{clock}", slug(name)))
}

/// The product without its size. DMI comes first, since only some machines have cloud-init.
fn family(host: &Host) -> Option<String> {
    let platform = &host.platform;
    let named = product_family(host);
    match platform.product.as_deref().and_then(|product| product.split_once(".metal")) {
        Some((family, _)) if platform.hypervisor.is_none() => Some(format!("{family}.metal")),
        _ if named != platform.product => named,
        _ => platform.instance_type.as_deref().and_then(instance::family).or(named),
    }
}

impl Kind {
    pub fn of(host: &Host) -> Self {
        let threads_per_core = host.topology.threads_per_core();
        let kind =
            Self::from_traits(host, Traits { cores: cores::designs(host), threads_per_core, family: family(host) });
        let former = Self::from_traits(host, former::traits(host));
        Self { former: (former.key != kind.key).then(|| Box::new(former)), ..kind }
    }

    fn from_traits(host: &Host, traits: Traits) -> Self {
        let Traits { cores, threads_per_core, family } = traits;
        let designs: BTreeSet<&Design> = cores.values().collect();
        let is_guest = host.platform.hypervisor.is_some();
        let described: Vec<_> = designs.iter().map(|design| (&design.identity, &design.class, design.clock)).collect();
        let facts = serde_json::json!([
            described,
            model_number(host),
            threads_per_core,
            is_guest,
            host.platform.vendor,
            family
        ]);
        let start = designs.first().map_or("cpu", |design| &design.key_start);

        let mut names: Vec<&str> = designs.iter().map(|design| design.name.as_str()).collect();
        names.dedup();
        let is_hybrid = designs.len() > 1;
        let clock = if is_hybrid { None } else { designs.first().and_then(|design| design.clock) };
        let parts = [
            Some(names.join(" + ")),
            clock.map(|clock| format!("states about {clock} MHz")),
            threads_per_core.map(|threads| format!("{} per core", crate::words::counted(threads, "thread"))),
            family,
        ];
        let label = |design: &Design| if is_hybrid { design.label.clone() } else { ALL_CORES.into() };
        Self {
            key: format!("{start}-{}", &digest(&facts)[..8]),
            name: parts.into_iter().flatten().collect::<Vec<_>>().join(", "),
            labels: cores.iter().map(|(cpu, design)| (*cpu, label(design))).collect(),
            former: None,
        }
    }

    /// What a sheet calls this CPU's group of cores.
    pub(super) fn label_of(&self, cpu: CpuId) -> &str {
        self.labels.get(&cpu).map_or(ALL_CORES, String::as_str)
    }

    pub fn former_key(&self) -> Option<&str> {
        self.former.as_ref().map(|former| former.key.as_str())
    }

    /// What an entry under the former key calls this CPU's group of cores.
    pub(crate) fn former_label_of(&self, cpu: CpuId) -> &str {
        self.former.as_deref().unwrap_or(self).label_of(cpu)
    }
}

/// DMI's product, less its size if it is a cloud's instance type: `m5.large` gives `m5`.
pub(crate) fn product_family(host: &Host) -> Option<String> {
    let product = host.platform.product.as_deref()?;
    let is_instance_type = host.platform.hypervisor.is_some() && !product.contains(' ');
    match product.rsplit_once('.') {
        Some((family, _)) if is_instance_type => Some(family.to_owned()),
        _ => Some(product.to_owned()),
    }
}
