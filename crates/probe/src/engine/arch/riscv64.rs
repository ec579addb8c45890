//! 64-bit RISC-V.

use std::arch::asm;

use super::{HeavyKernel, KnownCycles};

pub fn known_cycles() -> KnownCycles {
    KnownCycles { add: 1, least_multiply: None }
}

/// `rdtime`, because `rdcycle` is privileged since Linux 6.6.
#[inline(always)]
pub fn counter() -> u64 {
    let ticks: u64;
    // SAFETY: Linux lets every process read the time register.
    unsafe { asm!("rdtime {ticks}", ticks = out(reg) ticks, options(nostack)) };
    ticks
}

chains! {
    multiply: "mul {value}, {value}, {operand}",
    add: "add {value}, {value}, {operand}",
    parallel: r"add \v, \v, {operand}",
    jump: "j 3f",
    repeat: ["addi {rounds}, {rounds}, -1", "bnez {rounds}, 2b"],
}

pub fn heavy_kernel() -> HeavyKernel {
    HeavyKernel { name: "scalar FMA", run: multiply_adds }
}

multiply_adds!(
    freg,
    (super::SWING, super::OFFSET),
    std::convert::identity,
    [r"fmadd.s \v, \v, {swing}, {offset}"],
    ["addi {rounds}, {rounds}, -1", "bnez {rounds}, 2b"]
);
