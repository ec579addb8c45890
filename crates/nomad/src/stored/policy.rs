//! A policy as the text that a drop-in and a node's meta hold, such as `basis=work load=heavy`.

use truehz_core::rating::{Override, Policy, Scale, Source};
use truehz_probe::measurement::Load;
use truehz_probe::units::Mhz;

/// Each option that is not at its default, by its flag's name. The basis is always there.
pub fn options(policy: &Policy) -> Vec<(&'static str, String)> {
    let mut options = vec![("basis", policy.basis.to_string())];
    if policy.sources != Source::default_order() {
        options.push(("sources", policy.sources.iter().map(Source::to_string).collect::<Vec<_>>().join(",")));
    }
    if policy.scale != Scale::ONE {
        options.push(("scale", policy.scale.to_string()));
    }
    if policy.load != Load::default() {
        options.push(("load", policy.load.to_string()));
    }
    options.extend(policy.cpus.as_ref().map(|cpus| ("cpus", cpus.to_string())));
    options.extend(policy.fixed.map(|fixed| match fixed {
        Override::PerCpu(mhz) => ("mhz-per-cpu", mhz.to_string()),
        Override::Total(mhz) => ("total-mhz", mhz.to_string()),
    }));
    options
}

/// Defaults are left out, so that a new option does not change what is stored.
pub fn to_text(policy: &Policy) -> String {
    options(policy).iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

pub fn parse(text: &str) -> Option<Policy> {
    let mut policy = Policy::default();
    let whole = |mhz: &str| Mhz::from_whole(mhz.parse().ok()?);
    for option in text.split(' ') {
        match option.split_once('=')? {
            ("basis", name) => policy.basis = name.parse().ok()?,
            ("sources", names) => {
                policy.sources = names.split(',').map(|name| name.parse().ok()).collect::<Option<_>>()?
            }
            ("scale", factor) => policy.scale = factor.parse().ok()?,
            ("load", name) => policy.load = name.parse().ok()?,
            ("cpus", list) => policy.cpus = Some(list.parse().ok()?),
            ("mhz-per-cpu", mhz) => policy.fixed = Some(Override::PerCpu(whole(mhz)?)),
            ("total-mhz", mhz) => policy.fixed = Some(Override::Total(whole(mhz)?)),
            _ => return None,
        }
    }
    Some(policy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn policies_are_read_back() {
        for text in [
            "basis=measured",
            "basis=measured scale=0.588",
            "basis=work sources=brand,cpuinfo load=heavy cpus=0-3,8 mhz-per-cpu=2400",
            "basis=nominal total-mhz=9",
        ] {
            assert_eq!(to_text(&parse(text).unwrap()), text);
        }
    }
}
