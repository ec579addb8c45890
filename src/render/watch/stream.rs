//! Readings as CSV and as JSON lines. A cell is a number, `all`, or empty for unknown.

use std::fmt::Display;

use truehz_core::SCHEMA;
use truehz_core::watch::{Conditions, Reading};
use truehz_probe::units::{Mhz, Share};

use crate::report::watch::WatchReport;

const HEADER: &str =
    "seconds,cpu,speed,clock_mhz,shared_core_share,lost_share,steal_share,quota_share,other_processes_share\n";

fn row(seconds: f64, cpu: impl Display, conditions: &Conditions) -> String {
    let Conditions {
        speed,
        clock_mhz,
        shared_core_share,
        lost_share,
        steal_share,
        quota_share,
        other_processes_share,
        ..
    } = *conditions;
    let shares = [shared_core_share, lost_share, steal_share, quota_share, other_processes_share];
    let values = [speed, clock_mhz.map(Mhz::get)].into_iter().chain(shares.map(|share| share.map(Share::get)));
    let cells: Vec<String> = values.map(|value| value.map(|value| value.to_string()).unwrap_or_default()).collect();
    format!("{seconds},{cpu},{}\n", cells.join(","))
}

pub(crate) fn csv_rows(reading: &Reading, with_header: bool) -> String {
    let mut out = if with_header { HEADER.to_owned() } else { String::new() };
    out += &row(reading.seconds, "all", &reading.conditions);
    out.extend(reading.cpus.iter().map(|cpu| row(reading.seconds, cpu.id, &cpu.conditions)));
    out
}

pub(crate) fn csv_timeline(report: &WatchReport) -> String {
    let mut out = HEADER.to_owned();
    out.extend(report.observed.timeline.iter().map(|moment| row(moment.seconds, "all", &moment.conditions)));
    out
}

pub(crate) fn json_line(reading: &Reading) -> String {
    let mut line = serde_json::json!(reading);
    line["schema"] = SCHEMA.into();
    format!("{line}\n")
}
