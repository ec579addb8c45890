//! A profile or preference that asks the firmware to save power.

use truehz_probe::cpuset::CpuSet;

use super::{Cause, Inquiry, Limit, Remedy, Suspect};
use crate::host::{CPU_FOLDER, Host, Root, cpufreq_file};

const PROFILE: &str = "sys/firmware/acpi/platform_profile";
const PREFERENCE: &str = "energy_performance_preference";

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Profile {
    profile: Option<String>,
    /// The first CPU's stands for all.
    preference: Option<String>,
}

impl Profile {
    pub(super) fn read(root: &Root, host: &Host) -> Self {
        let preference = host.maximums().next().and_then(|(cpu, _)| root.name(&cpufreq_file(cpu, PREFERENCE)));
        Self { profile: root.name(PROFILE), preference }
    }
}

impl Suspect for Profile {
    fn hints(&self, _: &Inquiry, cpus: &CpuSet) -> Vec<Limit> {
        let hint = |evidence, line| Limit::possible(Cause::PowerProfile, cpus.clone(), evidence, Remedy::Command(line));
        let mut limits = Vec::new();
        if let Some(profile @ ("low-power" | "quiet" | "cool")) = self.profile.as_deref() {
            limits.push(hint(format!("platform_profile is {profile}"), format!("echo balanced | sudo tee /{PROFILE}")));
        }
        if self.preference.as_deref() == Some("power") {
            limits.push(hint(
                format!("{PREFERENCE} is power"),
                format!("echo balance_performance | sudo tee /{CPU_FOLDER}/cpu*/cpufreq/{PREFERENCE}"),
            ));
        }
        limits
    }
}
