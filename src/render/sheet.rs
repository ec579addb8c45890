//! A sheet's kinds, and what a command did to them.

use truehz_core::rating::Basis;
use truehz_core::sheet::Authority;
use truehz_core::sheet::rebuild::Action;
use truehz_core::words::{counted, listed};

use super::layout::{BOLD, Page, paint};
use crate::report::sheet::{KindEntry, SheetReport};

/// The table names this many of the inputs that were left out for one reason. JSON has them all.
const MOST_NAMED: usize = 20;

/// Such as `2900 -> 3000 MHz per CPU`.
fn rating(kind: &KindEntry) -> String {
    let value = &kind.mhz_per_cpu;
    match (kind.change, &kind.previous_mhz_per_cpu, &kind.proposed_mhz_per_cpu) {
        (Some(Action::Replaced), Some(previous), _) => format!("{previous} -> {value} MHz per CPU"),
        (Some(Action::Added), ..) => format!("{value} MHz per CPU, added"),
        (Some(Action::Kept), _, Some(proposed)) => {
            format!("{value} MHz per CPU, kept; the new readings give {proposed}")
        }
        _ => format!("{value} MHz per CPU"),
    }
}

fn evidence(entry: &KindEntry) -> String {
    let range = match entry.lowest_mhz.zip(entry.highest_mhz) {
        Some((lowest, highest)) if lowest == highest => format!(" of {lowest} MHz"),
        Some((lowest, highest)) => format!(" from {lowest} to {highest} MHz"),
        None => String::new(),
    };
    let readings = counted(entry.readings.and_then(|count| count.try_into().ok()).unwrap_or(0), "reading");
    match entry.authority {
        Authority::Chosen if range.is_empty() => "none; a person chose this rating".into(),
        Authority::Chosen => format!("a person chose this rating; nodes gave readings{range}"),
        Authority::Provisional => format!("provisional: {readings}{range}, of the 3 that establish it"),
        Authority::Established => format!("established: {readings}{range}"),
    }
}

fn kind(page: &mut Page, kind: &KindEntry) {
    page.gap();
    page.line(paint(BOLD, &kind.kind));
    page.field("  Rating", &rating(kind));
    page.field("  Evidence", &evidence(kind));
    let clock = kind.clock_mhz.map(|clock| format!("clock {clock} MHz"));
    let measured: Vec<String> =
        clock.into_iter().chain(kind.work_mhz.map(|work| format!("work {work} reference MHz"))).collect();
    if !measured.is_empty() {
        page.field("  Measured", &measured.join(", "));
    }
    if let Some(name) = &kind.name {
        page.field("  Machine", name);
    }
    if let Some(safeguard) = &kind.safeguard {
        page.warning(&format!("Not replaced: {safeguard}. --force replaces it."));
    }
}

fn problems(page: &mut Page, report: &SheetReport) {
    for fault in &report.unreadable {
        let kind = &fault.kind;
        let error = &fault.error;
        page.warning(&format!(
            "The entry {kind} cannot be read: {error}. Mend it with `truehz sheet set` or `truehz sheet remove`."
        ));
    }
    for skipped in &report.skipped {
        let hint = if skipped.inputs.len() > MOST_NAMED { " (--format json lists them)" } else { "" };
        page.warning(&format!("Left out {}{hint}: {}.", listed(&skipped.inputs, MOST_NAMED), skipped.reason));
    }
}

pub fn table(report: &SheetReport) -> String {
    let mut page = Page::default();
    let namespace = report.namespace.as_ref().map(|name| format!(" in namespace {name}")).unwrap_or_default();
    let basis = report.basis.map(|basis| format!(", on the {basis} basis")).unwrap_or_default();
    page.paragraph(&format!(
        "The sheet {}{namespace} has {}{basis}.",
        report.source,
        counted(report.kinds.len(), "kind")
    ));
    for removed in &report.removed {
        let had = removed.previous_mhz_per_cpu.as_ref().map(|old| format!(", which had {old} MHz per CPU"));
        page.paragraph(&format!("Removed {}{}.", removed.kind, had.unwrap_or_default()));
    }
    report.kinds.iter().for_each(|entry| kind(&mut page, entry));
    page.gap();
    problems(&mut page, report);
    if report.kinds.iter().any(|kind| matches!(kind.change, Some(Action::Added | Action::Replaced))) {
        let basis = report.basis.filter(|basis| *basis != Basis::default()).map(|basis| format!(" --basis {basis}"));
        page.next(&format!("truehz fleet plan --sheet {}{}", report.source, basis.unwrap_or_default()));
    }
    page.finish()
}
