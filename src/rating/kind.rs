//! The kind of a machine: what it has in common with the nodes that should get the same figure.
//!
//! Sheets and drop-ins store the key and the groups' labels, so a change of what goes into either orphans them.

use std::collections::BTreeMap;

use super::{digest, raw_claims};
use crate::host::{Arch, CoreType, Host, brand};
use crate::model::cpuset::CpuId;
use crate::model::text;
use crate::model::units::Mhz;

/// Real clocks lie on or near multiples of this, so the jitter of a calibrated one stays within one step.
const CLOCK_STEP: f64 = 50.0;
const LONGEST_SLUG: usize = 48;
/// The label of the one group of a machine that is no hybrid.
pub(crate) const ALL_CORES: &str = "all";

#[derive(Debug)]
pub(crate) struct Kind {
    /// Letters, digits and hyphens: fit for a TOML key, a Variable's path and a node's meta.
    pub key: String,
    pub name: String,
    labels: BTreeMap<CpuId, String>,
}

/// Cores that the machine itself says are alike, before any clock is measured.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Design<'a> {
    identity: &'a str,
    class: Option<&'a str>,
    clock: Option<Mhz>,
}

/// The clock that each CPU is said to have, by sources that need neither root nor a measurement, and are in a copied
/// tree as in a capture.
pub(super) fn stated_clocks(host: &Host) -> impl Fn(CpuId) -> Option<Mhz> {
    let in_cpuinfo = raw_claims::fixed_cpuinfo(host, &host.topology.allowed);
    move |cpu| stated_clock(host, cpu, in_cpuinfo)
}

fn stated_clock(host: &Host, cpu: CpuId, in_cpuinfo: Option<Mhz>) -> Option<Mhz> {
    let named = host.brand(cpu).and_then(brand::clock);
    let stated = if host.arch == Some(Arch::X86) {
        let counter = || Mhz::new(host.cpuinfo.bogomips? / 2.0);
        host.core_types.get(&cpu).and_then(|core| core.base).or(in_cpuinfo).or_else(counter).or(named)
    } else {
        host.cpufreq.get(&cpu).and_then(|freq| freq.max.clone().ok()).or(in_cpuinfo).or(named)
    }?;
    match named {
        Some(named) if stated.is_within(0.01, named) => Some(named),
        _ => stated.rounded_to(CLOCK_STEP),
    }
}

fn model_number(host: &Host) -> Option<(u32, u32)> {
    let common = &host.cpuinfo.common;
    common.family.zip(common.model_number).or_else(|| host.cpuid.as_ref()?.family_and_model)
}

fn threads_per_core(host: &Host) -> Option<usize> {
    Some(host.topology.online.len().div_ceil(host.topology.physical_cores?.max(1)))
}

/// `m5.large` and `m5.4xlarge` differ only in their number of CPUs.
fn product_family(host: &Host) -> Option<&str> {
    let product = host.platform.product.as_deref()?;
    let is_instance_type = host.platform.hypervisor.is_some() && !product.contains(' ');
    Some(product.rsplit_once('.').filter(|_| is_instance_type).map_or(product, |(family, _)| family))
}

fn slug(name: &str) -> String {
    const FILLER: [&str; 5] = ["", "r", "tm", "cpu", "processor"];
    let lower = name.split('@').next().unwrap_or_default().to_ascii_lowercase();
    let words: Vec<&str> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !FILLER.contains(word)).collect();
    let joined: String = words.join("-").chars().take(LONGEST_SLUG).collect();
    if joined.is_empty() { "cpu".into() } else { joined.trim_end_matches('-').into() }
}

impl Design<'_> {
    fn label(&self) -> String {
        let name = slug(self.class.unwrap_or(self.identity));
        self.clock.map_or(name.clone(), |clock| format!("{name}-{clock}"))
    }
}

impl Kind {
    pub(crate) fn of(host: &Host) -> Self {
        let mut designs: BTreeMap<Design, &CoreType> = BTreeMap::new();
        let (mut by_cpu, stated) = (Vec::new(), stated_clocks(host));
        for (cpu, core) in &host.core_types {
            let design = Design { identity: &core.identity, class: core.class.as_deref(), clock: stated(*cpu) };
            designs.insert(design, core);
            by_cpu.push((*cpu, design));
        }
        let (threads, is_guest) = (threads_per_core(host), host.platform.hypervisor.is_some());
        let cores: Vec<_> = designs.keys().map(|design| (design.identity, design.class, design.clock)).collect();
        let facts = serde_json::json!([
            cores,
            model_number(host),
            threads,
            is_guest,
            host.platform.vendor,
            product_family(host)
        ]);
        let first = designs.keys().next();
        let lead = first.map_or("cpu".into(), |design| Design { class: None, ..*design }.label());

        let mut names: Vec<String> = designs.values().map(|core| core.name()).collect();
        names.dedup();
        let parts = [
            Some(names.join(" + ")),
            first
                .and_then(|design| design.clock)
                .filter(|_| designs.len() == 1)
                .map(|clock| format!("states {clock} MHz")),
            threads.map(|threads| format!("{} a core", text::counted(threads, "thread"))),
            product_family(host).map(str::to_owned),
        ];
        let label = |design: Design| if designs.len() == 1 { ALL_CORES.into() } else { design.label() };
        Self {
            key: format!("{lead}-{}", &digest(&facts)[..8]),
            name: parts.into_iter().flatten().collect::<Vec<_>>().join(", "),
            labels: by_cpu.into_iter().map(|(cpu, design)| (cpu, label(design))).collect(),
        }
    }

    /// What a sheet calls this CPU's group of cores.
    pub(super) fn label_of(&self, cpu: CpuId) -> &str {
        self.labels.get(&cpu).map_or(ALL_CORES, String::as_str)
    }
}
