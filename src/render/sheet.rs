//! A sheet's kinds, side by side.

use super::layout::{BOLD, CAUTION, Grid, PLAIN, Page, or_dash, paint};
use crate::model::text::{counted, label};
use crate::nomad::fleet::sheets::{KindEntry, SheetReport};

fn range(kind: &KindEntry) -> Option<String> {
    let (low, high) = kind.entry.lowest_mhz.zip(kind.entry.highest_mhz)?;
    Some(if low == high { low.to_string() } else { format!("{low}-{high}") })
}

/// Figures are MHz for each CPU. The kinds' names are long, and follow the table.
fn kinds(page: &mut Page, report: &SheetReport) {
    let basis = report.basis.map(|basis| format!(" on the {} basis", label(&basis))).unwrap_or_default();
    page.hanging(&paint(BOLD, format!("{}{basis}: ", counted(report.kinds.len(), "kind"))), &report.source);
    page.gap();
    let mut grid = Grid::new(&["Kind", ">Agreed", ">Clock", ">Work", ">Range", ">Readings", ""]);
    for kind in &report.kinds {
        let entry = &kind.entry;
        let agreed = entry.mhz_per_cpu.single().map_or("by core".into(), |mhz| mhz.to_string());
        let change = kind.change.map(|change| label(&change)).unwrap_or_default();
        let cells = [
            kind.kind.clone(),
            agreed,
            or_dash(entry.clock_mhz),
            or_dash(entry.work_mhz),
            or_dash(range(kind)),
            or_dash(entry.readings),
            change,
        ];
        grid.row(PLAIN, cells);
    }
    if !report.kinds.is_empty() {
        grid.print(page);
        page.gap();
    }
    for KindEntry { kind, entry, .. } in &report.kinds {
        let by_core = entry.mhz_per_cpu.single().is_none().then(|| format!("agreed: {}", entry.mhz_per_cpu));
        let about: Vec<String> = entry.name.iter().cloned().chain(by_core).collect();
        if !about.is_empty() {
            page.hanging("- ", &format!("{kind}: {}", about.join("; ")));
        }
    }
    for skipped in &report.skipped {
        let more = (skipped.inputs.len() > 1).then(|| format!(" and {} more", skipped.inputs.len() - 1));
        page.hanging(
            &paint(CAUTION, "! "),
            &format!("Left out {}{}: {}.", skipped.inputs[0], more.unwrap_or_default(), skipped.reason),
        );
    }
}

pub(crate) fn table(report: &SheetReport) -> String {
    let mut page = Page::default();
    kinds(&mut page, report);
    if let Some(basis) = report.basis.filter(|_| report.kinds.iter().any(|kind| kind.change.is_some())) {
        let basis = if basis == Default::default() { String::new() } else { format!(" --basis {}", label(&basis)) };
        page.next(&format!("on each node, sudo truehz apply --sheet {}{basis}", report.source));
    }
    page.finish()
}
