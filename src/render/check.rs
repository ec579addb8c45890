//! The one line of `truehz check`, and its metrics.

use strum::VariantArray;
use truehz_core::judge::Health;
use truehz_probe::units::Mhz;

use super::prometheus::{Metrics, flag};
use crate::report::check::CheckReport;

/// node-problem-detector keeps this many bytes of a plugin's output, the line's end included.
const MOST_BYTES: usize = 80;

/// Nagios's performance data. Its units do not include MHz, so the names have them.
fn performance_data(check: &CheckReport) -> Option<String> {
    let clocks = || check.report.iter().flat_map(|report| &report.assessment.cpus).filter_map(|cpu| cpu.measured_mhz);
    let median = Mhz::median(clocks())?;
    let slowest = clocks().min()?;
    Some(format!(" | clock_mhz={median} slowest_cpu_mhz={slowest} slow_cpus={}", check.slow_cpus.len()))
}

pub fn line(check: &CheckReport, is_for_nagios: bool) -> String {
    // Nagios takes all that follows a bar as performance data.
    let mut line = format!("{}: {}", check.verdict, check.why).replace('|', "/");
    if line.len() >= MOST_BYTES {
        line.truncate(line.floor_char_boundary(MOST_BYTES - "...\n".len()));
        line += "...";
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
    metrics.of_run(check.report.as_ref(), None);
    metrics.finish()
}
