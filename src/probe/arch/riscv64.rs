//! 64-bit RISC-V.

use std::arch::asm;
use std::num::NonZeroU32;

use super::{CHAIN_LENGTH, HeavyKernel, OPERAND, PORTABLE_KERNEL, SEED};

pub const ADD_CYCLES: u32 = 1;

/// `rdtime`, because `rdcycle` is privileged since Linux 6.6.
#[inline(always)]
pub fn counter() -> u64 {
    let ticks: u64;
    // SAFETY: Linux lets every process read the time register.
    unsafe { asm!("rdtime {ticks}", ticks = out(reg) ticks, options(nostack)) };
    ticks
}

#[inline(never)]
pub fn multiply_chain(rounds: NonZeroU32) -> usize {
    let mut value = SEED;
    // SAFETY: touches only the registers named, and ends because the count is not zero.
    unsafe {
        asm!(
            ".p2align 6", "2:", ".rept {length}", "mul {value}, {value}, {operand}", ".endr", "addi {rounds}, {rounds}, -1", "bnez {rounds}, 2b",
            value = inout(reg) value, operand = in(reg) OPERAND, rounds = inout(reg) rounds.get() as usize => _,
            length = const CHAIN_LENGTH, options(nostack),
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
            ".p2align 6", "2:", ".rept {length}", "add {value}, {value}, {operand}", ".endr", "addi {rounds}, {rounds}, -1", "bnez {rounds}, 2b",
            value = inout(reg) value, operand = in(reg) OPERAND, rounds = inout(reg) rounds.get() as usize => _,
            length = const CHAIN_LENGTH, options(nostack),
        );
    }
    value
}

pub fn heavy_kernel() -> HeavyKernel {
    PORTABLE_KERNEL
}
