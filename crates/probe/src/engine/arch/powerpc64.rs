//! 64-bit POWER.

use std::arch::asm;

use super::{HeavyKernel, KnownCycles};

/// By the compilers' scheduling models, a dependent add takes one cycle on POWER7 and POWER8, and two from POWER9 on.
/// They disagree on POWER8, so the rating checks the reading against the kernel's clock.
pub fn known_cycles() -> KnownCycles {
    const POWER7_AND_8: [u64; 5] = [0x3f, 0x4a, 0x4b, 0x4c, 0x4d];
    let version: u64;
    // SAFETY: Linux answers this for every process. It names the real processor, also in a compatibility mode.
    unsafe { asm!("mfpvr {version}", version = out(reg) version, options(nomem, nostack)) };
    KnownCycles { add: if POWER7_AND_8.contains(&(version >> 16 & 0xffff)) { 1 } else { 2 }, least_multiply: None }
}

#[inline(always)]
pub fn counter() -> u64 {
    let ticks: u64;
    // SAFETY: every process may read the time base.
    unsafe { asm!("isync", "mftb {ticks}", "isync", ticks = out(reg) ticks, options(nostack)) };
    ticks
}

// POWER10 fuses two dependent `add`s into one operation, but not two `subf`s.
chains! {
    multiply: "mulld {value}, {value}, {operand}",
    add: "subf {value}, {operand}, {value}",
    parallel: r"subf \v, {operand}, \v",
    jump: "b 3f",
    repeat: ["addic. {rounds}, {rounds}, -1", "bne 2b"],
    clobbers: ["cr0", "xer"],
}

pub fn heavy_kernel() -> HeavyKernel {
    HeavyKernel { name: "scalar FMA", run: multiply_adds }
}

multiply_adds!(
    freg,
    (super::SWING, super::OFFSET),
    std::convert::identity,
    [r"fmadds \v, \v, {swing}, {offset}"],
    ["addic. {rounds}, {rounds}, -1", "bne 2b"],
    ["cr0", "xer"]
);
