//! x86-64. The multiply is 32 bits wide, which takes three cycles on almost every core.

use std::arch::asm;
use std::arch::x86_64::{__m128, _mm_cvtss_f32, _mm_set1_ps};
use std::num::NonZeroU32;

use super::{HeavyKernel, KnownCycles, OFFSET, SWING};

/// By InstLatx64's tables, no core of Intel's or AMD's multiplies in under three cycles. Zhaoxin's take two.
pub fn known_cycles() -> KnownCycles {
    let vendor = raw_cpuid::CpuId::new().get_vendor_info();
    let is_known =
        vendor.is_some_and(|vendor| ["GenuineIntel", "AuthenticAMD", "HygonGenuine"].contains(&vendor.as_str()));
    KnownCycles { add: 1, least_multiply: is_known.then_some(3) }
}

/// Fenced `rdtsc`, because some guests lack `rdtscp`.
#[inline(always)]
pub fn counter() -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: every x86-64 processor has these instructions, and they write only the registers named.
    unsafe { asm!("lfence", "rdtsc", "lfence", out("eax") low, out("edx") high, options(nostack, preserves_flags)) };
    u64::from(high) << 32 | u64::from(low)
}

chains! {
    multiply: "imul {value:e}, {operand:e}",
    add: "add {value}, {operand}",
    parallel: r"add \v, {operand}",
    jump: "jmp 3f",
    repeat: ["dec {rounds}", "jnz 2b"],
}

pub fn heavy_kernel() -> HeavyKernel {
    if is_x86_feature_detected!("avx512f") {
        HeavyKernel { name: "AVX-512 FMA", run: fma::<true> }
    } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        HeavyKernel { name: "AVX2 FMA", run: fma::<false> }
    } else {
        BASELINE
    }
}

/// For processors without AVX2.
pub(super) const BASELINE: HeavyKernel = HeavyKernel { name: "SSE multiply and add", run: multiply_adds };

fn four_times(value: f32) -> __m128 {
    // SAFETY: every x86-64 processor has SSE.
    unsafe { _mm_set1_ps(value) }
}

fn first_of_four(values: __m128) -> f32 {
    // SAFETY: as above.
    unsafe { _mm_cvtss_f32(values) }
}

multiply_adds!(
    xmm_reg,
    (four_times(SWING), four_times(OFFSET)),
    first_of_four,
    [r"mulps \v, {swing}", r"addps \v, {offset}"],
    ["dec {rounds}", "jnz 2b"]
);

/// The heavy load. 12 sums fill two FMA units of 5-cycle latency. In assembly, so the build profile cannot change it.
#[inline(never)]
fn fma<const IS_512: bool>(rounds: NonZeroU32) -> f32 {
    let sum: f32;
    macro_rules! with_registers {
        ($mm:literal) => {
            asm!(
                concat!("vbroadcastss ", $mm, "0, xmm0"),
                concat!("vbroadcastss ", $mm, "1, xmm1"),
                ".irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13",
                concat!("vmovaps ", $mm, r"\n, ", $mm, "1"),
                ".endr",
                "2:",
                ".irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13",
                concat!("vfmadd213ps ", $mm, r"\n, ", $mm, "0, ", $mm, "1"),
                ".endr",
                "dec ecx",
                "jnz 2b",
                "vzeroupper",
                in("xmm0") SWING, in("xmm1") OFFSET, in("ecx") rounds.get(), lateout("xmm13") sum,
                clobber_abi("sysv64"), options(nomem, nostack),
            )
        };
    }
    // SAFETY: `heavy_kernel` hands this out only after detecting the features. That ABI clobbers every register written.
    unsafe { if IS_512 { with_registers!("zmm") } else { with_registers!("ymm") } }
    sum
}
