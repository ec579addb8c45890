//! IBM Z.

use std::arch::asm;
use std::num::NonZeroU32;

use super::{CHAIN_LENGTH, HeavyKernel, OPERAND, PORTABLE_KERNEL, SEED};

pub const ADD_CYCLES: u32 = 1;

/// The time-of-day clock. `bcr 14, 0` waits for earlier instructions.
#[inline(always)]
pub fn counter() -> u64 {
    let mut ticks = 0u64;
    // SAFETY: `stckf` is unprivileged, and stores eight bytes at the address of `ticks`.
    unsafe { asm!("bcr 14, 0", "stckf 0({ticks})", ticks = in(reg_addr) &raw mut ticks, options(nostack)) };
    ticks
}

#[inline(never)]
pub fn multiply_chain(rounds: NonZeroU32) -> usize {
    let mut value = SEED;
    // SAFETY: touches only the registers named, and ends because the count is not zero.
    unsafe {
        asm!(
            ".p2align 6", "2:", ".rept {length}", "msgr {value}, {operand}", ".endr", "brctg {rounds}, 2b",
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
            ".p2align 6", "2:", ".rept {length}", "agr {value}, {operand}", ".endr", "brctg {rounds}, 2b",
            value = inout(reg) value, operand = in(reg) OPERAND, rounds = inout(reg) rounds.get() as usize => _,
            length = const CHAIN_LENGTH, options(nostack),
        );
    }
    value
}

pub fn heavy_kernel() -> HeavyKernel {
    PORTABLE_KERNEL
}
