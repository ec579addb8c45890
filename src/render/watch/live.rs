//! The live view: every CPU on one screen, whatever their number and the terminal's size.

use std::collections::VecDeque;

use truehz_core::watch::{Conditions, CpuConditions, Reading};
use truehz_probe::units::{Mhz, Share, nearest_index};

use crate::render::chart::BLOCKS;
use crate::render::layout;
use crate::render::layout::{Page, or_dash};

const GAP: &str = "   ";
/// The most readings that the history shows.
const HISTORY: usize = 60;
/// The steal that fills a block of the history.
const FULL_STEAL: f64 = 0.5;
const QUIT: &str = if cfg!(windows) { "Ctrl-C" } else { "q" };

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
    let busy = highest(|conditions| conditions.other_processes_share);
    let steal = highest(|conditions| conditions.steal_share);
    format!("{name:>name_width$} {clock:>5}{}{shared:>6} {busy:>4} {steal:>5}", if is_idle { '*' } else { ' ' })
}

/// One line of blocks from 0 to `top`, with the latest values that fit, and the last one in words.
fn strip(name: &str, values: Vec<Option<f64>>, top: f64, last: &str) -> String {
    let room = layout::width().saturating_sub(name.len() + 10);
    let block = |value: &Option<f64>| value.map_or(' ', |value| BLOCKS[nearest_index(value / top * 8.0).clamp(1, 8)]);
    format!("{name} {} {last}", values[values.len().saturating_sub(room)..].iter().map(block).collect::<String>())
}

fn history(page: &mut Page, history: &VecDeque<Conditions>, now: &Conditions) {
    let clocks: Vec<Option<f64>> = history.iter().map(|past| past.clock_mhz.map(Mhz::get)).collect();
    let highest = clocks.iter().flatten().copied().fold(1.0, f64::max);
    page.line(strip("Clock", clocks, highest, &format!("{} MHz", or_dash(now.clock_mhz))));
    let steal = history.iter().map(|past| past.steal_share.map(Share::get)).collect();
    page.line(strip("Steal", steal, FULL_STEAL, &now.steal_share.map_or("unknown".into(), |steal| steal.to_string())));
}

fn view(reading: &Reading, past: &VecDeque<Conditions>, per_cell: usize, height: usize) -> Option<String> {
    let mut page = Page::default();
    let mut legend = Page::default();
    let quota = reading
        .conditions
        .quota_share
        .filter(|share| share.get() >= 0.01)
        .map(|share| format!(" A CPU quota takes {share}."));
    page.paragraph(&format!(
        "Watching for {:.0} s.{} Press {QUIT} to end.",
        reading.seconds,
        quota.unwrap_or_default()
    ));
    history(&mut page, past, &reading.conditions);
    legend.paragraph(
        "Shared: the part of the core that its other thread took. Busy: the time of this machine's own processes. \
         Steal: the time that the hypervisor took.",
    );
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
    let heading = format!("{:>name_width$}   MHz Shared Busy Steal", "CPU");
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

/// The latest reading, and a short history.
#[derive(Default)]
pub struct Live {
    latest: Option<Reading>,
    history: VecDeque<Conditions>,
}

impl Live {
    pub fn add(&mut self, reading: Reading) {
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(reading.conditions);
        self.latest = Some(reading);
    }

    /// One screen of at most `height` lines. Where the CPUs do not fit, neighbours share an entry.
    pub fn render(&self, height: usize) -> String {
        let Some(reading) = &self.latest else { return String::new() };
        (0..16).find_map(|doublings| view(reading, &self.history, 1 << doublings, height)).unwrap_or_default()
    }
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
            let mut live = Live::default();
            (0..100).for_each(|_| live.add(reading.clone()));
            for height in [15, 24, 60] {
                let screen = live.render(height);
                assert!(screen.lines().count() < height && screen.contains(" 777 "), "{screen}");
                assert!(screen.lines().all(|line| line.chars().count() <= layout::width()), "{screen}");
            }
        }
    }
}
