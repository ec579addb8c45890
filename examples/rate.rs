//! Rates this machine, or a capture: `cargo run --example rate [CAPTURE]`.

use std::path::PathBuf;

use truehz::{Basis, Mhz, Options};

fn shown(mhz: Option<Mhz>) -> String {
    mhz.map_or("unknown".into(), |mhz| format!("{mhz} MHz"))
}

fn main() -> Result<(), truehz::Error> {
    let options = Options::new().basis(Basis::Measured);
    let figure = match std::env::args_os().nth(1).map(PathBuf::from) {
        Some(capture) => options.replay(&capture)?,
        None => options.measure()?,
    };
    println!("total {}, nominal {}", shown(figure.total()), shown(figure.totals().nominal_mhz));
    for group in figure.core_groups() {
        println!("{} x {}: {}", group.cpus.len(), group.name, shown(group.measured));
        for claim in &group.claims {
            if let Some(verdict) = claim.verdict {
                println!("  {} says {}: {verdict:?}", claim.source, shown(claim.mhz));
            }
        }
    }
    for warning in figure.coded_warnings() {
        println!("{:?}: {}", warning.code, warning.message);
    }
    Ok(())
}
