//! Read-only calls to NVML, NVIDIA's management library. A call that fails leaves one field unknown.

use std::ffi::OsStr;

use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::answer::{Answer, Details, MigInstance};
use crate::sys::files::MIB;
use crate::text;

fn positive<T: Into<u64>>(answer: Result<T, NvmlError>) -> Option<u64> {
    answer.ok().map(Into::into).filter(|value| *value > 0)
}

fn name(answer: Result<String, NvmlError>) -> Option<String> {
    text::name(&answer.ok()?)
}

/// Total memory in bytes, from v1 of the call. Drivers before 510 have no other, and `nvml_wrapper` does not offer it.
#[allow(unsafe_code)]
fn memory_by_first_version(device: &Device) -> Option<u64> {
    let call = device.nvml().lib().nvmlDeviceGetMemoryInfo.as_ref().ok()?;
    // SAFETY: the handle lives as long as `device`, and the call fills a struct of three integers, for which zeros are valid.
    unsafe {
        let mut memory = std::mem::zeroed();
        (call(device.handle(), &raw mut memory) == 0).then_some(memory.total)
    }
}

fn memory(device: &Device) -> Option<u64> {
    let bytes = device.memory_info().map(|memory| memory.total).ok().or_else(|| memory_by_first_version(device))?;
    Some(bytes / MIB).filter(|mib| *mib > 0)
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
    let cuda_cores = positive(device.num_cores());
    let cores_clock = positive(device.max_clock_info(Clock::Graphics));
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
        power: positive(device.power_management_limit_default().map(|milliwatts| milliwatts / 1000)),
        bar1: positive(device.bar1_memory_info().map(|bar1| bar1.total / MIB)),
        pci_bandwidth: per_lane.zip(positive(device.max_pcie_link_width())).map(|(per_lane, lanes)| per_lane * lanes),
        driver_version: name(nvml.sys_driver_version()),
        compute_mhz: cuda_cores.zip(cores_clock).map(|(cores, clock)| cores * clock),
        mig_instances: mig_instances(&device),
    };
    let address = device.pci_info().ok().map(|pci| format!("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device));
    Ok(Answer::Card { address, details: Box::new(details) })
}

/// Queries every card. Any call may block for ever, so this runs in a child process.
pub fn ask(library: Option<&OsStr>, mut tell: impl FnMut(Answer)) {
    let mut builder = Nvml::builder();
    if let Some(library) = library {
        builder.lib_path(library);
    }
    match builder.init().and_then(|nvml| Ok((nvml.device_count()?, nvml))) {
        Ok((count, nvml)) => {
            (0..count).for_each(|index| {
                tell(match card(&nvml, index) {
                    Ok(card) => card,
                    Err(NvmlError::NoPermission) => Answer::Denied { index },
                    Err(error) => Answer::Lost { index, cause: error.to_string() },
                })
            });
            tell(Answer::End);
        }
        Err(NvmlError::LibloadingError(_)) => tell(Answer::NoLibrary),
        Err(error) => tell(Answer::Failed(error.to_string())),
    }
}
