//! Several runs of `bench` in one picture: their clocks, and the CPU time that they received.

use svg::Node;
use truehz_core::bench::Bench;
use truehz_core::words::counted;

use super::comparison::short_name;
use super::picture::{Axes, COLOURS, LINE_HEIGHT, RIGHT, canvas, polyline, text};

/// The colours repeat with other dashes.
const DASHES: [&str; 3] = ["none", "6 3", "2 2"];
const PANELS_END: f64 = 500.0;

/// Each run comes with its name.
pub fn svg(runs: &[(&str, &Bench)]) -> String {
    let all: Vec<_> = runs.iter().map(|(_, bench)| bench.timeline.series()).collect();
    let seconds = runs.iter().map(|(_, bench)| bench.seconds).fold(0.01, f64::max);
    let highest =
        all.iter().flat_map(|series| series.column("mean_mhz")).filter_map(|(_, mhz)| mhz).fold(100.0, f64::max);
    let clock = Axes { top: 76.0, bottom: 320.0, seconds, low: 0.0, high: highest * 1.1 };
    let time = Axes { top: 380.0, bottom: PANELS_END, seconds, low: 0.0, high: 100.0 };
    let name_at = |row: usize| clock.top + 12.0 + LINE_HEIGHT * row as f64;
    let title = format!("{} of truehz bench over time", counted(runs.len(), "run"));
    let mut picture = canvas(
        (PANELS_END + 40.0).max(name_at(runs.len())),
        &title,
        "A machine's speed follows both panels. Higher is better.",
    );
    clock.draw(&mut picture, "Mean clock, in MHz");
    time.draw(&mut picture, "CPU time received, in percent");
    for (row, ((name, _), series)) in runs.iter().zip(&all).enumerate() {
        let (colour, dashes) = (COLOURS[row % COLOURS.len()], DASHES[row / COLOURS.len() % DASHES.len()]);
        for (axes, column, factor) in [(&clock, "mean_mhz", 1.0), (&time, "cpu_time_share", 100.0)] {
            for points in axes.lines_of(series, column, factor) {
                picture.append(polyline(&points, colour).set("stroke-dasharray", dashes));
            }
        }
        let sample = [RIGHT + 14.0, RIGHT + 34.0].map(|x| format!("{x},{}", name_at(row) - 4.0));
        picture.append(polyline(&sample, colour).set("stroke-dasharray", dashes));
        picture.append(text(short_name(name), (RIGHT + 40.0, name_at(row)), "start", colour));
    }
    format!("{picture}\n")
}
