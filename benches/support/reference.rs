//! A second way to measure a clock. It shares no code with the probe: it has a 64-bit multiply, an `xor` for its
//! one-cycle chain, the system's clock, and no rule that slices must agree.

#![allow(unsafe_code)]
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::arch::asm;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use core_affinity::CoreId;

use crate::support::{mean, median};

/// About 20 µs of multiplies.
const ROUNDS: u32 = 40;

/// Millions of instructions a second. The value must stay in its register: beside a busy sibling, a trip through memory
/// between rounds costs 4%.
macro_rules! rate_of {
    ($x86:literal, $arm:literal) => {{
        let (mut value, began) = (0x9e37_79b9_7f4a_7c15u64, Instant::now());
        for _ in 0..ROUNDS {
            // SAFETY: register arithmetic only.
            unsafe {
                #[cfg(target_arch = "x86_64")]
                asm!(".rept 500", $x86, ".endr", inout(reg) value, in(reg) 0xbf58_476d_1ce4_e5b9u64, options(nomem, nostack));
                #[cfg(target_arch = "aarch64")]
                asm!(".rept 500", $arm, ".endr", inout(reg) value, in(reg) 0xbf58_476d_1ce4_e5b9u64, options(nomem, nostack));
            }
        }
        std::hint::black_box(value);
        let took = began.elapsed();
        let empty = (0..3).map(|_| Instant::now().elapsed()).min().unwrap();
        f64::from(ROUNDS) * 500.0 / took.saturating_sub(empty).as_secs_f64() / 1e6
    }};
}

/// Millions of multiplies a second, now: the mean of a few slices that no interrupt hit.
pub fn burst() -> f64 {
    // The first slice after a sleep finds the caches cold.
    let slices: Vec<f64> =
        (0..9).map(|_| rate_of!("imul {0}, {1}", "mul {0}, {0}, {1}")).collect::<Vec<_>>().split_off(1);
    let fastest = slices.iter().copied().fold(0.0, f64::max);
    mean(slices.into_iter().filter(|rate| *rate > fastest * 0.95))
}

fn one_cycle_rate() -> f64 {
    (0..3).map(|_| rate_of!("xor {0}, {1}", "eor {0}, {0}, {1}")).fold(0.0, f64::max)
}

/// The cycles that a multiply takes, from ratios of the two rates. A busy sibling thread can slow the one-cycle chain
/// by over a sixth, and never makes it faster. So this rounds up, apart from a little noise.
fn whole_cycles(ratios: Vec<f64>) -> f64 {
    (median(ratios) - 0.1).ceil()
}

pub fn latency() -> f64 {
    whole_cycles((0..50).map(|_| one_cycle_rate() / burst()).collect())
}

/// One CPU's clock in MHz until `stop`, from a burst every two milliseconds. The result is the mean over time.
pub fn clock(cpu: CoreId, stop: &AtomicBool) -> f64 {
    core_affinity::set_for_current(cpu);
    let (mut bursts, mut ratios, mut last) = (Vec::new(), Vec::new(), Instant::now());
    while !stop.load(Relaxed) {
        let rate = burst();
        ratios.push(one_cycle_rate() / rate);
        let weight = std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64();
        bursts.push((rate, weight));
        std::thread::sleep(Duration::from_millis(2));
    }
    let time: f64 = bursts.iter().map(|(_, weight)| weight).sum();
    whole_cycles(ratios) * bursts.iter().map(|(rate, weight)| rate * weight).sum::<f64>() / time
}
