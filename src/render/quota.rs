//! The reports of `truehz quota usage` and `truehz quota check`.

use truehz_nomad::quota::UsageReport;
use truehz_nomad::quota::gate::CheckReport;

use super::layout::{BAD, CAUTION, GOOD, Grid, PLAIN, Page, or_dash, paint};

pub(crate) fn usage_table(report: &UsageReport) -> String {
    let mut page = Page::default();
    let mut grid = Grid::new(&["Namespace", ">Allocs", ">MHz", ">Memory MB", ">GPUs", ">GPU MiB", ">CUDA cores"]);
    for row in &report.namespaces {
        let counts = [row.allocations, row.cpu_mhz, row.memory_mb, row.gpus].map(|count| count.to_string());
        grid.row(
            PLAIN,
            [row.namespace.clone()].into_iter().chain(counts).chain([row.gpu_memory_mib, row.cuda_cores].map(or_dash)),
        );
    }
    if report.namespaces.is_empty() {
        page.line("No allocation is running.")
    } else {
        grid.print(&mut page)
    }
    page.gap();
    report.notes.iter().for_each(|note| page.paragraph(note));
    page.finish()
}

pub(crate) fn check_table(report: &CheckReport) -> String {
    let mut page = Page::default();
    let (style, word) = if report.over {
        (BAD, "Over: ")
    } else if report.undecided {
        (CAUTION, "Undecided: ")
    } else {
        (GOOD, "Within: ")
    };
    let with_job = report.job.as_ref().map(|job| format!(", with job {job},")).unwrap_or_default();
    page.hanging(
        &paint(style.bold(), word),
        &format!("namespace {}{with_job} against quota {}", report.namespace, report.quota),
    );
    page.gap();
    let mut grid = Grid::new(&["Region", "Resource", ">Allowed", ">Used", ">With job", ""]);
    for finding in &report.findings {
        let unit = match finding.resource.as_str() {
            "cpu" => " (MHz)",
            "memory" | "memory_max" => " (MB)",
            _ => "",
        };
        let allowed = finding.allowed.map_or("unlimited".into(), |allowed| allowed.to_string());
        let cells = [
            finding
                .node_pool
                .as_ref()
                .map_or(finding.region.clone(), |pool| format!("{}, pool {pool}", finding.region)),
            format!("{}{unit}", finding.resource),
            allowed,
            finding.used.to_string(),
            or_dash(finding.with_job),
            if finding.over { "over" } else { "" }.into(),
        ];
        grid.row(if finding.over { BAD } else { PLAIN }, cells);
    }
    grid.print(&mut page);
    page.gap();
    report.notes.iter().for_each(|note| page.paragraph(note));
    page.finish()
}
