//! Who made the machine, and what it runs on.

use super::arch::Arch;
use super::root::Root;
use super::{Host, instance};
use crate::text;

#[derive(Debug, Default)]
pub struct Platform {
    /// The vendor and product never come from a source that needs root, so they are the same for every user.
    pub vendor: Option<String>,
    pub product: Option<String>,
    pub hypervisor: Option<String>,
    pub emulator: Option<String>,
    /// Whether that is QEMU's, which runs a VM where KVM is missing.
    pub is_tcg: bool,
    /// A guest's instance type, where cloud-init has recorded one.
    pub instance_type: Option<String>,
    /// The instance type, if it is one that earns and spends CPU credits.
    pub burstable: Option<String>,
}

/// Prefixes of vendor, product or processor names, each with the hypervisor that it identifies. No real hardware has
/// these names, and some of these hypervisors can hide from cpuid.
const HYPERVISOR_PREFIXES: [(&str, &str); 17] = [
    ("VirtualBox", "VirtualBox"),
    ("innotek", "VirtualBox"),
    ("VMware", "VMware"),
    ("Parallels", "Parallels"),
    ("Apple Virtualization", "Apple Virtualization"),
    ("Virtual Machine", "Hyper-V"),
    ("HVM domU", "Xen"),
    ("BHYVE", "bhyve"),
    ("Virtuozzo", "Virtuozzo"),
    ("KVM Virtual Machine", "KVM"),
    ("Common KVM processor", "KVM"),
    ("OpenStack Nova", "KVM"),
    ("OpenStack Compute", "KVM"),
    ("QEMU", "QEMU"),
    ("Bochs", "QEMU"),
    ("IBM pSeries (emulated by qemu)", "QEMU"),
    ("linux,dummy-virt", "QEMU"),
];
/// Like `HYPERVISOR_PREFIXES`, but the whole name must match.
const HYPERVISOR_NAMES: [(&str, &str); 2] = [("KVM", "KVM"), ("Xen", "Xen")];
/// Cloud names, each with its hypervisor. They do not prove a VM: these clouds' bare metal has the same names.
const CLOUDS: [(&str, &str); 2] = [("Amazon EC2", "AWS Nitro"), ("Google Compute Engine", "KVM")];

fn by_name(names: &[&str], may_be_guest: bool) -> Option<&'static str> {
    let begins = |(start, _): &&(&str, &str)| names.iter().any(|name| name.starts_with(start));
    let is_whole = |(whole, _): &&(&str, &str)| names.contains(whole);
    let cloud = if may_be_guest { CLOUDS.iter().find(is_whole) } else { None };
    cloud
        .or(HYPERVISOR_NAMES.iter().find(is_whole))
        .or(HYPERVISOR_PREFIXES.iter().find(begins))
        .map(|(_, hypervisor)| *hypervisor)
}

/// The hypervisor according to the kernel, for machines without DMI.
fn by_kernel(root: &Root, host: &Host, sysinfo: &str) -> Option<String> {
    let common = &host.cpuinfo.common;
    if let Some(program) = sysinfo_field(sysinfo, "VM00 Control Program") {
        Some(program.replace("KVM/Linux", "KVM"))
    } else if sysinfo_field(sysinfo, "LPAR Number").is_some() {
        Some("PR/SM".into())
    } else if root.name("sys/hypervisor/type").as_deref() == Some("xen") {
        Some("Xen".into())
    } else if host.cpuinfo.is_pseries {
        Some("PowerVM".into())
    } else if (common.implementer.as_deref(), common.part.as_deref()) == (Some("0x61"), Some("0x000")) {
        // Apple's own cores all have a part number, which its hypervisor hides.
        Some("Apple Virtualization".into())
    } else {
        None
    }
}

fn sysinfo_field(sysinfo: &str, key: &str) -> Option<String> {
    sysinfo.lines().find_map(|line| text::name(line.strip_prefix(key)?.strip_prefix(':')?))
}

fn brands(host: &Host) -> String {
    [host.cpuid_brand(), host.brand(0)].map(Option::unwrap_or_default).join(" ")
}

