//! Parsers for the values of flags.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::VariantArray;
use truehz_core::BadUsage;
use truehz_core::machine::Machine;
use truehz_core::rating::{Basis, Source};
use truehz_nomad::fleet::Flag;
use truehz_nomad::scheduler::DeviceLabel;
use truehz_probe::DURATIONS;
use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::Load;
use truehz_probe::units::Mhz;

#[derive(Clone)]
pub(super) enum Cpus {
    All,
    Listed(CpuSet),
}

impl Cpus {
    /// Makes the machine count these CPUs.
    pub(super) fn select_on(&self, machine: &mut Machine) -> Result<(), BadUsage> {
        match self {
            Self::Listed(cpus) => machine.select(cpus.clone()),
            Self::All => machine.select(machine.host.topology.allowed.clone()),
        }
    }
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
    percent
        .map(|percent| percent / 100.0)
        .ok_or_else(|| "give a percentage from 0% to 100% with its sign, such as 15%".into())
}

pub(super) fn device_count(text: &str) -> Result<(DeviceLabel, u64), String> {
    let (label, count) = text.rsplit_once('=').ok_or("give DEVICE=COUNT, such as 'nvidia/gpu/Tesla T4=2'")?;
    let count: u32 = count
        .trim()
        .parse()
        .map_err(|_| "the count must be 0, which forbids the device, or more. For no limit, leave the device out")?;
    Ok((label.parse::<DeviceLabel>().map_err(|error| error.to_string())?, count.into()))
}

/// Lets clap list and parse these values, by the names that they have in JSON. An empty help text is none.
fn choices<T>(values: impl IntoIterator<Item = (T, &'static str)>) -> impl TypedValueParser<Value = T>
where
    T: Display + FromStr + Clone + Send + Sync + 'static,
{
    let listed = values.into_iter().map(|(value, help)| match help {
        "" => PossibleValue::new(value.to_string()),
        _ => PossibleValue::new(value.to_string()).help(help),
    });
    PossibleValuesParser::new(listed).try_map(|name| name.parse().map_err(|_| "it is not one of the choices"))
}

pub(super) fn load() -> impl TypedValueParser<Value = Load> {
    choices([
        (Load::Light, "Integer instructions only"),
        (Load::Heavy, "Vector arithmetic, which reaches the processor's power limits"),
    ])
}

pub(super) fn basis() -> impl TypedValueParser<Value = Basis> {
    choices([
        (Basis::Measured, "The clock that the CPUs sustained"),
        (Basis::Nominal, "The base clock that the machine reports, which turbo does not move"),
        (Basis::Delivered, "The measured clock, less the time that the hypervisor took"),
        (Basis::Work, "How fast the CPUs run a fixed workload, in reference MHz"),
    ])
}

pub(super) fn source() -> impl TypedValueParser<Value = Source> {
    choices(Source::VARIANTS.iter().map(|source| (*source, "")))
}

pub(super) fn flag() -> impl TypedValueParser<Value = Flag> {
    choices(Flag::VARIANTS.iter().map(|flag| (*flag, "")))
}
