//! Every claim beside the measurement.

use super::layout::{BAD, CAUTION, DIM, GOOD, Grid, PLAIN, Page, or_dash};
use super::table;
use crate::model::text::{counted, label};
use crate::model::units::signed_percent;
use crate::rating::Verdict;
use crate::report::Report;

pub(crate) fn render(report: &Report) -> String {
    let mut page = Page::default();
    let is_assumed = report.is_assumed();
    for (kind, claims) in report.groups.iter().zip(report.claims.chunk_by(|a, b| a.kind == b.kind)) {
        let clock =
            kind.measured_mhz.map(|mhz| format!("{} {mhz:.1} MHz", if is_assumed { "assumed" } else { "measured" }));
        page.paragraph(&format!("CPU {}: {}, {}", kind.cpus, kind.name, clock.as_deref().unwrap_or("not measured")));
        page.gap();
        let mut grid = Grid::new(&["Source", ">MHz", ">Off by", "Verdict", "Reason"]);
        for claim in claims {
            let style = match claim.verdict {
                None => DIM,
                Some(Verdict::Matches) => GOOD,
                Some(Verdict::Placeholder) => BAD,
                Some(_) if !claim.credible => CAUTION,
                Some(_) => PLAIN,
            };
            let (distance, verdict) = (claim.distance.map(signed_percent), claim.verdict.as_ref().map(label));
            grid.row(
                style,
                [
                    claim.source.to_string(),
                    or_dash(claim.mhz),
                    or_dash(distance),
                    or_dash(verdict),
                    claim.reason.clone(),
                ],
            );
        }
        grid.print(&mut page);
        page.gap();
    }
    table::headline(&mut page, report);
    page.gap();
    table::nomad(&mut page, report);
    table::machine(&mut page, report);
    if let Some(smbios) = &report.machine.smbios {
        let counts =
            [(Some(smbios.sockets as u64), "socket"), (smbios.cores_enabled, "core"), (smbios.threads, "thread")];
        let counts: Vec<String> =
            counts.into_iter().filter_map(|(count, noun)| Some(counted(count?.try_into().ok()?, noun))).collect();
        page.field("SMBIOS says", &counts.join(", "));
    }
    page.warnings(&report.warnings);
    page.finish()
}
