//! The timeline as CSV: a row for each interval, from its start. Every cell is a number, or empty for unknown.

use truehz_core::bench::Timeline;
use truehz_probe::units::{Mhz, Share, tidy};

pub fn render(timeline: &Timeline) -> String {
    let clock = |mhz: Option<Mhz>| mhz.map(|mhz| format!("{mhz:.1}")).unwrap_or_default();
    let share = |share: Option<Share>| share.map(|share| share.get().to_string()).unwrap_or_default();
    let mut header = vec!["seconds".to_owned(), "mean_mhz".into()];
    header.extend(timeline.cpus.iter().map(|cpu| format!("cpu{}_mhz", cpu.id)));
    // After the CPUs, so that their columns stay where scripts expect them.
    header.extend(["work_mhz", "cpu_time_share", "steal_share"].map(String::from));
    let mut out = header.join(",") + "\n";
    for (index, mean) in timeline.mean_mhz.iter().enumerate() {
        let mut row = vec![tidy(index as f64 * timeline.interval_seconds).to_string(), clock(*mean)];
        row.extend(timeline.cpus.iter().map(|cpu| clock(cpu.mhz[index])));
        row.extend([
            clock(timeline.work_mhz[index]),
            share(timeline.cpu_time_share[index]),
            share(timeline.steal_share[index]),
        ]);
        out += &(row.join(",") + "\n");
    }
    out
}
