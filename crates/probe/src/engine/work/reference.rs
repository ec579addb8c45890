//! The benchmark kernels in plain Rust, to test each processor's assembly against.

use super::data::{DATA, Data, MULTIPLIER, Scratch};
use super::{KERNELS, TASKS, seed_of};

fn advance(state: &mut u32) -> u32 {
    *state = state.wrapping_mul(MULTIPLIER).wrapping_add(1);
    *state
}

fn hash_words(data: &Data, _: &mut Scratch, mut seed: u32) -> u32 {
    let mut sum = 0u32;
    for _ in 0..1024 {
        let mut first = 0u32;
        let mut second = 0u32;
        for byte in &data.text[advance(&mut seed) as usize >> 16..] {
            first = (first ^ u32::from(*byte)).wrapping_mul(MULTIPLIER);
            second = second.wrapping_mul(33).wrapping_add((*byte).into());
            if *byte <= b' ' {
                break;
            }
        }
        sum = sum.wrapping_add(first ^ second);
    }
    sum
}

fn find_matches(data: &Data, last_seen: &mut Scratch, seed: u32) -> u32 {
    let mut at = seed >> 16;
    let mut sum = 0u32;
    for _ in 0..1024 {
        let here = &data.text[at as usize..];
        let slot = u32::from_be_bytes([0, here[0], here[1], here[2]]).wrapping_mul(MULTIPLIER) >> 20;
        let there = &data.text[std::mem::replace(&mut last_seen[slot as usize], at) as usize..];
        at += (0..16u32).take_while(|index| here[*index as usize] == there[*index as usize]).map(|_| 1).sum::<u32>();
        sum = sum.wrapping_add(at);
        at = (at + 1) & 0xffff;
    }
    sum
}

fn sort_numbers(_: &Data, _: &mut Scratch, mut seed: u32) -> u32 {
    let mut numbers: Vec<u32> = (0..256).map(|_| advance(&mut seed)).collect();
    numbers.sort_unstable();
    numbers.into_iter().fold(0, |sum, number| sum.wrapping_mul(MULTIPLIER).wrapping_add(number))
}

fn search_table(data: &Data, _: &mut Scratch, mut seed: u32) -> u32 {
    let place = |key| data.table.partition_point(|entry| *entry <= key).saturating_sub(1);
    (0..192).map(|_| 4 * u32::try_from(place(advance(&mut seed))).unwrap()).sum()
}

fn scan_lines(data: &Data, _: &mut Scratch, seed: u32) -> u32 {
    let mut line = 0u32;
    let mut mixed = 0u32;
    let mut sum = 0u32;
    for byte in &data.text[seed as usize >> 17..][..16 * 768] {
        line += u32::from(*byte);
        mixed ^= line;
        sum = sum.wrapping_add(mixed);
        if *byte < b' ' {
            (sum, line) = (sum.wrapping_add(1), 0);
        }
    }
    sum
}

fn checksum(run: fn(&Data, &mut Scratch, u32) -> u32) -> u32 {
    let mut scratch = [0; _];
    (0..TASKS).fold(0, |sum, task| super::folded(sum, run(&DATA, &mut scratch, seed_of(task))))
}

#[test]
fn each_kernel_does_what_its_twin_in_rust_does() {
    let twins = [hash_words, find_matches, sort_numbers, search_table, scan_lines].map(checksum);
    assert_eq!(KERNELS.map(|kernel| checksum(kernel.run)), twins);
    assert_eq!(KERNELS.map(|kernel| kernel.checksum), twins);
}
