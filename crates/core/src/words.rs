//! Numbers and lists as they appear in sentences.

use truehz_probe::units::Mhz;

/// A count with its noun: "1 CPU", "2 CPUs".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few names, such as "a, b, c and 4 more".
pub fn listed(names: &[impl AsRef<str>], most: usize) -> String {
    let shown = names.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

/// `2.40 GHz`, or `800 MHz` for a clock under 1 GHz.
pub fn in_ghz(clock: Mhz) -> String {
    if clock.whole() < 1000 { format!("{clock} MHz") } else { format!("{:.2} GHz", clock.get() / 1000.0) }
}

/// A signed fraction in words, such as `24% below` or `0.3% above`.
pub fn above_or_below(fraction: f64) -> String {
    let percent = fraction.abs() * 100.0;
    format!("{percent:.*}% {}", usize::from(percent < 3.0), if fraction < 0.0 { "below" } else { "above" })
}

/// `2400 MHz`, or `none`.
pub fn in_mhz(value: Option<Mhz>) -> String {
    value.map_or("none".into(), |mhz| format!("{mhz} MHz"))
}

/// A change of a CPU total, such as `4000 -> 2194 MHz (-45%)`.
pub fn change_in_mhz(before: Option<u64>, after: Option<u64>) -> String {
    match (before, after) {
        (Some(before), Some(after)) if before == after => format!("{after} MHz, unchanged"),
        (Some(0), Some(after)) => format!("0 -> {after} MHz"),
        (Some(before), Some(after)) => {
            let percent = (after as f64 / before as f64 - 1.0) * 100.0;
            format!("{before} -> {after} MHz ({percent:+.*}%)", usize::from(percent.abs() < 1.0))
        }
        (Some(before), None) => format!("{before} MHz -> unknown"),
        (None, Some(after)) => format!("unknown -> {after} MHz"),
        (None, None) => "unknown".into(),
    }
}

/// A signed fraction as a percentage, such as `-16.6%`.
pub fn signed_percent(fraction: f64) -> String {
    // Adding zero turns -0.0 into 0.0.
    format!("{:+.1}%", (fraction * 1000.0).round() / 10.0 + 0.0)
}

/// One number, or the range of several: `800`, or `1600-2100`.
pub fn range(values: impl IntoIterator<Item = u64>) -> String {
    let values: std::collections::BTreeSet<u64> = values.into_iter().collect();
    match (values.first(), values.last()) {
        (Some(low), Some(high)) if low != high => format!("{low}-{high}"),
        (only, _) => only.map(u64::to_string).unwrap_or_default(),
    }
}
