//! The report of `truehz gpu`.

use truehz_core::gpu::{Gpu, GpuReport};
use truehz_core::words::counted;

use super::layout::{BOLD, Page, or_dash, paint};

/// The known values, each followed by its words.
fn listed(parts: &[(Option<u64>, &str)]) -> String {
    parts.iter().filter_map(|(value, words)| Some(format!("{} {words}", (*value)?))).collect::<Vec<_>>().join(", ")
}

fn card(page: &mut Page, gpu: &Gpu) {
    let details = &gpu.details;
    let name =
        details.name.clone().unwrap_or_else(|| format!("{} device {}", gpu.vendor, or_dash(gpu.device_id.as_ref())));
    page.hanging(&paint(BOLD, format!("{:<12.24} ", gpu.pci_address.as_deref().unwrap_or("(no address)"))), &name);
    let driver = match (&details.driver_version, &gpu.kernel_driver) {
        (Some(version), _) => version.clone(),
        (None, Some(driver)) if gpu.seen_by_driver => driver.clone(),
        (None, Some(driver)) => format!("{driver}, which does not offer this card"),
        (None, None) => "none".into(),
    };
    let instances = details.mig_instances.iter().flatten().map(|instance| {
        let sizes = listed(&[(instance.memory, "MiB"), (instance.multiprocessors.map(u64::from), "multiprocessors")]);
        ("  MIG", format!("{}: {sizes}", or_dash(instance.name.as_ref())))
    });
    let fields = [
        (
            "  Compute",
            listed(&[
                (details.cuda_cores, "CUDA cores"),
                (details.cores_clock, "MHz at most"),
                (details.compute_mhz, "MHz rated"),
            ]),
        ),
        (
            "  Memory",
            listed(&[(details.memory, "MiB"), (details.memory_clock, "MHz at most"), (details.bar1, "MiB BAR1")]),
        ),
        ("  Board", listed(&[(details.power, "W limit"), (details.pci_bandwidth, "MB/s PCI")])),
        ("  Driver", driver),
        (
            "  MIG",
            if details.mig_instances.as_ref().is_some_and(Vec::is_empty) {
                "on, with no instance, so Nomad is offered nothing".into()
            } else {
                String::new()
            },
        ),
    ];
    fields
        .into_iter()
        .chain(instances)
        .filter(|(_, text)| !text.is_empty())
        .for_each(|(label, text)| page.field(label, &text));
}

pub fn table(report: &GpuReport) -> String {
    let mut page = Page::default();
    let totals = &report.totals;
    if report.gpus.is_empty() {
        page.line("No GPU.");
    } else {
        let schedulable =
            totals.schedulable.map_or("schedulable unknown".into(), |count| format!("{count} schedulable"));
        page.line(paint(
            BOLD,
            format!(
                "{} on the bus, {} seen by a driver, {schedulable}",
                counted(totals.on_bus, "GPU"),
                totals.seen_by_driver
            ),
        ));
        let sums =
            listed(&[(totals.cuda_cores, "CUDA cores"), (totals.memory_mib, "MiB"), (totals.compute_mhz, "MHz rated")]);
        if !sums.is_empty() {
            page.line(format!("In all: {sums}"));
        }
    }
    for gpu in &report.gpus {
        page.gap();
        card(&mut page, gpu);
    }
    page.warnings(&report.warnings);
    page.finish()
}
