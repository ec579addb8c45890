//! The mean clock over time, in block characters.

use super::layout::{Page, WIDTH};
use crate::bench::Timeline;
use crate::model::stats;
use crate::model::units::nearest_index;

const ROWS: usize = 8;
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MARGIN: usize = 8;
/// The chart spans at least this part of the clock, so that noise does not look like a trend.
const LEAST_SPAN: f64 = 0.08;

pub(super) fn draw(page: &mut Page, timeline: &Timeline) {
    let (clocks, columns) = (&timeline.mean_mhz, WIDTH - MARGIN);
    let column = |column: usize| {
        let from = column * clocks.len() / columns;
        let to = ((column + 1) * clocks.len() / columns).max(from + 1);
        stats::mean(clocks.get(from..to)?.iter().flatten().map(|mhz| mhz.get()))
    };
    let values: Vec<Option<f64>> = (0..columns).map(column).collect();
    let known = || values.iter().flatten().copied();
    let Some((low, high)) = known().reduce(f64::min).zip(known().reduce(f64::max)) else {
        return page.line("No slice was undisturbed, so there is nothing to draw.");
    };
    let row_height = ((high - low) / (ROWS - 1) as f64).max(high * LEAST_SPAN / ROWS as f64);
    for row in 0..ROWS {
        let top = high - row as f64 * row_height;
        let block = |value: &Option<f64>| {
            value.map_or(' ', |value| BLOCKS[nearest_index(((value - top) / row_height + 1.0) * 8.0).min(8)])
        };
        page.line(format!("{top:>6.0} ┤{}", values.iter().map(block).collect::<String>()));
    }
    let end = format!("{:.1} s", (clocks.len() - 1) as f64 * timeline.interval_seconds);
    page.line(format!("{:MARGIN$}0{end:>width$}", "", width = columns - 1));
}
