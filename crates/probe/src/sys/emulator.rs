//! Whether this process runs under an emulator that can be named. Its timings would look steady, and mean nothing.

use std::sync::LazyLock;

/// What x86 emulators put in the processor's name: QEMU, Rosetta, Box64, FEX and Windows on Arm.
#[cfg(target_arch = "x86_64")]
fn has_emulated_processor() -> bool {
    let cpuid = raw_cpuid::CpuId::new();
    let is_tcg = cpuid.get_hypervisor_info().is_some_and(|info| info.identify() == raw_cpuid::Hypervisor::QEMU);
    let names = ["QEMU TCG", "VirtualApple", "Box64", "FEX-", "Virtual CPU @"];
    is_tcg
        || cpuid
            .get_processor_brand_string()
            .is_some_and(|brand| names.iter().any(|name| brand.as_str().contains(name)))
}

/// QEMU's own Arm processor, and its own mainframe.
#[cfg(not(target_arch = "x86_64"))]
fn has_emulated_processor() -> bool {
    let sysinfo = super::linux_file("/proc/sysinfo");
    super::core_model::midr() == Some(0x000f_0510)
        || sysinfo.lines().any(|line| line.starts_with("Manufacturer:") && line.contains("QEMU"))
}

/// Whether a kernel of this architecture runs code for ours by itself. A user-mode emulator leaves the kernel's name as it is.
fn runs_natively(kernel: &str, ours: &str) -> bool {
    let starts: &[&str] = match ours {
        "arm" => &["arm", "aarch64"],
        "powerpc64" => &["ppc64"],
        other => &[other],
    };
    starts.iter().any(|start| kernel.starts_with(start))
}

pub fn is_emulated() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let kernel = super::linux_file("/proc/sys/kernel/arch");
        has_emulated_processor() || (!kernel.is_empty() && !runs_natively(&kernel, std::env::consts::ARCH))
    });
    *ANSWER
}

#[cfg(test)]
mod tests {
    use super::runs_natively;

    #[test]
    fn only_a_kernel_of_another_family_shows_an_emulator() {
        for (kernel, ours) in [("x86_64\n", "x86_64"), ("aarch64", "arm"), ("armv7l", "arm"), ("ppc64le", "powerpc64")]
        {
            assert!(runs_natively(kernel, ours), "{kernel}");
        }
        assert!(!runs_natively("x86_64", "aarch64") && !runs_natively("aarch64", "x86_64"));
    }
}
