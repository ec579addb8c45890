//! All of the assembly. Each architecture's file exports the same items:
//!
//! - `counter()`: a steady counter, read only after earlier instructions have finished.
//! - `multiply_chain(rounds)` and `add_chain(rounds)`: `rounds` times [`CHAIN_LENGTH`] instructions, each of which
//!   needs the result of the one before. Operands are registers, because some cores fold immediates away.
//! - `parallel_adds(rounds)`: as many adds, in eight chains that the core can run side by side. A jump follows
//!   every eight. A sibling thread that takes few adders, but half of the instruction fetch, then slows them as it slows programs.
//! - `known_cycles()`: the latency of that add, and any lower bound on the multiply's. Nothing else is assumed.
//! - `heavy_kernel()`: the widest vector load that this processor can run.
//!
//! `scripts/check-chains` finds the chains in the disassembly by their names, so they are never inlined.

#![allow(unsafe_code)]

/// Makes the chains from an architecture's instructions. `repeat` counts `{rounds}` down, and branches back to `2b`.
/// `parallel` is the add again, on the register `\v`. `jump` branches to `3f`.
macro_rules! chains {
    (multiply: $multiply:literal, add: $add:literal, parallel: $parallel:literal, jump: $jump:literal, repeat: $repeat:tt, $(clobbers: $clobbers:tt,)?) => {
        chains!(multiply_chain, $multiply, $repeat $(, $clobbers)?);
        chains!(add_chain, $add, $repeat $(, $clobbers)?);
        chains!(@parallel $parallel, $jump, $repeat $(, $clobbers)?);
    };
    (@parallel $instruction:literal, $jump:literal, [$($repeat:literal),+] $(, [$($clobber:tt),+])?) => {
        #[inline(never)]
        pub fn parallel_adds(rounds: std::num::NonZeroU32) -> usize {
            let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = [super::SEED; 8];
            // SAFETY: it touches only the registers named, and ends because the count is not zero.
            unsafe {
                std::arch::asm!(
                    ".p2align 6", "2:", ".rept {length}",
                    ".irp v, {a}, {b}, {c}, {d}, {e}, {f}, {g}, {h}", $instruction, ".endr",
                    $jump, "3:", ".endr", $($repeat,)+
                    a = inout(reg) a, b = inout(reg) b, c = inout(reg) c, d = inout(reg) d,
                    e = inout(reg) e, f = inout(reg) f, g = inout(reg) g, h = inout(reg) h,
                    operand = in(reg) super::OPERAND,
                    rounds = inout(reg) rounds.get() as usize => _,
                    length = const super::CHAIN_LENGTH / 8,
                    $($(out($clobber) _,)+)?
                    options(nostack),
                );
            }
            [a, b, c, d, e, f, g, h].into_iter().fold(0, usize::wrapping_add)
        }
    };
    ($name:ident, $instruction:literal, [$($repeat:literal),+] $(, [$($clobber:tt),+])?) => {
        #[inline(never)]
        pub fn $name(rounds: std::num::NonZeroU32) -> usize {
            let mut value = super::SEED;
            // SAFETY: it touches only the registers named, and ends because the count is not zero.
            unsafe {
                std::arch::asm!(
                    ".p2align 6", "2:", ".rept {length}", $instruction, ".endr", $($repeat,)+
                    value = inout(reg) value,
                    operand = in(reg) super::OPERAND,
                    rounds = inout(reg) rounds.get() as usize => _,
                    length = const super::CHAIN_LENGTH,
                    $($(out($clobber) _,)+)?
                    options(nostack),
                );
            }
            value
        }
    };
}

