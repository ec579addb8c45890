//! The calls to NVIDIA's management library. They only read. Each that fails costs one field.

use std::ffi::OsStr;

use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::text;
use crate::sys::files::MIB;

/// Names and units are those of Nomad's NVIDIA plugin. It gives the present clocks and draw; these are the rated ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Details {
    pub name: Option<String>,
    pub uuid: Option<String>,
    pub cuda_cores: Option<u64>,
    /// MiB. Null on parts that share the system's memory.
    pub memory: Option<u64>,
    /// The maximum, in MHz.
    pub cores_clock: Option<u64>,
    /// The maximum, in MHz.
    pub memory_clock: Option<u64>,
    /// The limit, in W.
    pub power: Option<u64>,
    /// MiB.
    pub bar1: Option<u64>,
    /// MB/s, by the plugin's formula.
    pub pci_bandwidth: Option<u64>,
    pub driver_version: Option<String>,
    /// CUDA cores times the maximum clock. It compares cards of one generation only.
    pub compute_mhz: Option<u64>,
    /// Null unless MIG is on.
    pub mig_instances: Option<Vec<MigInstance>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct MigInstance {
    pub name: Option<String>,
    pub uuid: Option<String>,
    /// MiB.
    pub memory: Option<u64>,
    pub multiprocessors: Option<u32>,
}

/// What the querying process tells, one to a line, as it learns it.
#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Card { address: Option<String>, details: Box<Details> },
    Lost { index: u32, cause: String },
    NoLibrary,
    Failed(String),
    End,
}

fn positive<T: Into<u64>>(answer: Result<T, NvmlError>) -> Option<u64> {
    answer.ok().map(Into::into).filter(|value| *value > 0)
}

fn name(answer: Result<String, NvmlError>) -> Option<String> {
    text::name(&answer.ok()?)
}

fn memory(device: &Device) -> Option<u64> {
    positive(device.memory_info().map(|memory| memory.total / MIB))
}

fn mig_instances(device: &Device) -> Option<Vec<MigInstance>> {
    device.mig_mode().ok().filter(|mode| mode.current == 1)?;
    // The count is of slots, and an empty one has no handle.
    let handles =
        (0..device.mig_device_count().unwrap_or(0).min(64)).filter_map(|slot| device.mig_device_by_index(slot).ok());
    let instance = |handle: Device| MigInstance {
        name: name(handle.name()),
        uuid: name(handle.uuid()),
        memory: memory(&handle),
        multiprocessors: handle.attributes().ok().map(|attributes| attributes.multiprocessor_count),
    };
    Some(handles.map(instance).collect())
}

fn card(nvml: &Nvml, index: u32) -> Result<Answer, NvmlError> {
    let device = nvml.device_by_index(index)?;
    let model = match device.name() {
        Err(error @ (NvmlError::GpuLost | NvmlError::ResetRequired)) => return Err(error),
        answer => name(answer),
    };
    let (cuda_cores, cores_clock) = (positive(device.num_cores()), positive(device.max_clock_info(Clock::Graphics)));
    let per_lane = positive(device.max_pcie_link_gen())
        .filter(|generation| (3..=6).contains(generation))
        .map(|generation| (generation - 2) * 1024);
    let details = Details {
        name: model,
        uuid: name(device.uuid()),
        cuda_cores,
        memory: memory(&device),
        cores_clock,
        memory_clock: positive(device.max_clock_info(Clock::Memory)),
        power: positive(device.power_management_limit().map(|milliwatts| milliwatts / 1000)),
        bar1: positive(device.bar1_memory_info().map(|bar1| bar1.total / MIB)),
        pci_bandwidth: per_lane.zip(positive(device.max_pcie_link_width())).map(|(per_lane, lanes)| per_lane * lanes),
        driver_version: name(nvml.sys_driver_version()),
        compute_mhz: cuda_cores.zip(cores_clock).map(|(cores, clock)| cores * clock),
        mig_instances: mig_instances(&device),
    };
    let address = device.pci_info().ok().map(|pci| format!("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device));
    Ok(Answer::Card { address, details: Box::new(details) })
}

/// Asks about every card. Any call may block for ever, so this runs in a process of its own.
pub(crate) fn ask(library: Option<&OsStr>, mut tell: impl FnMut(Answer)) {
    let mut builder = Nvml::builder();
    if let Some(library) = library {
        builder.lib_path(library);
    }
    match builder.init().and_then(|nvml| Ok((nvml.device_count()?, nvml))) {
        Ok((count, nvml)) => {
            (0..count).for_each(|index| {
                tell(card(&nvml, index).unwrap_or_else(|error| Answer::Lost { index, cause: error.to_string() }))
            });
            tell(Answer::End);
        }
        Err(NvmlError::LibloadingError(_)) => tell(Answer::NoLibrary),
        Err(error) => tell(Answer::Failed(error.to_string())),
    }
}
