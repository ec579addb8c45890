//! A watch over time, as an SVG picture: the clock above, and what was taken from the machine below.

use truehz_core::watch::Conditions;
use truehz_probe::units::Mhz;

use super::summary::{headline, origin};
use crate::render::picture::{Axes, COLOURS, Curve, GREY, canvas, percents};
use crate::report::watch::WatchReport;

const HEIGHT: f64 = 480.0;

pub fn svg(report: &WatchReport) -> String {
    let timeline = &report.observed.timeline;
    let conditions = || timeline.iter().map(|moment| &moment.conditions);
    let seconds = timeline.last().map_or(0.0, |moment| moment.seconds).max(0.001);
    let interval = seconds / timeline.len().max(1) as f64;
    let mut picture = canvas(HEIGHT, &headline(report), &origin(report));

    let clocks = Curve {
        name: "Clock, MHz",
        colour: COLOURS[0],
        values: conditions().map(|at| at.clock_mhz.map(Mhz::get)).collect(),
    };
    let speeds = Curve { name: "Speed score", colour: COLOURS[2], values: conditions().map(|at| at.speed).collect() };
    let baseline = report
        .baseline
        .as_ref()
        .filter(|baseline| baseline.change.is_some())
        .and_then(|baseline| baseline.conditions.speed);
    let highest = clocks.values.iter().chain(&speeds.values).chain([&baseline]).flatten().fold(1.0, |a, b| b.max(a));
    let upper = Axes { top: 76.0, bottom: 270.0, seconds, low: 0.0, high: highest * 1.08 };
    upper.draw(&mut picture, "Clock and speed");
    upper.draw_curves(&mut picture, interval, &[clocks, speeds]);
    if let Some(speed) = baseline {
        upper.draw_level(&mut picture, speed, GREY);
        upper.name(&mut picture, 2, "Baseline's speed score (dashed)", GREY);
    }

    let curve = |name, colour, share: fn(&Conditions) -> _| Curve {
        name,
        colour,
        values: percents(&conditions().map(share).collect::<Vec<_>>()),
    };
    let lower = Axes { top: 324.0, bottom: 444.0, seconds, low: 0.0, high: 100.0 };
    lower.draw(&mut picture, "Taken from the machine, %");
    let shares = [
        curve("Core shared", COLOURS[3], |at| at.shared_core_share),
        curve("Time lost", COLOURS[1], |at| at.lost_share),
    ];
    lower.draw_curves(&mut picture, interval, &shares);
    format!("{picture}\n")
}
