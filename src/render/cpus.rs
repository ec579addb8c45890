//! The table of a machine's CPUs: one row for each group of cores, for each socket, or for each CPU.

use std::collections::BTreeMap;

use truehz_core::assessment::{Assessment, CpuRow};
use truehz_core::bench::mean;
use truehz_core::text::label;
use truehz_probe::cpuset::CpuSet;
use truehz_probe::units::{Mhz, Share};

use super::layout::{CAUTION, DIM, Grid, PLAIN, Page, or_dash};

/// Sockets whose clocks are further apart than this get a row each.
const SOCKETS_DIFFER: f64 = 0.03;

fn median_clock(cpus: &[&CpuRow]) -> Option<Mhz> {
    Mhz::median(cpus.iter().filter_map(|cpu| cpu.measured_mhz))
}

/// The CPUs of one row.
pub(super) struct Row<'a> {
    cpus: Vec<&'a CpuRow>,
    name: String,
    pub clock: Option<Mhz>,
}

/// One row for each group of cores, or for each socket of a group whose sockets differ.
pub(super) fn rows(assessment: &Assessment) -> Vec<Row<'_>> {
    let mut by_group: BTreeMap<usize, BTreeMap<Option<usize>, Vec<&CpuRow>>> = BTreeMap::new();
    for cpu in &assessment.cpus {
        by_group.entry(cpu.group).or_default().entry(cpu.socket).or_default().push(cpu);
    }
    let mut rows = Vec::new();
    for (index, by_socket) in by_group {
        let group = &assessment.groups[index];
        let clocks = || by_socket.values().filter_map(|cpus| median_clock(cpus));
        let differ = clocks().max().zip(clocks().min()).is_some_and(|(high, low)| !high.is_within(SOCKETS_DIFFER, low));
        // A VM can show each vCPU as a socket of its own.
        if differ && by_socket.values().all(|cpus| cpus.len() > 1) {
            let row = |(socket, cpus): (Option<usize>, Vec<_>)| Row {
                name: format!("{}, socket {}", group.name, or_dash(socket)),
                clock: median_clock(&cpus),
                cpus,
            };
            rows.extend(by_socket.into_iter().map(row));
        } else {
            rows.push(Row {
                cpus: by_socket.into_values().flatten().collect(),
                name: group.name.clone(),
                clock: group.measured_mhz,
            });
        }
    }
    rows
}

/// The cells that both tables end with, as means over the CPUs.
fn means(cpus: &[&CpuRow]) -> [String; 4] {
    let share = |value: fn(&CpuRow) -> Option<Share>| Share::mean(cpus.iter().filter_map(|cpu| value(cpu)));
    [
        or_dash(share(|cpu| cpu.spread).map(|spread| format!("{spread:.1}"))),
        or_dash(mean(cpus.iter().filter_map(|cpu| cpu.work_mhz))),
        or_dash(share(|cpu| cpu.delivered_share)),
        or_dash(share(|cpu| cpu.steal_share).filter(|steal| steal.get() >= 0.005)),
    ]
}

const MEANS: [&str; 4] = [">Varies over time", ">Work score", ">CPU time received", ">Steal"];

fn by_group(assessment: &Assessment) -> Grid {
    let mut grid = Grid::new(&[&["CPUs", "", ">Clock, MHz", ">Slowest-fastest"][..], &MEANS].concat());
    // The report's first line has the name that all rows share.
    let shared = format!("{}, ", assessment.processor());
    for Row { cpus, name, clock } in rows(assessment) {
        let name =
            format!("{name}, ").strip_prefix(&shared).map_or(name.clone(), |rest| rest.trim_end_matches(", ").into());
        let clocks = || cpus.iter().filter_map(|cpu| cpu.measured_mhz).map(Mhz::whole);
        let range = clocks()
            .min()
            .zip(clocks().max())
            .filter(|(low, high)| low != high)
            .map(|(low, high)| format!("{low}-{high}"));
        let ids: CpuSet = cpus.iter().map(|cpu| cpu.id).collect();
        grid.row(PLAIN, [ids.to_string(), name, or_dash(clock), or_dash(range)].into_iter().chain(means(&cpus)));
    }
    grid
}

fn by_cpu(assessment: &Assessment) -> Grid {
    let first = [">CPU", ">Socket", ">Core", ">Clock, MHz", ">Peak, MHz"];
    let mut grid = Grid::new(&[&first[..], &MEANS, &["Low confidence"]].concat());
    for cpu in &assessment.cpus {
        let place = [
            cpu.id.to_string(),
            or_dash(cpu.socket),
            or_dash(cpu.core),
            or_dash(cpu.measured_mhz),
            or_dash(cpu.peak_mhz),
        ];
        let doubts = cpu.doubts.iter().map(label).collect::<Vec<_>>().join(", ");
        grid.row(
            if doubts.is_empty() { PLAIN } else { CAUTION },
            place.into_iter().chain(means(&[cpu])).chain([doubts]),
        );
    }
    grid
}

pub(super) fn print(page: &mut Page, assessment: &Assessment, per_cpu: bool) {
    let grid = if per_cpu { by_cpu(assessment) } else { by_group(assessment) };
    grid.without_empty_columns().print(page);
    if rows(assessment).len() > assessment.groups.len() {
        page.styled(
            DIM,
            "In the total, identical CPUs count at the median of their clocks, and a far slower one at its own.",
        );
    }
    if assessment.cpus.iter().any(|cpu| cpu.work_mhz.is_some()) {
        page.styled(DIM, "Work score: speed on a fixed benchmark, in the MHz of a reference CPU.");
    }
}
