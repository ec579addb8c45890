//! The options that shape a figure, and the text in which a drop-in stores them.

use serde::de::DeserializeOwned;

use crate::model::cpuset::CpuSet;
use crate::model::measurement::Load;
use crate::model::text::label;
use crate::model::units::Mhz;
use crate::rating::{Override, Policy, Source};

#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    pub policy: Policy,
    pub load: Load,
    /// Only where they were listed.
    pub cpus: Option<CpuSet>,
}

fn named<T: DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}

impl Shape {
    /// Defaults are left out, so that a new option does not change old keys.
    pub(crate) fn key(&self) -> String {
        let Self { policy, load, cpus } = self;
        let mut parts = vec![format!("basis={}", label(&policy.basis))];
        if policy.sources != Source::default_order() {
            parts.push(format!("sources={}", policy.sources.iter().map(label).collect::<Vec<_>>().join(",")));
        }
        if *load != Load::default() {
            parts.push(format!("load={}", label(load)));
        }
        parts.extend(cpus.as_ref().map(|cpus| format!("cpus={cpus}")));
        parts.extend(policy.fixed.map(|fixed| match fixed {
            Override::PerCpu(mhz) => format!("mhz-per-cpu={mhz}"),
            Override::Total(mhz) => format!("total-mhz={mhz}"),
        }));
        parts.join(" ")
    }

    pub(super) fn from_key(key: &str) -> Option<Self> {
        let mut shape = Self::default();
        for part in key.split(' ') {
            match part.split_once('=')? {
                ("basis", name) => shape.policy.basis = named(name)?,
                ("sources", names) => shape.policy.sources = names.split(',').map(named).collect::<Option<_>>()?,
                ("load", name) => shape.load = named(name)?,
                ("cpus", list) => shape.cpus = Some(list.parse().ok()?),
                ("mhz-per-cpu", mhz) => {
                    shape.policy.fixed = Some(Override::PerCpu(Mhz::from_whole(mhz.parse().ok()?)?))
                }
                ("total-mhz", mhz) => shape.policy.fixed = Some(Override::Total(Mhz::from_whole(mhz.parse().ok()?)?)),
                _ => return None,
            }
        }
        Some(shape)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_back() {
        for key in [
            "basis=measured",
            "basis=work sources=brand,cpuinfo load=heavy cpus=0-3,8 mhz-per-cpu=2400",
            "basis=nominal total-mhz=9",
        ] {
            assert_eq!(Shape::from_key(key).unwrap().key(), key);
        }
    }
}
