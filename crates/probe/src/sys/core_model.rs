//! The cores on which the probe could be wrong and not notice. `scripts/check-chains` finds them among LLVM's models.

/// Whether an Arm core is a first-generation ThunderX. In its model two dependent adds take one cycle, which would
/// double the clock that is read.
pub fn is_unverified_arm_core(implementer: u64, part: u64) -> bool {
    implementer == 0x43 && (0x0a0..=0x0a3).contains(&part)
}

/// The first CPU's MIDR register, on 64-bit Arm Linux.
pub(super) fn midr() -> Option<u64> {
    let text = super::linux_file("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
    u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
}

pub(crate) fn has_unverified_cores() -> bool {
    midr().is_some_and(|midr| is_unverified_arm_core(midr >> 24 & 0xff, midr >> 4 & 0xfff))
}