/// Makes `multiply_adds`, a heavy load of twelve independent sums. That fills two units of six cycles' latency.
/// `instruction` works on the register `\v`, with `{swing}` and `{offset}`, which are `values` in registers of that class.
/// `first_lane` takes the result from such a value.
#[cfg_attr(target_arch = "aarch64", expect(unused_macros, reason = "NEON is always there"))]
macro_rules! multiply_adds {
    ($class:ident, $values:expr, $first_lane:expr, [$($instruction:literal),+], [$($repeat:literal),+] $(, [$($clobber:tt),+])?) => {
        #[inline(never)]
        fn multiply_adds(rounds: std::num::NonZeroU32) -> f32 {
            let (swing, offset) = $values;
            let mut sum = offset;
            // SAFETY: it touches only the registers named, and ends because the count is not zero.
            unsafe {
                std::arch::asm!(
                    "2:",
                    ".irp v, {a}, {b}, {c}, {d}, {e}, {f}, {g}, {h}, {i}, {j}, {k}, {l}", $($instruction,)+ ".endr",
                    $($repeat,)+
                    a = inout($class) sum, b = inout($class) offset => _, c = inout($class) offset => _,
                    d = inout($class) offset => _, e = inout($class) offset => _, f = inout($class) offset => _,
                    g = inout($class) offset => _, h = inout($class) offset => _, i = inout($class) offset => _,
                    j = inout($class) offset => _, k = inout($class) offset => _, l = inout($class) offset => _,
                    swing = in($class) swing,
                    offset = in($class) offset,
                    rounds = inout(reg) rounds.get() as usize => _,
                    $($(out($clobber) _,)+)?
                    options(nomem, nostack),
                );
            }
            $first_lane(sum)
        }
    };
}

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "arm.rs")]
#[cfg_attr(target_arch = "powerpc64", path = "powerpc64.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv64.rs")]
#[cfg_attr(target_arch = "s390x", path = "s390x.rs")]
mod native;

use std::num::NonZeroU32;

pub(super) use native::{add_chain, counter, heavy_kernel, known_cycles, multiply_chain, parallel_adds};

use super::estimator::KnownCycles;

/// Instructions per loop iteration: enough that the loop's own two instructions cost under 1% on a single-issue core.
pub(super) const CHAIN_LENGTH: u32 = 256;

/// The chains' start value and operand. Large and odd, so that no product is zero and no multiplier can finish early.
const SEED: usize = usize::MAX / 7 * 4 + 1;
const OPERAND: usize = (usize::MAX / 11 * 8) | 1;

/// Operands for the heavy kernels that keep the sums changing, and far from overflow, so that bits keep switching.
const SWING: f32 = -0.999_999;
const OFFSET: f32 = 1.234_567;

/// Independent floating-point work that draws as much power as it can.
#[derive(Clone, Copy)]
pub(super) struct HeavyKernel {
    pub name: &'static str,
    /// Returns one of its sums, by which a test can tell that every round ran.
    pub run: fn(NonZeroU32) -> f32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_of_a_chain_runs() {
        for rounds in [1, 2, 7] {
            let steps = rounds * CHAIN_LENGTH;
            let rounds = NonZeroU32::new(rounds).unwrap();
            // x86-64 multiplies in 32 bits.
            let low = |value: usize| value & 0xffff_ffff;
            assert_eq!(low(multiply_chain(rounds)), low(SEED.wrapping_mul(OPERAND.wrapping_pow(steps))));
            let step = if cfg!(target_arch = "powerpc64") { OPERAND.wrapping_neg() } else { OPERAND };
            assert_eq!(add_chain(rounds), SEED.wrapping_add(step.wrapping_mul(steps as usize)));
            assert_eq!(parallel_adds(rounds), SEED.wrapping_mul(8).wrapping_add(step.wrapping_mul(steps as usize)));
        }
    }

    #[test]
    fn every_round_of_a_heavy_kernel_runs() {
        let step = |sum: f32| {
            if cfg!(any(target_arch = "aarch64", target_arch = "arm", target_arch = "s390x")) {
                sum + SWING * OFFSET
            } else {
                sum * SWING + OFFSET
            }
        };
        let kernels = cfg_select! { any(target_arch = "x86_64", target_arch = "arm") => [heavy_kernel(), native::BASELINE], _ => [heavy_kernel()], };
        for rounds in [1, 2, 7] {
            let expected = (0..rounds).fold(OFFSET, |sum, _| step(sum));
            for kernel in kernels {
                let found = (kernel.run)(NonZeroU32::new(rounds).unwrap());
                // A fused multiply-add rounds once, and `step` twice. One round more or less moves the sum by over 1.
                assert!(
                    (found - expected).abs() < 1e-3,
                    "{rounds} rounds of {} give {found}, not {expected}",
                    kernel.name
                );
            }
        }
    }

    #[test]
    fn the_counter_advances_across_the_heavy_kernel() {
        let before = counter();
        (heavy_kernel().run)(NonZeroU32::new(50_000).unwrap());
        assert!(counter() > before);
    }
}