fn is_tcg(host: &Host, sysinfo: &str) -> bool {
    let common = &host.cpuinfo.common;
    host.cpuid.as_ref().is_some_and(|cpuid| cpuid.is_tcg)
        || brands(host).contains("QEMU TCG")
        || (common.implementer.as_deref(), common.part.as_deref()) == (Some("0x00"), Some("0x051"))
        || sysinfo_field(sysinfo, "Manufacturer").as_deref() == Some("QEMU")
}

fn emulator(root: &Root, host: &Host, is_tcg: bool) -> Option<String> {
    let brand = brands(host);
    let named = [
        (is_tcg, "QEMU (TCG)"),
        (brand.contains("VirtualApple") || host.sysctl.is_translated, "Rosetta"),
        (brand.contains("Box64") || brand.contains("Box86"), "Box64"),
        (brand.contains("FEX-"), "FEX"),
        (host.is_windows && brand.contains("Virtual CPU @"), "the x86 emulator of Windows on Arm"),
    ];
    if let Some((_, name)) = named.into_iter().find(|(holds, _)| *holds) {
        return Some(name.into());
    }
    // A user-mode emulator passes the real kernel's files through, so their architecture differs from the binary's.
    let binary = root.live.arch.as_deref()?;
    let kernel = root.name("proc/sys/kernel/arch").and_then(|name| Arch::from_name(&name)).or(host.cpuinfo.arch)?;
    let is_foreign = Arch::from_name(binary)? != kernel;
    is_foreign.then(|| format!("a user-mode emulator ({} code on {})", text::printable(binary), text::label(&kernel)))
}

impl Platform {
    pub(super) fn read(root: &Root, host: &Host) -> Self {
        let dmi = |file: &str| root.name(&format!("sys/class/dmi/id/{file}"));
        let vendor = dmi("sys_vendor");
        let product = dmi("product_name")
            .or_else(|| root.name("sys/firmware/devicetree/base/model"))
            .or_else(|| host.cpuinfo.machine.clone())
            .or_else(|| host.sysctl.model.clone());
        let sysinfo = root.text("proc/sysinfo").unwrap_or_default();

        let smbios = host.smbios.as_ref().ok();
        let table_vendor = smbios.and_then(|table| table.vendor.as_deref());
        let table_product = smbios.and_then(|table| table.product.as_deref());
        let model = product.as_deref().or(table_product);
        let names: Vec<&str> =
            [vendor.as_deref().or(table_vendor), model, host.brand(0)].into_iter().flatten().collect();
        let is_guest = match &host.cpuid {
            Some(cpuid) => cpuid.is_guest,
            None => host.cpuinfo.has_hypervisor_flag,
        } || host.sysctl.is_guest;
        // On x86 the hypervisor flag identifies a guest. Elsewhere, a machine without cpufreq may be one.
        let has_flag = host.arch == Some(Arch::X86) && (host.cpuid.is_some() || host.cpuinfo.has_flags);
        let may_be_guest = if has_flag { is_guest } else { !host.has_cpufreq };
        let named = by_name(&names, may_be_guest && !model.is_some_and(|model| model.contains(".metal")));
        let by_cpuid = if is_guest { host.cpuid.as_ref().and_then(|cpuid| cpuid.hypervisor) } else { None };

        // Many hypervisors pose as KVM or Hyper-V in cpuid, so a product's name comes first, unless it says only QEMU.
        let known = if named == Some("QEMU") { by_cpuid.or(named) } else { named.or(by_cpuid) };
        let hypervisor =
            known.map(str::to_owned).or_else(|| by_kernel(root, host, &sysinfo)).or(is_guest.then(|| "unknown".into()));
        let instance_type = if hypervisor.is_some() { instance::read(root) } else { None };
        let mut instance_types = instance_type.clone().into_iter().chain(model.map(str::to_owned));
        let burstable = instance_types.find(|name| hypervisor.is_some() && instance::is_burstable(name));
        let is_tcg = is_tcg(host, &sysinfo);
        Self { emulator: emulator(root, host, is_tcg), is_tcg, vendor, product, hypervisor, instance_type, burstable }
    }
}
