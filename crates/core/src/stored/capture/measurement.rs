//! A measurement as a capture holds it. The probe's own type is free to grow.

use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::CpuId;
use truehz_probe::measurement::{CpuClock, Doubt, Load, Measurement, OneCore, Shares};
use truehz_probe::units::{Mhz, Share};

#[derive(Serialize, Deserialize)]
#[serde(remote = "CpuClock")]
struct CpuFields {
    id: CpuId,
    sustained: Option<Mhz>,
    peak: Option<Mhz>,
    spread: Option<Share>,
    multiply_cycles: Option<f64>,
    shares: Option<Shares>,
    doubts: Vec<Doubt>,
    work: Option<Mhz>,
    work_spread: Option<Share>,
}

#[derive(Serialize, Deserialize)]
struct StoredCpu(#[serde(with = "CpuFields")] CpuClock);

#[derive(Serialize, Deserialize)]
pub(super) struct StoredMeasurement {
    assumed: bool,
    load: Load,
    seconds: Option<f64>,
    date: Option<String>,
    counter: Option<Mhz>,
    work_version: Option<u32>,
    cpus: Vec<StoredCpu>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    one_core: Option<OneCore>,
}

impl From<Measurement> for StoredMeasurement {
    fn from(
        Measurement { assumed, load, seconds, date, counter, work_version, cpus, one_core, .. }: Measurement,
    ) -> Self {
        Self {
            assumed,
            load,
            seconds,
            date,
            counter,
            work_version,
            one_core,
            cpus: cpus.into_iter().map(StoredCpu).collect(),
        }
    }
}

impl From<StoredMeasurement> for Measurement {
    fn from(stored: StoredMeasurement) -> Self {
        let mut measurement = Self::of_cpus(stored.cpus.into_iter().map(|cpu| cpu.0).collect());
        measurement.cpus.sort_by_key(|cpu| cpu.id);
        measurement.assumed = stored.assumed;
        measurement.load = stored.load;
        measurement.seconds = stored.seconds;
        measurement.date = stored.date;
        measurement.counter = stored.counter;
        measurement.work_version = stored.work_version;
        measurement.one_core = stored.one_core;
        measurement
    }
}
