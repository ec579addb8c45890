//! A small benchmark harness, which tells a slower program from a slower machine.
//!
//! ```sh
//! cargo run --release -p truehz-probe --features serde --example harness before.json   # saves the results
//! cargo run --release -p truehz-probe --features serde --example harness before.json   # later: compares with them
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::path::PathBuf;

use truehz_probe::Watched;

const BENCHMARKS: [(&str, fn()); 2] = [("sort", sort), ("format", format)];

fn sort() {
    for round in 0..3u64 {
        let mut numbers: Vec<u64> = (round..1_000_000).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
        numbers.sort_unstable();
        black_box(numbers);
    }
}

fn format() {
    (0..5_000_000).for_each(|n| drop(black_box(f64::from(n).to_string())));
}

fn percent(change: Option<f64>) -> String {
    change.map_or("unknown".into(), |change| format!("{:+.1}%", change * 100.0))
}

fn main() -> Result<(), Box<dyn Error>> {
    let file = PathBuf::from(std::env::args_os().nth(1).ok_or("give a file for the results")?);
    let earlier: BTreeMap<String, Watched> =
        if file.exists() { serde_json::from_slice(&fs::read(&file)?)? } else { BTreeMap::new() };
    let mut results = BTreeMap::new();
    for (name, benchmark) in BENCHMARKS {
        let ((), now) = truehz_probe::watch(benchmark)?;
        let cycles = now.cycles().map_or("unknown".into(), |cycles| format!("{:.0} million", cycles / 1e6));
        println!("{name}: {:.2?}, {cycles} cycles", now.wall_time());
        if let Some(before) = earlier.get(name) {
            let time = now.wall_time().div_duration_f64(before.wall_time()) - 1.0;
            let cycles = now.cycles().zip(before.cycles()).map(|(now, before)| now / before - 1.0);
            let machine = now.speed_change_since(before);
            println!(
                "  time {}, cycles {}, the machine's speed {}",
                percent(Some(time)),
                percent(cycles),
                percent(machine)
            );
        }
        results.insert(name, now);
    }
    if earlier.is_empty() {
        fs::write(file, serde_json::to_vec_pretty(&results)?)?;
    }
    Ok(())
}
