//! IBM Z.

use std::arch::asm;

use super::{HeavyKernel, KnownCycles};

pub fn known_cycles() -> KnownCycles {
    KnownCycles { add: 1, least_multiply: None }
}

/// The time-of-day clock. `bcr 14, 0` waits for earlier instructions.
#[inline(always)]
pub fn counter() -> u64 {
    let mut ticks = 0u64;
    // SAFETY: `stckf` is unprivileged, and stores eight bytes at the address of `ticks`.
    unsafe { asm!("bcr 14, 0", "stckf 0({ticks})", ticks = in(reg_addr) &raw mut ticks, options(nostack)) };
    ticks
}

chains! {
    multiply: "msgr {value}, {operand}",
    add: "agr {value}, {operand}",
    parallel: r"agr \v, {operand}",
    jump: "j 3f",
    repeat: ["brctg {rounds}, 2b"],
}

pub fn heavy_kernel() -> HeavyKernel {
    HeavyKernel { name: "scalar FMA", run: multiply_adds }
}

multiply_adds!(
    freg,
    (super::SWING, super::OFFSET),
    std::convert::identity,
    [r"maebr \v, {swing}, {offset}"],
    ["brctg {rounds}, 2b"]
);
