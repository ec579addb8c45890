//! Who made the machine, and what it runs on.

use super::Host;
use super::arch::Arch;
use super::root::Root;
use crate::model::text;

#[derive(Debug, Default)]
pub(crate) struct Platform {
    /// These two never come from a source that needs root, so they are the same for every user.
    pub vendor: Option<String>,
    pub product: Option<String>,
    pub hypervisor: Option<String>,
    pub emulator: Option<String>,
    /// The instance type, if it is one that earns and spends CPU credits.
    pub burstable: Option<String>,
}

/// Words in a vendor's or product's name, and the hypervisor that they give away.
const HYPERVISORS: [(&str, &str); 18] = [
    ("VirtualBox", "VirtualBox"),
    ("innotek", "VirtualBox"),
    ("VMware", "VMware"),
    ("Parallels", "Parallels"),
    ("Apple Virtualization", "Apple Virtualization"),
    ("Microsoft Corporation Virtual Machine", "Hyper-V"),
    ("Amazon EC2", "AWS Nitro"),
    ("Google Compute Engine", "KVM"),
    ("HVM domU", "Xen"),
    ("Xen ", "Xen"),
    ("BHYVE", "bhyve"),
    ("Virtuozzo", "Virtuozzo"),
    ("KVM", "KVM"),
    ("OpenStack", "KVM"),
    ("QEMU", "QEMU"),
    ("Bochs", "QEMU"),
    ("emulated by qemu", "QEMU"),
    ("dummy-virt", "QEMU"),
];

fn is_burstable(product: &str) -> bool {
    ["t1.", "t2.", "t3.", "t3a.", "t4g.", "Standard_B", "ecs.t5", "ecs.t6"]
        .iter()
        .any(|family| product.starts_with(family))
        || ["e2-micro", "e2-small", "e2-medium", "f1-micro", "g1-small"].contains(&product)
}

fn sysinfo_field(sysinfo: &str, key: &str) -> Option<String> {
    sysinfo.lines().find_map(|line| text::name(line.strip_prefix(key)?.strip_prefix(':')?))
}

fn emulator(root: &Root, host: &Host, sysinfo: &str) -> Option<String> {
    let brand = [host.cpuid_brand(), host.brand(0)].map(Option::unwrap_or_default).join(" ");
    let common = &host.cpuinfo.common;
    let is_tcg = host.cpuid.as_ref().is_some_and(|cpuid| cpuid.is_tcg)
        || brand.contains("QEMU TCG")
        || (common.implementer.as_deref(), common.part.as_deref()) == (Some("0x00"), Some("0x051"))
        || sysinfo_field(sysinfo, "Manufacturer").as_deref() == Some("QEMU");
    let named = [
        (is_tcg, "QEMU (TCG)"),
        (brand.contains("VirtualApple") || host.sysctl.is_translated, "Rosetta"),
        (brand.contains("Box64") || brand.contains("Box86"), "Box64"),
        (brand.contains("FEX-"), "FEX"),
    ];
    if let Some((_, name)) = named.into_iter().find(|(holds, _)| *holds) {
        return Some(name.into());
    }
    // A user-mode emulator passes the real kernel's files through.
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
        let (table_vendor, table_product) =
            (smbios.and_then(|table| table.vendor.as_deref()), smbios.and_then(|table| table.product.as_deref()));
        let instance = product.as_deref().or(table_product);
        let names =
            [vendor.as_deref().or(table_vendor), instance, host.brand(0)].map(Option::unwrap_or_default).join(" ");
        let is_metal = instance.is_some_and(|instance| instance.contains(".metal"));
        let by_name = HYPERVISORS.iter().find(|(word, _)| names.contains(word) && !is_metal).map(|(_, name)| *name);
        let by_cpuid = host.cpuid.as_ref().and_then(|cpuid| cpuid.hypervisor);
        let is_guest = host.cpuinfo.has_hypervisor_flag
            || host.sysctl.is_guest
            || host.cpuid.as_ref().is_some_and(|cpuid| cpuid.is_guest);
        // Apple's hypervisor hides the part number.
        let hides_part = host.cpuinfo.common.part.as_deref() == Some("0x000");

        // Many hypervisors pose as KVM or Hyper-V in cpuid, so a product's name comes first, unless it says only QEMU.
        let hypervisor = (by_name.filter(|name| *name != "QEMU").or(by_cpuid).or(by_name).map(str::to_owned))
            .or_else(|| sysinfo_field(&sysinfo, "VM00 Control Program").map(|name| name.replace("KVM/Linux", "KVM")))
            .or_else(|| sysinfo_field(&sysinfo, "LPAR Number").map(|_| "PR/SM".into()))
            .or_else(|| root.name("sys/hypervisor/type").filter(|kind| kind == "xen").map(|_| "Xen".into()))
            .or_else(|| host.cpuinfo.is_pseries.then(|| "PowerVM".into()))
            .or_else(|| hides_part.then(|| "Apple Virtualization".into()))
            .or_else(|| is_guest.then(|| "unknown".into()));
        let burstable = instance.filter(|instance| is_burstable(instance)).map(str::to_owned);
        Self { emulator: emulator(root, host, &sysinfo), vendor, product, hypervisor, burstable }
    }
}
