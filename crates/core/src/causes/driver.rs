//! A board whose cpufreq driver did not load, so that its CPUs stay at the boot loader's clock.

use truehz_probe::cpuset::CpuSet;

use super::{Cause, Inquiry, Limit, Remedy, Suspect};
use crate::host::{Host, Root};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Driver {
    is_missing: bool,
}

impl Driver {
    /// A server's firmware can set the clock by itself. A board, which has a device tree, needs the kernel for that.
    pub(super) fn read(root: &Root, host: &Host) -> Self {
        let lacks_cpufreq = !host.has_cpufreq && host.topology.has_sysfs && host.platform.hypervisor.is_none();
        Self { is_missing: lacks_cpufreq && root.name("sys/firmware/devicetree/base/model").is_some() }
    }
}

impl Suspect for Driver {
    fn hints(&self, _: &Inquiry, cpus: &CpuSet) -> Vec<Limit> {
        if !self.is_missing {
            return Vec::new();
        }
        let evidence = "this board has no cpufreq, so it keeps the boot loader's clock".into();
        let remedy = Remedy::Action("look for cpufreq errors in dmesg, and try the board's own kernel and device tree");
        vec![Limit::possible(Cause::NoDriver, cpus.clone(), evidence, remedy)]
    }
}
