//! Parsers for the values of flags.

use std::time::Duration;

use clap::builder::PossibleValue;

use crate::model::cpuset::CpuSet;
use crate::model::measurement::Load;
use crate::model::units::Mhz;
use crate::nomad::fleet::Flag;
use crate::nomad::scheduler::DeviceLabel;
use crate::probe::DURATIONS;
use crate::rating::{Basis, Source};

#[derive(Clone)]
pub(super) enum Cpus {
    All,
    Listed(CpuSet),
}

pub(super) fn cpus(text: &str) -> Result<Cpus, String> {
    if text == "all" { Ok(Cpus::All) } else { text.parse().map(Cpus::Listed).map_err(|error| error.to_string()) }
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| DURATIONS.contains(duration));
    duration.ok_or_else(|| "give a time from 10ms to 24h, with its unit, such as 500ms, 2s or 10m".into())
}

pub(super) fn interval(text: &str) -> Result<Duration, String> {
    let interval = duration(text).ok().filter(|interval| *interval >= Duration::from_millis(100));
    interval.ok_or_else(|| "give a time from 100ms to 24h, with its unit, such as 500ms or 5s".into())
}

fn clock_up_to(text: &str, most: u32) -> Result<Mhz, String> {
    let mhz = text.parse().ok().filter(|mhz| (1.0..=f64::from(most)).contains(mhz));
    mhz.and_then(Mhz::new).ok_or_else(|| format!("give a number of MHz from 1 to {most}"))
}

fn whole(mhz: Mhz) -> Result<Mhz, String> {
    mhz.truncated().filter(|whole| *whole == mhz).ok_or_else(|| "give a whole number of MHz, such as 2400".into())
}

pub(super) fn clock(text: &str) -> Result<Mhz, String> {
    // Below this it was meant in GHz, and would round to a rating of nothing.
    clock_up_to(text, 20_000)
        .and_then(|mhz| if mhz.whole() >= 25 { Ok(mhz) } else { Err("give it in MHz, such as 2400".into()) })
}

/// A clock in MHz, or with its unit.
pub(super) fn clock_with_unit(text: &str) -> Result<Mhz, String> {
    let lower = text.to_ascii_lowercase();
    let (number, factor) =
        lower.strip_suffix("ghz").map_or((lower.trim_end_matches("mhz"), 1.0), |number| (number, 1000.0));
    let mhz =
        number.trim().parse::<f64>().ok().map(|number| number * factor).filter(|mhz| (25.0..=20_000.0).contains(mhz));
    mhz.and_then(Mhz::new).ok_or_else(|| "give a clock from 25 MHz to 20 GHz, such as 3700, 3700MHz or 3.7GHz".into())
}

pub(super) fn mhz_per_cpu(text: &str) -> Result<Mhz, String> {
    whole(clock_up_to(text, 100_000)?)
}

pub(super) fn total_mhz(text: &str) -> Result<Mhz, String> {
    whole(clock_up_to(text, 1_000_000_000)?)
}

/// As a fraction. A bare number below 1 could be meant either way, so it needs its sign.
pub(super) fn percent(text: &str) -> Result<f64, String> {
    let is_clear = |percent: &f64| text.ends_with('%') || *percent == 0.0 || *percent > 1.0;
    let percent = text
        .trim_end_matches('%')
        .trim()
        .parse()
        .ok()
        .filter(|percent| (0.0..=100.0).contains(percent))
        .filter(is_clear);
    percent.map(|percent| percent / 100.0).ok_or_else(|| "give a percentage from 0% to 100%, such as 15%".into())
}

pub(super) fn device_count(text: &str) -> Result<(DeviceLabel, u64), String> {
    let (label, count) = text.rsplit_once('=').ok_or("give DEVICE=COUNT, such as 'nvidia/gpu/Tesla T4=2'")?;
    let count: u32 = count
        .trim()
        .parse()
        .map_err(|_| "the count must be 0, which forbids the device, or more. For no limit, leave the device out")?;
    Ok((label.parse::<DeviceLabel>().map_err(|error| error.to_string())?, count.into()))
}

/// Lets clap list and parse an enum by the names that it has in JSON.
macro_rules! choices {
    ($type:ty, $($variant:ident $help:literal),+ $(,)?) => {
        impl clap::ValueEnum for $type {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant),+]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                let (_, help) = [$((Self::$variant, $help)),+].into_iter().find(|(variant, _)| variant == self)?;
                Some(PossibleValue::new(self.to_string()).help(help))
            }
        }
    };
}

choices!(
    Load,
    Light "Integer instructions only",
    Heavy "Vector arithmetic, which reaches the processor's power limits",
);

choices!(
    Basis,
    Measured "The clock that the CPUs sustained",
    Nominal "The base clock that the machine reports, which turbo does not move",
    Delivered "The measured clock, less the time that the hypervisor took",
    Work "How fast the CPUs run a fixed workload, in reference MHz",
);

/// As `choices`, for all the variants of an enum, without help.
macro_rules! plain_choices {
    ($($type:ty),+) => {$(
        impl clap::ValueEnum for $type {
            fn value_variants<'a>() -> &'a [Self] {
                <Self as strum::VariantArray>::VARIANTS
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(PossibleValue::new(self.to_string()))
            }
        }
    )+};
}

plain_choices!(Source, Flag);
