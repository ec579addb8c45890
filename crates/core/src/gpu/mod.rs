//! The machine's GPUs: the cards on the PCI bus, merged with what NVIDIA's driver reports.

mod answer;
#[cfg_attr(not(feature = "gpu"), path = "no_nvml.rs")]
pub mod nvml;
pub mod pci;
mod query;

use answer::{Answer, Details};
pub use query::{CHILD_COMMAND, Query};
use schemars::JsonSchema;
use serde::Serialize;

use crate::SCHEMA;
use crate::advice::Advice;
use crate::host::Root;
use crate::text::printable;
use crate::warning::{Code, Warning};
use crate::words::counted;

/// One physical card.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Gpu {
    pub pci_address: Option<String>,
    /// `nvidia`, `amd`, `intel`, or the PCI vendor id.
    pub vendor: String,
    pub device_id: Option<String>,
    pub kernel_driver: Option<String>,
    pub on_bus: bool,
    /// For NVIDIA, by NVML where that answers. Otherwise, whether a kernel driver other than a pass-through is bound.
    pub seen_by_driver: bool,
    /// The devices that a scheduler can offer: 1, or under MIG one for each instance.
    /// Null if NVML did not answer.
    pub schedulable: Option<u64>,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GpuTotals {
    pub on_bus: usize,
    pub seen_by_driver: usize,
    pub schedulable: Option<u64>,
    /// These three are sums over the cards that NVML described; null if there are none, or if one lacks the value.
    pub cuda_cores: Option<u64>,
    pub memory_mib: Option<u64>,
    pub compute_mhz: Option<u64>,
}

pub struct Inventory {
    pub gpus: Vec<Gpu>,
    pub totals: GpuTotals,
    pub warnings: Vec<Warning>,
    /// Whether the driver should have answered and did not, so that missing details are unknown rather than absent.
    pub is_incomplete: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct GpuReport {
    pub schema: u32,
    /// One entry for each physical card.
    pub gpus: Vec<Gpu>,
    pub totals: GpuTotals,
    pub warnings: Vec<Warning>,
}

impl From<Inventory> for GpuReport {
    fn from(Inventory { gpus, totals, warnings, .. }: Inventory) -> Self {
        Self { schema: SCHEMA, gpus, totals, warnings }
    }
}

impl Gpu {
    fn on_bus(card: pci::PciCard) -> Self {
        let is_driven =
            card.driver.as_deref().is_some_and(|driver| !["vfio-pci", "pci-stub", "pciback"].contains(&driver));
        Self {
            pci_address: Some(card.address),
            vendor: pci::vendor_name(card.vendor),
            device_id: card.device.map(|id| format!("{id:#06x}")),
            kernel_driver: card.driver,
            on_bus: true,
            seen_by_driver: is_driven,
            schedulable: (card.vendor != pci::NVIDIA).then_some(0),
            details: Details::default(),
        }
    }

    fn is_unanswered(&self) -> bool {
        self.schedulable.is_none()
    }
}

/// Merges NVML's details into the matching PCI card. Adds the card if it has no PCI entry (WSL, some boards).
fn join(gpus: &mut Vec<Gpu>, address: Option<String>, details: Details) {
    let schedulable = Some(details.mig_instances.as_ref().map_or(1, |instances| instances.len() as u64));
    match gpus.iter_mut().find(|gpu| gpu.is_unanswered() && (address.is_none() || gpu.pci_address == address)) {
        Some(gpu) => (gpu.seen_by_driver, gpu.schedulable, gpu.details) = (true, schedulable, details),
        None => gpus.push(Gpu {
            pci_address: address,
            vendor: pci::vendor_name(pci::NVIDIA),
            device_id: None,
            kernel_driver: None,
            on_bus: false,
            seen_by_driver: true,
            schedulable,
            details,
        }),
    }
}

impl Inventory {
    /// Lists the GPUs. Without a `query`, as for another machine's files, only the PCI bus is read.
    pub fn take(root: &Root, query: Option<&Query>) -> Self {
        let mut gpus: Vec<Gpu> = pci::scan(root).into_iter().map(Gpu::on_bus).collect();
        let expects_driver = gpus.iter().any(Gpu::is_unanswered) || query.is_some_and(|query| query.library.is_some());
        let answers = query.map_or_else(
            || vec![Answer::Failed("they come from the running driver, which another machine's files lack".into())],
            Query::run,
        );
        let mut warnings = Vec::new();
        let mut warn = |message: String| warnings.push(Code::GpuDriver.warning(message));
        let mut failure = None;
        for answer in answers {
            match answer {
                Answer::Card { address, details } => join(&mut gpus, address, *details),
                Answer::Lost { index, cause } => warn(format!(
                    "The driver has lost its card {index}: {}. Look for Xid errors in the kernel's log.",
                    printable(&cause)
                )),
                Answer::Denied { index } => warn(format!(
                    "truehz may not open the driver's card {index}. Run it as root, or give its container that device."
                )),
                Answer::NoLibrary => {
                    let cause = "NVIDIA's library (libnvidia-ml.so.1) cannot be loaded. Install the driver";
                    failure = Some(Advice::NameGpuLibrary.for_cause(cause));
                }
                Answer::TimedOut(time) => {
                    let cause = format!(
                        "the driver did not answer within {}. Check `nvidia-smi`",
                        humantime::format_duration(time)
                    );
                    failure = Some(Advice::WaitLongerForGpu.for_cause(cause));
                }
                Answer::Failed(cause) => failure = Some(printable(&cause).into()),
                Answer::End => {
                    let unseen: Vec<&mut Gpu> = gpus.iter_mut().filter(|gpu| gpu.is_unanswered()).collect();
                    if !unseen.is_empty() {
                        warn(format!(
                            "The bus has {} that the driver does not offer. Check `nvidia-smi`.",
                            counted(unseen.len(), "NVIDIA card")
                        ));
                    }
                    unseen.into_iter().for_each(|gpu| (gpu.seen_by_driver, gpu.schedulable) = (false, Some(0)));
                }
            }
        }
        let failure = if expects_driver || gpus.iter().any(|gpu| !gpu.on_bus) { failure } else { None };
        let is_incomplete = failure.is_some();
        warnings
            .extend(failure.map(|why| {
                Code::GpuDriver.warning(format!("NVIDIA details are missing: {why}.")).advising(why.advice)
            }));

        let described: Vec<&Details> = gpus
            .iter()
            .filter(|gpu| gpu.details.name.is_some() || gpu.details.uuid.is_some())
            .map(|gpu| &gpu.details)
            .collect();
        let sum = |field: fn(&Details) -> Option<u64>| {
            described
                .iter()
                .try_fold(0u64, |sum, details| sum.checked_add(field(details)?))
                .filter(|sum| *sum > 0 && !is_incomplete)
        };
        let totals = GpuTotals {
            on_bus: gpus.iter().filter(|gpu| gpu.on_bus).count(),
            seen_by_driver: gpus.iter().filter(|gpu| gpu.seen_by_driver).count(),
            schedulable: if is_incomplete { None } else { gpus.iter().map(|gpu| gpu.schedulable).sum() },
            cuda_cores: sum(|details| details.cuda_cores),
            memory_mib: sum(|details| details.memory),
            compute_mhz: sum(|details| details.compute_mhz),
        };
        Self { gpus, totals, warnings, is_incomplete }
    }
}
