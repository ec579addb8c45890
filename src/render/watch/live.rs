//! The live view: every CPU on one screen, whatever their number and the terminal's size.

use truehz_core::watch::{Conditions, CpuConditions, Reading};
use truehz_probe::units::Share;

use crate::render::layout;
use crate::render::layout::{Page, or_dash};

const GAP: &str = "   ";

/// The worst values of some CPUs, as one cell of the view.
fn cell(cpus: &[CpuConditions], name_width: usize) -> String {
    let highest = |share: fn(&Conditions) -> Option<Share>| {
        or_dash(cpus.iter().filter_map(|cpu| share(&cpu.conditions)).max_by(|a, b| a.get().total_cmp(&b.get())))
    };
    // An idle clock would hide the clock of a busy CPU in the same cell.
    let is_idle = cpus.iter().all(|cpu| cpu.idle);
    let clock = or_dash(cpus.iter().filter(|cpu| cpu.idle == is_idle).filter_map(|cpu| cpu.conditions.clock_mhz).min());
    let first = cpus[0].id;
    let last = cpus[cpus.len() - 1].id;
    let name = if first == last { first.to_string() } else { format!("{first}-{last}") };
    let shared = highest(|conditions| conditions.shared_core_share);
    let lost = highest(|conditions| conditions.lost_share);
    format!("{name:>name_width$} {clock:>5}{}{shared:>6} {lost:>4}", if is_idle { '*' } else { ' ' })
}

fn view(reading: &Reading, per_cell: usize, height: usize) -> Option<String> {
    let all = &reading.conditions;
    let mut page = Page::default();
    let mut legend = Page::default();
    page.paragraph(&format!(
        "{:.0} s: {} MHz, core shared {}, time lost {}. Ctrl-C ends.",
        reading.seconds,
        or_dash(all.clock_mhz),
        or_dash(all.shared_core_share),
        super::summary::lost_time(all),
    ));
    legend.paragraph("Shared: the part of the core that its other hardware thread took. Lost: the time that processes, the hypervisor (steal) and a CPU quota took.");
    if reading.cpus.iter().any(|cpu| cpu.idle) {
        legend.paragraph("* An idle CPU, which shows its idle clock.");
    }
    if per_cell > 1 {
        legend.paragraph(&format!("Each entry shows the worst of {per_cell} CPUs."));
    }
    let top = page.finish();
    let legend = legend.finish();
    let digits = reading.cpus.last().map_or(1, |cpu| cpu.id.to_string().len());
    let name_width = if per_cell > 1 { 2 * digits + 1 } else { digits }.max(3);
    let heading = format!("{:>name_width$}   MHz Shared Lost", "CPU");
    let cells: Vec<String> = reading.cpus.chunks(per_cell).map(|cpus| cell(cpus, name_width)).collect();

    // Two empty lines, the headings, and the line that the cursor rests on.
    let most_rows = height.saturating_sub(top.lines().count() + legend.lines().count() + 4).max(1);
    let columns = cells.len().div_ceil(most_rows).max(1);
    if columns > 1 && columns * (heading.len() + GAP.len()) - GAP.len() > layout::width() {
        return None;
    }
    let rows = cells.len().div_ceil(columns);
    let mut lines = vec![vec![heading; columns].join(GAP)];
    lines.extend((0..rows).map(|row| cells.iter().skip(row).step_by(rows).cloned().collect::<Vec<_>>().join(GAP)));
    Some(format!("{top}\n{}\n\n{legend}", lines.join("\n")))
}

/// One screen of at most `height` lines. Where the CPUs do not fit, neighbours share an entry.
pub fn live(reading: &Reading, height: usize) -> String {
    (0..16).find_map(|doublings| view(reading, 1 << doublings, height)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
        truehz_probe::units::Mhz::new(value.into()).unwrap()
    }

    #[test]
    fn one_slow_cpu_shows_among_any_number_on_one_screen() {
        for count in [2, 16, 64, 192, 256] {
            let cpu = |id| {
                let clock_mhz = Some(mhz(if id == count - 1 { 777 } else { 3000 }));
                let conditions = Conditions { clock_mhz, lost_share: Some(1.0.into()), ..Conditions::default() };
                CpuConditions { id, weight: 0.0.into(), idle: id == 0, conditions }
            };
            let reading =
                Reading { seconds: 1.0, conditions: Conditions::default(), cpus: (0..count).map(cpu).collect() };
            for height in [15, 24, 60] {
                let screen = live(&reading, height);
                assert!(screen.lines().count() < height && screen.contains(" 777 "), "{screen}");
                assert!(screen.lines().all(|line| line.len() <= layout::width()), "{screen}");
            }
        }
    }
}
