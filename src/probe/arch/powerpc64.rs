//! 64-bit POWER.

use std::arch::asm;

use super::{HeavyKernel, PORTABLE_KERNEL};

/// A dependent add issues every second cycle on POWER8 to POWER10, by the compilers' scheduling models.
pub const ADD_CYCLES: u32 = 2;

#[inline(always)]
pub fn counter() -> u64 {
    let ticks: u64;
    // SAFETY: every process may read the time base.
    unsafe { asm!("isync", "mftb {ticks}", "isync", ticks = out(reg) ticks, options(nostack)) };
    ticks
}

chains! {
    multiply: "mulld {value}, {value}, {operand}",
    add: "add {value}, {value}, {operand}",
    repeat: ["addic. {rounds}, {rounds}, -1", "bne 2b"],
    clobbers: ["cr0", "xer"],
}

pub fn heavy_kernel() -> HeavyKernel {
    PORTABLE_KERNEL
}
