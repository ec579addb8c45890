//! 64-bit POWER.

use std::arch::asm;
use std::num::NonZeroU32;

use super::{CHAIN_LENGTH, HeavyKernel, OPERAND, PORTABLE_KERNEL, SEED};

/// A dependent add issues every second cycle on POWER8 to POWER10, by the compilers' scheduling models.
pub const ADD_CYCLES: u32 = 2;

#[inline(always)]
pub fn counter() -> u64 {
    let ticks: u64;
    // SAFETY: every process may read the time base.
    unsafe { asm!("isync", "mftb {ticks}", "isync", ticks = out(reg) ticks, options(nostack)) };
    ticks
}

#[inline(never)]
pub fn multiply_chain(rounds: NonZeroU32) -> usize {
    let mut value = SEED;
    // SAFETY: touches only the registers named, and ends because the count is not zero.
    unsafe {
        asm!(
            ".p2align 6", "2:", ".rept {length}", "mulld {value}, {value}, {operand}", ".endr", "addic. {rounds}, {rounds}, -1", "bne 2b",
            value = inout(reg) value, operand = in(reg) OPERAND, rounds = inout(reg) rounds.get() as usize => _,
            length = const CHAIN_LENGTH, out("cr0") _, out("xer") _, options(nostack),
        );
    }
    value
}

#[inline(never)]
pub fn add_chain(rounds: NonZeroU32) -> usize {
    let mut value = SEED;
    // SAFETY: touches only the registers named, and ends because the count is not zero.
    unsafe {
        asm!(
            ".p2align 6", "2:", ".rept {length}", "add {value}, {value}, {operand}", ".endr", "addic. {rounds}, {rounds}, -1", "bne 2b",
            value = inout(reg) value, operand = in(reg) OPERAND, rounds = inout(reg) rounds.get() as usize => _,
            length = const CHAIN_LENGTH, out("cr0") _, out("xer") _, options(nostack),
        );
    }
    value
}

pub fn heavy_kernel() -> HeavyKernel {
    PORTABLE_KERNEL
}
