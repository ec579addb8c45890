//! Whether a stored total was made for this hardware, and if not, what differs.

use std::collections::BTreeMap;

use truehz_core::host::Host;
use truehz_core::rating::digest;
use truehz_core::text;
use truehz_core::warning::{Code, Warning};
use truehz_probe::cpuset::CpuSet;
use truehz_probe::units::tidy;

/// The two facts that depend on the cgroup that truehz happens to run in.
const CPUSET: &str = "cpuset";
const QUOTA: &str = "quota";

/// Ends the description of a process that has a cpuset or a quota of its own. Releases before 0.3 do not write it, and
/// their boot unit ran under the limits of `system.slice`, which do not bind Nomad's tasks.
const WITH_OWN_LIMITS: &str = "; limits=own";

/// The limits of these units are the node's own. Those of a shell or another service are not.
const BOOT_UNITS: [&str; 2] = ["truehz.service", "nomad.service"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fit {
    Same,
    /// The machine is the same, but this process is in a cgroup with other limits, as a shell may be.
    OtherLimits(Vec<String>),
    OtherHardware(Vec<String>),
}

impl Fit {
    pub(crate) fn differences(&self) -> &[String] {
        match self {
            Self::Same => &[],
            Self::OtherLimits(differences) | Self::OtherHardware(differences) => differences,
        }
    }

    pub(crate) fn warning(&self) -> Option<Warning> {
        let Self::OtherLimits(differences) = self else { return None };
        Some(Code::OtherLimits.warning(format!(
            "This process has other limits than the stored total was made under ({}), so it stands. If Nomad's jobs \
             have these limits too, give --force.",
            differences.join("; ")
        )))
    }
}

/// The hardware as a node is given it. It needs no root, and ignores the affinity mask.
pub(crate) struct Hardware {
    pub fingerprint: String,
    /// What it would be outside this process's own cgroup.
    unconfined_fingerprint: String,
    /// How many CPUs the node has, after its cpuset and quota. The limits of a shell are not the node's.
    pub nodes_cpus: f64,
    facts: Vec<(&'static str, String)>,
    is_boot_unit: bool,
    is_in_root_slice: bool,
}

/// Stored drop-ins hold it, so a change of what goes in would replace every node's total.
fn fingerprint(host: &Host, cpus: &CpuSet, quota: Option<f64>) -> String {
    let mut models: BTreeMap<&str, usize> = BTreeMap::new();
    for cpu in cpus.iter() {
        let core_type = host.core_types.get(&cpu).or(host.core_types.values().next());
        *models.entry(core_type.map_or("", |core_type| &core_type.identity)).or_default() += 1;
    }
    let facts = serde_json::json!([models, cpus, quota.map(tidy), host.platform.vendor, host.platform.product]);
    digest(&facts)
}

/// How many CPUs a stored total counts, from its description of the hardware and any `--cpus`. A quota makes it a fraction.
pub(crate) fn counted_cpus(description: &str, listed: Option<&CpuSet>) -> Option<f64> {
    let quota = facts_in(description).get(QUOTA).and_then(|quota| quota.parse().ok());
    Some(within_quota(cpu_count(description, listed)?, quota))
}

/// The same before the quota.
pub(crate) fn cpu_count(description: &str, listed: Option<&CpuSet>) -> Option<usize> {
    Some(listed.cloned().or_else(|| facts_in(description).get(CPUSET)?.parse().ok())?.len())
}

fn within_quota(cpus: usize, quota: Option<f64>) -> f64 {
    quota.map_or(cpus as f64, |quota| tidy(quota).min(cpus as f64))
}

fn facts_in(description: &str) -> BTreeMap<&str, &str> {
    description.split("; ").filter_map(|fact| fact.split_once('=')).collect()
}

/// Nothing that could mean anything to HCL, or end a fact.
fn plain(value: Option<impl ToString>) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || " ().,@+-/_".contains(*c);
    value.map_or("none".into(), |value| value.to_string().chars().filter(is_plain).collect())
}

impl Hardware {
    pub(crate) fn of(host: &Host) -> Self {
        let topology = &host.topology;
        let cgroup = &host.cgroup;
        let outer = cgroup
            .outer_cpuset
            .as_ref()
            .and_then(|set| set.within(&topology.online))
            .unwrap_or_else(|| topology.online.clone());
        let facts = vec![
            (
                "processor",
                plain(
                    topology
                        .allowed
                        .iter()
                        .find_map(|cpu| host.core_types.get(&cpu))
                        .map(|core_type| &core_type.identity),
                ),
            ),
            ("CPUs", plain(Some(&outer))),
            ("vendor", plain(host.platform.vendor.as_ref())),
            ("product", plain(host.platform.product.as_ref())),
            ("container quota", plain(cgroup.outer_quota.map(tidy))),
            (CPUSET, plain(Some(&topology.allowed))),
            (QUOTA, plain(cgroup.quota.map(tidy))),
        ];
        let is_boot_unit = cgroup.names.iter().any(|name| BOOT_UNITS.contains(&name.as_str()));
        Self {
            nodes_cpus: if is_boot_unit {
                within_quota(topology.allowed.len(), cgroup.quota)
            } else {
                within_quota(outer.len(), cgroup.outer_quota)
            },
            fingerprint: fingerprint(host, &topology.allowed, cgroup.quota),
            unconfined_fingerprint: fingerprint(host, &outer, cgroup.outer_quota),
            facts,
            is_in_root_slice: cgroup.is_in_root_slice,
            is_boot_unit,
        }
    }

    /// As a drop-in stores it.
    pub(crate) fn description(&self) -> String {
        let facts = self.facts.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ");
        let is_limited = self.fingerprint != self.unconfined_fingerprint;
        if is_limited { facts + WITH_OWN_LIMITS } else { facts }
    }

    fn fit_of_limits(&self, differences: Vec<String>, description: Option<&str>) -> Fit {
        // An upgrade moves the unit to the root slice, and an upgrade alone never changes a total.
        let may_be_upgrade = self.is_in_root_slice
            && self.fingerprint == self.unconfined_fingerprint
            && !description.is_some_and(|description| description.ends_with(WITH_OWN_LIMITS));
        if self.is_boot_unit && !may_be_upgrade {
            Fit::OtherHardware(differences)
        } else {
            Fit::OtherLimits(differences)
        }
    }

    /// The first release stored only the fingerprint, and no description.
    pub(crate) fn fit(&self, fingerprint: &str, description: Option<&str>) -> Fit {
        if fingerprint == self.fingerprint {
            return Fit::Same;
        }
        let Some(description) = description else {
            if fingerprint == self.unconfined_fingerprint {
                return self
                    .fit_of_limits(vec!["this process's cgroup has a cpuset or a quota of its own".into()], None);
            }
            return Fit::OtherHardware(vec![format!(
                "the stored file does not say which hardware it was for, and this is {}",
                self.description()
            )]);
        };
        let stored = facts_in(description);
        let mut of_machine = Vec::new();
        let mut of_process = Vec::new();
        for (name, now) in &self.facts {
            let Some(before) = stored.get(name).filter(|before| *before != now) else { continue };
            let list = if [CPUSET, QUOTA].contains(name) { &mut of_process } else { &mut of_machine };
            list.push(format!("{name}: {}, now {now}", text::printable(before)));
        }
        if !of_machine.is_empty() {
            Fit::OtherHardware(of_machine)
        } else if !of_process.is_empty() {
            self.fit_of_limits(of_process, Some(description))
        } else {
            Fit::OtherHardware(vec!["the fingerprint differs, as it does for another mix of cores".into()])
        }
    }
}
