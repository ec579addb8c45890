//! 32-bit Arm.

use std::arch::asm;
use std::num::NonZeroU32;

use super::{HeavyKernel, KnownCycles, OFFSET, SWING};

pub fn known_cycles() -> KnownCycles {
    KnownCycles { add: 1, least_multiply: None }
}

/// The monotonic clock, because reading the architected counter is an illegal instruction on many boards.
#[inline(always)]
pub fn counter() -> u64 {
    u64::try_from(crate::sys::monotonic().as_nanos()).unwrap_or(0)
}

chains! {
    multiply: "mul {value}, {value}, {operand}",
    add: "add {value}, {value}, {operand}",
    parallel: r"add \v, \v, {operand}",
    jump: "b 3f",
    repeat: ["subs {rounds}, {rounds}, #1", "bne 2b"],
}

pub fn heavy_kernel() -> HeavyKernel {
    const HWCAP_NEON: libc::c_ulong = 1 << 12;
    // SAFETY: getauxval only reads the process's auxiliary vector.
    if unsafe { libc::getauxval(libc::AT_HWCAP) } & HWCAP_NEON == 0 {
        return BASELINE;
    }
    HeavyKernel { name: "NEON multiply-add", run: multiply_add_neon }
}

/// For processors without NEON.
pub(super) const BASELINE: HeavyKernel = HeavyKernel { name: "VFP multiply-add", run: multiply_adds };

multiply_adds!(
    sreg,
    (SWING, OFFSET),
    std::convert::identity,
    [r"vmla.f32 \v, {swing}, {offset}"],
    ["subs {rounds}, {rounds}, #1", "bne 2b"]
);

/// The heavy load. It is in assembly because the NEON intrinsics are not stable on this architecture.
#[inline(never)]
fn multiply_add_neon(rounds: NonZeroU32) -> f32 {
    let sum: u32;
    // SAFETY: the kernel reported NEON. Only q0, q1 and q8 to q15 are written, which the C ABI lets a callee clobber.
    unsafe {
        asm!(
            ".fpu neon", "vdup.32 q0, r1", "vdup.32 q1, r2",
            ".irp sum, q8, q9, q10, q11, q12, q13, q14, q15", r"vdup.32 \sum, r2", ".endr",
            "2:", ".irp sum, q8, q9, q10, q11, q12, q13, q14, q15", r"vmla.f32 \sum, q0, q1", ".endr",
            "subs r0, r0, #1", "bne 2b",
            "vmov.32 r0, d30[0]",
            inout("r0") rounds.get() => sum, in("r1") SWING.to_bits(), in("r2") OFFSET.to_bits(),
            clobber_abi("C"), options(nomem, nostack),
        );
    }
    f32::from_bits(sum)
}
