//! The benchmark that measures work done, in reference MHz. `docs/work.md` explains the unit.

#[macro_use]
#[cfg_attr(target_arch = "x86_64", path = "isa/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "isa/aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "isa/arm.rs")]
#[cfg_attr(target_arch = "powerpc64", path = "isa/powerpc64.rs")]
#[cfg_attr(target_arch = "riscv64", path = "isa/riscv64.rs")]
#[cfg_attr(target_arch = "s390x", path = "isa/s390x.rs")]
mod isa;

mod data;
mod kernels;
#[cfg(test)]
mod reference;
mod tally;

use data::{DATA, Data, Scratch, Xorshift};
pub(super) use tally::Tally;

use super::counter::timed;

/// The number of seeds that each kernel cycles through. That makes about 300,000 data-dependent branches, more than any
/// branch predictor can memorise.
const TASKS: u32 = 64;
const KERNEL_COUNT: usize = 5;

#[derive(Clone, Copy)]
struct Kernel {
    run: fn(&Data, &mut Scratch, u32) -> u32,
    /// The expected checksum of the kernel's results over all tasks.
    checksum: u32,
}

const KERNELS: [Kernel; KERNEL_COUNT] = [
    Kernel { run: kernels::hash_words, checksum: 0x90d5_e290 },
    Kernel { run: kernels::find_matches, checksum: 0x9773_881f },
    Kernel { run: kernels::sort_numbers, checksum: 0xf0dd_8baf },
    Kernel { run: kernels::search_table, checksum: 0x92b6_d534 },
    Kernel { run: kernels::scan_lines, checksum: 0x07cb_3248 },
];

fn seed_of(task: u32) -> u32 {
    Xorshift((task + 1).wrapping_mul(data::MULTIPLIER)).next()
}

fn folded(sum: u32, result: u32) -> u32 {
    sum.rotate_left(5).wrapping_add(result)
}

/// One thread's progress through the tasks.
pub(super) struct Workload {
    data: &'static Data,
    scratch: Vec<Scratch>,
    task: u32,
    sums: [u32; KERNEL_COUNT],
    /// Whether the checksums matched after every full pass over the tasks; `None` until the first pass ends.
    pub is_right: Option<bool>,
}

impl Workload {
    pub(super) fn new() -> Self {
        Self { data: &DATA, scratch: vec![[0; _]; KERNEL_COUNT], task: 0, sums: [0; _], is_right: None }
    }

    /// Runs each kernel once, and gives the ticks that each took.
    pub(super) fn round(&mut self) -> [i64; KERNEL_COUNT] {
        let seed = seed_of(self.task);
        let ticks = std::array::from_fn(|index| {
            let mut result = 0;
            let ticks = timed(|| result = (KERNELS[index].run)(self.data, &mut self.scratch[index], seed));
            self.sums[index] = folded(self.sums[index], result);
            ticks
        });
        self.task += 1;
        if self.task == TASKS {
            self.is_right = Some(self.is_right != Some(false) && self.sums == KERNELS.map(|kernel| kernel.checksum));
            (self.task, self.sums) = (0, [0; _]);
            // Only the match finder keeps anything from task to task.
            self.scratch[1].fill(0);
        }
        ticks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `scripts/check-work` counts the instructions of this test.
    #[test]
    fn results_are_checked_after_each_cycle_of_tasks() {
        let mut workload = Workload::new();
        let mut after_cycle = |spoil: u32| {
            workload.sums[2] ^= spoil;
            (0..TASKS).for_each(|_| _ = workload.round());
            workload.is_right
        };
        assert_eq!([0, 0, 1, 0].map(&mut after_cycle), [Some(true), Some(true), Some(false), Some(false)]);
    }
}
