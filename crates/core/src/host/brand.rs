//! The clock in a processor's name.

use truehz_probe::units::Mhz;

/// Parses clocks such as `@ 2.40GHz`, `1266MHz` and `1.2+ GHz`. A truncated or garbled number gives `None`.
pub fn clock(brand: &str) -> Option<Mhz> {
    let lower = brand.to_ascii_lowercase();
    let (before, scale) = [("ghz", 1000.0), ("mhz", 1.0)]
        .into_iter()
        .find_map(|(unit, scale)| Some((lower.rsplit_once(unit)?.0, scale)))?;
    let before = before.trim_end_matches([' ', '+']);
    let rest = before.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let stands_alone = rest.is_empty() || rest.ends_with([' ', '@', '(']);
    if stands_alone { Mhz::new(before[rest.len()..].parse::<f64>().ok()? * scale) } else { None }
}

/// The words of an x86 processor's name that number its model. A hypervisor's name for its machine type has none.
fn model_numbers(name: &str) -> Vec<&str> {
    let is_model = |word: &&str| word.chars().filter(char::is_ascii_digit).count() >= 3 && !word.ends_with("Hz");
    let is_x86 = name.contains("Intel") || name.contains("AMD");
    name.split([' ', '-', '@']).filter(|word| is_x86 && is_model(word)).collect()
}

/// Whether two names are clearly those of different processors.
pub(crate) fn are_different(one: &str, other: &str) -> bool {
    if clock(one).zip(clock(other)).is_some_and(|(one, other)| one != other) {
        return true;
    }
    let (one, other) = (model_numbers(one), model_numbers(other));
    !one.is_empty() && !other.is_empty() && !one.iter().any(|number| other.contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_are_read_in_each_spelling() {
        for (brand, mhz) in [
            ("Example(R) CPU X1-2345 v4 @ 2.10GHz", 2100),
            ("   Example 4 CPU 3.06GHz ", 3060),
            ("Example processor      933MHz", 933),
            ("Example L1@1600MHz", 1600),
            ("Example @ 1.3+ GHz", 1300),
            ("Example (1.5GHz Capable)", 1500),
        ] {
            assert_eq!(clock(brand), Mhz::from_whole(mhz), "{brand}");
        }
    }

    #[test]
    fn other_numbers_are_not_clocks() {
        for brand in [
            "QEMU Virtual CPU version 2.5+",
            "Example 7763 64-Core",
            "CPU @ 3>06GHz",
            "CPU @ 2,40GHz",
            "CPU @ 3.30GH",
            "GHz",
            "@ 0.00GHz",
        ] {
            assert_eq!(clock(brand), None, "{brand}");
        }
    }
}
