//! The one line of `truehz check`, and its metrics.

use std::collections::BTreeSet;

use strum::VariantArray;
use truehz_core::judge::Health;
use truehz_core::text::label;
use truehz_probe::units::{Mhz, Share};

use super::prometheus::{Metrics, flag};
use crate::report::check::CheckReport;

/// node-problem-detector keeps this many bytes of a plugin's output, the line's end included.
const MOST_BYTES: usize = 80;

/// Nagios's performance data. Its units do not include MHz, so the names have them.
fn performance_data(check: &CheckReport) -> Option<String> {
    let assessment = &check.report.as_ref()?.assessment;
    let clocks = || assessment.cpus.iter().filter_map(|cpu| cpu.measured_mhz);
    let mut data = Vec::new();
    data.extend(Mhz::median(clocks()).map(|median| format!("clock_mhz={median}")));
    data.extend(clocks().min().map(|slowest| format!("slowest_cpu_mhz={slowest}")));
    data.push(format!("slow_cpus={}", check.slow_cpus.len()));
    data.extend(
        Share::mean(assessment.cpus.iter().filter_map(|cpu| cpu.steal_share)).map(|steal| format!("steal={steal:.1}")),
    );
    let confirmed: BTreeSet<String> =
        assessment.limits.iter().filter(|limit| limit.is_confirmed).map(|limit| label(&limit.cause)).collect();
    data.push(format!("limits={}", confirmed.len()));
    data.extend(confirmed.iter().map(|cause| format!("limit_{}=1", cause.replace('-', "_"))));
    Some(format!(" | {}", data.join(" ")))
}

fn whole_line(check: &CheckReport) -> String {
    // Nagios takes all that follows a bar as performance data.
    format!("{}: {}", check.verdict, check.why).replace('|', "/")
}

/// Whether the line leaves out a part of the cause.
pub(crate) fn is_cut(check: &CheckReport) -> bool {
    whole_line(check).len() >= MOST_BYTES
}

pub fn line(check: &CheckReport, is_for_nagios: bool) -> String {
    let mut line = whole_line(check);
    if is_cut(check) {
        let end = format!("...{}", check.remedy.trim_start_matches('.'));
        line.truncate(line.floor_char_boundary(MOST_BYTES.saturating_sub(end.len() + "\n".len())));
        line += &end;
    }
    if is_for_nagios {
        line.extend(performance_data(check));
    }
    line + "\n"
}

pub fn prometheus(check: &CheckReport) -> String {
    let mut metrics = Metrics::default();
    let verdicts =
        Health::VARIANTS.iter().map(|one| (vec![("verdict", one.to_string())], Some(flag(*one == check.verdict))));
    metrics.gauge("check_verdict", "1 for the verdict of the health check.", verdicts);
    metrics.single("check_slow_cpus", "How many CPUs are slow.", Some(check.slow_cpus.len() as f64));
    metrics.timestamp("check_timestamp_seconds", std::time::SystemTime::now());
    // `status` writes these series too, and node_exporter drops a series that two files have.
    metrics.shared_labels.push(("command", "check".into()));
    metrics.of_run(check.report.as_ref(), None);
    metrics.finish()
}
