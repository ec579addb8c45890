//! A quick, seeded run of every fuzz target. `scripts/fuzz` runs them under libFuzzer.

mod seeds;
mod targets;

use targets::TARGETS;
use truehz_core::rating::Basis;
use truehz_core::sheet::{Reading, Sheet};
use truehz_core::stored::capture;
use truehz_core::stored::report::Saved;
use truehz_core::text;
use truehz_nomad::Version;
use truehz_nomad::quota::Spec;
use truehz_nomad::scheduler::job::Job;
use truehz_probe::sys::processor_records;

#[test]
fn mutated_inputs_break_no_invariant() {
    let pieces: [&[u8]; 13] = [
        b"\x1b[2J",
        b"\0",
        b"\n",
        b":",
        b"-",
        b"\"",
        b"\xff",
        b"4294967295",
        b"18446744073709551615",
        b"1e308",
        b"\xe2\x80\xae",
        b"${",
        b"7",
    ];
    let mut rng = fastrand::Rng::with_seed(11);
    for target in TARGETS {
        // Shown only on a failure, to name the target for `scripts/fuzz`.
        println!("target {}", target.name);
        let seeds = (target.seeds)();
        for _ in 0..300 {
            let mut bytes = seeds[rng.usize(..seeds.len())].clone();
            for _ in 0..rng.u8(..3) {
                let (from, piece) = (rng.usize(..=bytes.len()), pieces[rng.usize(..pieces.len())]);
                let to = bytes.len().min(from + [0, piece.len(), piece.len(), 400][rng.usize(..4)]);
                bytes.splice(from..to, piece.iter().copied());
            }
            (target.feed)(&bytes);
        }
    }
}

#[test]
fn the_seeds_get_past_the_first_checks() {
    let first = |seeds: fn() -> Vec<Vec<u8>>| seeds().remove(0);
    let mut tar = first(seeds::capture);
    let at = tar.windows(4).position(|bytes| bytes == b"2400").unwrap();
    tar[at] = b'3';
    let measurements = capture::from_archive(&tar[..]).unwrap().measurements;
    assert_eq!(measurements[0].as_ref().unwrap().cpus[0].sustained.unwrap().whole(), 3400);
    assert!(
        Job::parse(&first(seeds::job)).unwrap().demand("eu", &[], Version::CURRENT).is_ok()
            && Spec::parse(&text::decode(&first(seeds::quota))).is_ok()
    );
    let saved = Saved::parse(&first(seeds::report)).unwrap();
    assert!(Reading::of(&saved.assessment).unwrap().mean_on(Basis::Work).is_some());
    assert_eq!(Sheet::parse(&text::decode(&first(seeds::sheet))).unwrap().entries.len(), 2);
    assert!(processor_records::online(&first(seeds::windows)).is_some());
}
