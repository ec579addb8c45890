//! The short report: what to set, what Nomad would say alone, and why the two differ.

use super::layout::{BAD, BOLD, CAUTION, GOOD, Grid, PLAIN, Page, or_dash, paint};
use crate::model::measurement::Load;
use crate::model::text::{counted, label};
use crate::model::units::{Share, signed_percent};
use crate::rating::{Basis, Confidence};
use crate::report::DetectedFrom;
use crate::report::Report;

pub(super) fn basis_in_words(report: &Report) -> String {
    let is_assumed = report.is_assumed();
    let basis = match report.basis {
        basis if report.is_on_sheet() => format!("{}, from the sheet", label(&basis)),
        Basis::Measured if is_assumed => "assumed".into(),
        Basis::Override => "your override".into(),
        basis => label(&basis),
    };
    report.scale.map_or(basis.clone(), |scale| format!("{basis}, scaled by {scale}"))
}

pub(super) fn headline(page: &mut Page, report: &Report) {
    let Some(total) = report.total_compute_mhz else {
        page.line(paint(BAD.bold(), "No CPU total: there is no measurement, and no credible claim."));
        return;
    };
    let style = if report.confidence == Confidence::High { GOOD } else { CAUTION };
    let confidence = paint(style, format!("{} confidence", label(&report.confidence)));
    page.line(format!(
        "{}  ({}, {confidence})",
        paint(BOLD, format!("cpu_total_compute = {total}")),
        basis_in_words(report)
    ));
}

pub(super) fn machine(page: &mut Page, report: &Report) {
    page.field("Machine", &machine_in_words(report));
}

pub(super) fn machine_in_words(report: &Report) -> String {
    let machine = &report.machine;
    let repeats_vendor =
        |vendor: &&String| machine.product.as_ref().is_some_and(|product| product.starts_with(*vendor));
    let name = [machine.vendor.as_ref().filter(|vendor| !repeats_vendor(vendor)), machine.product.as_ref()]
        .into_iter()
        .flatten()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(" ");
    let parts = [
        Some(counted(machine.online_cpus, "CPU")),
        machine.physical_cores.map(|cores| counted(cores, "core")),
        machine.sockets.map(|sockets| counted(sockets, "socket")),
        machine.hypervisor.as_ref().map(|name| format!("hypervisor {name}")),
        machine.emulator.as_ref().map(|name| format!("emulated by {name}")),
        Some(name).filter(|name| !name.is_empty()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// What Nomad would detect, and from where.
pub(crate) fn nomad_alone(report: &Report) -> String {
    let nomad = &report.nomad;
    let note = nomad.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
    match (nomad.detected_mhz, nomad.source) {
        (Some(total), Some(DetectedFrom::Nothing)) => {
            format!("{total} MHz: it finds no clock, and would place no job{note}")
        }
        (Some(total), Some(DetectedFrom::Fallback)) => {
            format!("{total} MHz: it finds no clock, and takes a constant{note}")
        }
        (Some(total), Some(source)) => {
            let sum = nomad.mhz_per_cpu.filter(|_| nomad.is_uniform).map(|each| format!(" = {} x {each}", nomad.cpus));
            format!("{total} MHz{}, from {}{note}", sum.unwrap_or_default(), label(&source))
        }
        _ => format!("unknown{note}"),
    }
}

pub(super) fn nomad(page: &mut Page, report: &Report) {
    let version = &report.nomad.version;
    page.field(
        &if version == "current" { "Nomad alone".into() } else { format!("Nomad {version} ") },
        &nomad_alone(report),
    );
    let causes = &report.nomad.differences;
    if !causes.is_empty() {
        page.field("Why", &causes.join("; "));
    }
}

fn kinds(page: &mut Page, report: &Report) {
    let is_assumed = report.is_assumed();
    let mut grid = Grid::new(&[
        "CPUs",
        "Cores",
        ">Rated",
        if is_assumed { ">Assumed" } else { ">Measured" },
        ">Spread",
        ">CPU time",
    ]);
    let mut by_kind = vec![Vec::new(); report.groups.len()];
    report.cpus.iter().for_each(|cpu| by_kind[cpu.group].push(cpu));
    for (kind, cpus) in report.groups.iter().zip(by_kind) {
        let spread = Share::mean(cpus.iter().filter_map(|cpu| cpu.spread));
        let delivered = Share::mean(cpus.iter().filter_map(|cpu| cpu.delivered_share));
        let measured = kind.measured_mhz.map(|mhz| format!("{mhz:.1}"));
        grid.row(
            PLAIN,
            [
                kind.cpus.clone(),
                kind.name.clone(),
                or_dash(kind.rated_mhz),
                or_dash(measured),
                or_dash(spread.map(|spread| format!("{spread:.1}"))),
                or_dash(delivered),
            ],
        );
    }
    grid.print(page);
}

pub(super) fn sheet(page: &mut Page, report: &Report) {
    let Some(standing) = &report.sheet else { return };
    let entry = match (standing.mhz_per_cpu, &standing.authority) {
        (Some(mhz), Some(authority)) => format!("{mhz} MHz per CPU ({authority})"),
        _ => "no entry".into(),
    };
    let own = standing.deviation.map(|deviation| format!("; this machine measures {}", signed_percent(deviation)));
    page.field("Sheet", &format!("{entry} in {}{}", standing.source, own.unwrap_or_default()));
    if standing.published {
        page.field("Published", "this machine's reading is now part of that entry");
    }
}

fn totals(page: &mut Page, report: &Report) {
    let totals = &report.totals;
    let mut sources: Vec<String> =
        report.groups.iter().filter_map(|kind| kind.nominal_source).map(|source| source.to_string()).collect();
    sources.dedup();
    let from = if sources.is_empty() { "no credible claim".into() } else { sources.join(", ") };
    let delivered = totals
        .delivered_mhz
        .filter(|_| totals.delivered_mhz != totals.measured_mhz)
        .map(|mhz| format!(", delivered {mhz}"));
    let work = totals.work_mhz.map(|mhz| format!(", work {mhz}")).unwrap_or_default();
    page.field(
        "Totals",
        &format!(
            "measured {}{}, nominal {} ({from}){work}",
            or_dash(totals.measured_mhz),
            delivered.unwrap_or_default(),
            or_dash(totals.nominal_mhz)
        ),
    );
    sheet(page, report);
    if let Some(distance) = report.measured_from_override {
        page.field("Override", &format!("the measured total is {} from it", signed_percent(distance)));
    }
    if let Some((seconds, load)) = report.measurement.as_ref().and_then(|method| method.seconds.zip(method.load)) {
        let load = if load == Load::Heavy { "heavy" } else { "light" };
        page.field("Run", &format!("{seconds:.2} s, {} at once, {load} load", counted(report.cpus.len(), "CPU")));
    }
}

/// `next` is the command to end with.
pub(crate) fn render(report: &Report, next: &str) -> String {
    let mut page = Page::default();
    headline(&mut page, report);
    page.gap();
    kinds(&mut page, report);
    page.gap();
    nomad(&mut page, report);
    totals(&mut page, report);
    machine(&mut page, report);
    page.field("Kind", &or_dash(report.machine.kind.as_ref()));
    page.warnings(&report.warnings);
    page.next(next);
    page.finish()
}
