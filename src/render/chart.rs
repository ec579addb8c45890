//! A long run over time, in block characters.

use truehz_core::bench::Timeline;
use truehz_probe::stats;
use truehz_probe::units::{Mhz, Share, nearest_index};

use super::layout;
use super::layout::Page;

const ROWS: usize = 8;
pub(super) const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MARGIN: usize = 10;
/// The chart spans at least this part of the clock, so that noise does not look like a trend.
const LEAST_SPAN: f64 = 0.08;

fn column_count() -> usize {
    layout::width().min(120) - MARGIN
}

fn columns(series: impl Iterator<Item = Option<f64>>) -> Vec<Option<f64>> {
    let series: Vec<Option<f64>> = series.collect();
    let column = |column: usize| {
        let from = column * series.len() / column_count();
        let to = ((column + 1) * series.len() / column_count()).max(from + 1);
        stats::mean(series.get(from..to)?.iter().flatten().copied())
    };
    (0..column_count()).map(column).collect()
}

/// One line, from nothing to `top`. A series that is unknown throughout has none.
fn strip(page: &mut Page, name: &str, values: &[Option<f64>], top: f64) {
    let block = |value: &Option<f64>| value.map_or(' ', |value| BLOCKS[nearest_index(value / top * 8.0).min(8)]);
    if values.iter().any(Option::is_some) {
        page.line(format!("{name:>8} ┤{}", values.iter().map(block).collect::<String>()));
    }
}

pub(super) fn draw(page: &mut Page, timeline: &Timeline) {
    let clocks = &timeline.mean_mhz;
    let values = columns(clocks.iter().map(|mhz| mhz.map(Mhz::get)));
    let known = || values.iter().flatten().copied();
    let Some((low, high)) = known().reduce(f64::min).zip(known().reduce(f64::max)) else {
        return page.paragraph("Every sample was interrupted, so there is nothing to draw.");
    };
    let row_height = ((high - low) / (ROWS - 1) as f64).max(high * LEAST_SPAN / ROWS as f64);
    for row in 0..ROWS {
        let top = high - row as f64 * row_height;
        let block = |value: &Option<f64>| {
            value.map_or(' ', |value| BLOCKS[nearest_index(((value - top) / row_height + 1.0) * 8.0).min(8)])
        };
        page.line(format!("{top:>4.0} MHz ┤{}", values.iter().map(block).collect::<String>()));
    }
    let work = columns(timeline.work_mhz.iter().map(|mhz| mhz.map(Mhz::get)));
    strip(page, "work", &work, work.iter().flatten().copied().fold(1.0, f64::max));
    strip(page, "CPU time", &columns(timeline.cpu_time_share.iter().map(|share| share.map(Share::get))), 1.0);
    strip(page, "steal", &columns(timeline.steal_share.iter().map(|share| share.map(Share::get))), 1.0);
    let end = format!("{:.1} s", (clocks.len() - 1) as f64 * timeline.interval_seconds);
    page.line(format!("{:MARGIN$}0{end:>width$}", "", width = column_count() - 1));
}
