//! 64-bit Arm. The multiply chain depends on a factor, not on an accumulator, which the core would forward early.

use std::arch::asm;
use std::num::NonZeroU32;

use super::{HeavyKernel, KnownCycles, OFFSET, SWING};

pub fn known_cycles() -> KnownCycles {
    KnownCycles { add: 1, least_multiply: None }
}

#[inline(always)]
pub fn counter() -> u64 {
    let ticks: u64;
    // SAFETY: Linux and macOS let every process read the virtual counter.
    unsafe { asm!("isb", "mrs {ticks}, cntvct_el0", "isb", ticks = out(reg) ticks, options(nostack)) };
    ticks
}

chains! {
    multiply: "mul {value}, {value}, {operand}",
    add: "add {value}, {value}, {operand}",
    parallel: r"add \v, \v, {operand}",
    jump: "b 3f",
    repeat: ["subs {rounds}, {rounds}, #1", "b.ne 2b"],
}

pub fn heavy_kernel() -> HeavyKernel {
    HeavyKernel { name: "NEON FMA", run: fma }
}

/// The heavy load. 16 sums fill four FMA units of 4-cycle latency. In assembly, so the build profile cannot change it.
#[inline(never)]
fn fma(rounds: NonZeroU32) -> f32 {
    let sum: f32;
    // SAFETY: NEON is in the baseline of every target that this is built for. The C ABI clobbers every register written.
    unsafe {
        asm!(
            "dup v0.4s, v0.s[0]", "dup v1.4s, v1.s[0]",
            ".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31",
            r"mov v\n\().16b, v1.16b",
            ".endr",
            "2:",
            ".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31",
            r"fmla v\n\().4s, v0.4s, v1.4s",
            ".endr",
            "subs w0, w0, #1", "b.ne 2b",
            in("v0") SWING, in("v1") OFFSET, in("w0") rounds.get(), lateout("v31") sum,
            clobber_abi("C"), options(nomem, nostack),
        );
    }
    sum
}
