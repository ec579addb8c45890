//! The timeline as CSV: a row for each interval, from its start. Every cell is a number, or empty for unknown.

use crate::bench::Timeline;
use crate::model::units::{Mhz, tidy};

pub(crate) fn render(timeline: &Timeline) -> String {
    let cell = |mhz: Option<Mhz>| mhz.map(|mhz| format!("{mhz:.1}")).unwrap_or_default();
    let header = ["seconds".into(), "mean_mhz".into()]
        .into_iter()
        .chain(timeline.cpus.iter().map(|cpu| format!("cpu{}_mhz", cpu.id)));
    let rows = timeline.mean_mhz.iter().enumerate().map(|(index, mean)| {
        let lead = [tidy(index as f64 * timeline.interval_seconds).to_string(), cell(*mean)];
        lead.into_iter().chain(timeline.cpus.iter().map(|cpu| cell(cpu.mhz[index]))).collect()
    });
    [header.collect::<Vec<String>>()].into_iter().chain(rows).map(|row| row.join(",") + "\n").collect()
}
