//! A watch over time, as an SVG picture: the clock above, and what was taken from the machine below.

use truehz_core::watch::WatchReport;

use super::summary::{about_machine, origin};
use crate::render::picture::{COLOURS, Curve, Panel, Scale, canvas};

const HEIGHT: f64 = 480.0;

pub fn svg(report: &WatchReport) -> String {
    let comparable = report.baseline.as_ref().filter(|baseline| baseline.change.is_some());
    let speed = Panel {
        heading: "Clock and speed",
        top: 76.0,
        bottom: 270.0,
        scale: Scale::FromZero,
        curves: &[
            Curve { column: "clock_mhz", name: "Clock, MHz", colour: COLOURS[0] },
            Curve { column: "speed", name: "Speed score", colour: COLOURS[2] },
        ],
        baseline: comparable.and_then(|baseline| baseline.conditions.speed),
    };
    let taken = Panel {
        heading: "Taken from the machine, %",
        top: 324.0,
        bottom: 444.0,
        scale: Scale::Percent,
        curves: &[
            Curve { column: "shared_core_share", name: "Core shared", colour: COLOURS[3] },
            Curve { column: "lost_share", name: "Time lost", colour: COLOURS[1] },
        ],
        baseline: None,
    };
    let series = report.observed.series();
    let seconds = series.rows.last().map_or(0.0, |row| row.seconds).max(0.001);
    let mut picture = canvas(HEIGHT, &about_machine(report, "The machine"), &origin(report));
    let axes = speed.draw(&mut picture, &series, seconds);
    crate::render::limits::mark(&mut picture, &axes, taken.bottom, &report.observed.limits);
    taken.draw(&mut picture, &series, seconds);
    format!("{picture}\n")
}
