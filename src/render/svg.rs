//! The clock over time as a picture. Each kind of core is one line and one band, however many CPUs it has.

use svg::node::element::{Line, Polygon, Polyline, Rectangle, Text};
use svg::{Document, Node};

use crate::bench::BenchReport;
use crate::model::stats;
use crate::model::text::{counted, label};
use crate::model::units::tidy;
use crate::rating::Verdict;

const WIDTH: f64 = 900.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = 680.0;
const TOP: f64 = 48.0;
const BOTTOM: f64 = 368.0;
const LINE_HEIGHT: f64 = 16.0;
/// Told apart with any kind of colour vision.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const INK: &str = "#222222";
const GREY: &str = "#666666";
/// A claim further than this from the measured range would flatten the curve, so it is listed instead.
const FURTHEST_CLAIM: f64 = 2.0;

/// One interval of one kind: its time, and its CPUs' lowest, mean and highest clock.
type Point = (f64, [f64; 3]);

/// Claims that are too close to draw apart.
struct ClaimLine {
    mhz: f64,
    sources: Vec<String>,
}

struct Axes {
    seconds: f64,
    low: f64,
    high: f64,
}

impl Axes {
    fn x(&self, seconds: f64) -> f64 {
        ((LEFT + (RIGHT - LEFT) * (seconds / self.seconds).min(1.0)) * 10.0).round() / 10.0
    }

    fn y(&self, mhz: f64) -> f64 {
        ((BOTTOM - (BOTTOM - TOP) * (mhz - self.low) / (self.high - self.low)) * 10.0).round() / 10.0
    }
}

/// Round values that divide a range into about six parts.
fn ticks(low: f64, high: f64) -> impl Iterator<Item = f64> {
    let rough = (high - low) / 8.0;
    let decade = 10f64.powf(rough.log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().map(|digit| digit * decade).find(|step| *step >= rough).unwrap_or(10.0 * decade);
    (0..12)
        .map(move |index| tidy(((low / step).ceil() + f64::from(index)) * step))
        .take_while(move |tick| *tick <= high)
}

fn text(content: impl Into<String>, (x, y): (f64, f64), anchor: &str, colour: &str) -> Text {
    Text::new(content).set("x", x).set("y", y).set("text-anchor", anchor).set("fill", colour)
}

fn line((x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) -> Line {
    Line::new().set("x1", x1).set("y1", y1).set("x2", x2).set("y2", y2).set("stroke", colour)
}

fn series(whole: &BenchReport, kind: usize) -> Vec<Point> {
    let timeline = &whole.bench.timeline;
    let cpus: Vec<_> = timeline.cpus.iter().zip(&whole.report.cpus).filter(|(_, row)| row.kind == kind).collect();
    let point = |index: usize| {
        let clocks = || cpus.iter().filter_map(|(cpu, _)| cpu.mhz[index]).map(|mhz| mhz.get());
        Some((
            (index as f64 + 0.5) * timeline.interval_seconds,
            [clocks().reduce(f64::min)?, stats::mean(clocks())?, clocks().reduce(f64::max)?],
        ))
    };
    (0..timeline.mean_mhz.len()).filter_map(point).collect()
}

/// Highest first.
fn claim_lines(whole: &BenchReport) -> Vec<ClaimLine> {
    let mut lines: Vec<ClaimLine> = Vec::new();
    for claim in whole.report.claims.iter().filter(|claim| claim.verdict != Some(Verdict::Momentary)) {
        let Some(mhz) = claim.mhz.map(|mhz| mhz.get()) else { continue };
        let name = if claim.verdict == Some(Verdict::Placeholder) {
            format!("{} ({})", claim.source, label(&claim.verdict))
        } else {
            claim.source.to_string()
        };
        match lines.iter_mut().find(|line| (mhz / line.mhz - 1.0).abs() < 0.001) {
            Some(line) if line.sources.contains(&name) => {}
            Some(line) => line.sources.push(name),
            None => lines.push(ClaimLine { mhz, sources: vec![name] }),
        }
    }
    lines.sort_by(|a, b| b.mhz.total_cmp(&a.mhz));
    lines
}

fn draw_axes(picture: &mut Document, axes: &Axes) {
    for mhz in ticks(axes.low, axes.high) {
        picture.append(line((LEFT, axes.y(mhz)), (RIGHT, axes.y(mhz)), "#e6e6e6"));
        picture.append(text(mhz.to_string(), (LEFT - 8.0, axes.y(mhz) + 4.0), "end", GREY));
    }
    picture.append(line((LEFT, BOTTOM), (RIGHT, BOTTOM), GREY));
    for seconds in ticks(0.0, axes.seconds) {
        picture.append(line((axes.x(seconds), BOTTOM), (axes.x(seconds), BOTTOM + 4.0), GREY));
        picture.append(text(format!("{seconds} s"), (axes.x(seconds), BOTTOM + 18.0), "middle", GREY));
    }
    picture.append(text("MHz", (LEFT - 8.0, TOP - 8.0), "end", GREY));
}

fn draw_claims(picture: &mut Document, axes: &Axes, claims: &[ClaimLine]) {
    // A label moves down until it is clear of the one above, and a leader ties it to its line.
    let mut free_from = TOP;
    for claim in claims {
        let (y, mut label_y) = (axes.y(claim.mhz), axes.y(claim.mhz).max(free_from));
        picture.append(line((LEFT, y), (RIGHT, y), GREY).set("stroke-dasharray", "5 4"));
        picture.append(line((RIGHT, y), (RIGHT + 10.0, label_y), GREY));
        for part in textwrap::wrap(&format!("{:.0} {}", claim.mhz.floor(), claim.sources.join(", ")), 30) {
            picture.append(text(part, (RIGHT + 14.0, label_y + 4.0), "start", INK));
            label_y += LINE_HEIGHT - 2.0;
        }
        free_from = label_y;
    }
}

fn draw_series(picture: &mut Document, axes: &Axes, points: &[Point], colour: &str) {
    let path = |which: usize| {
        points.iter().map(move |(seconds, clocks)| format!("{},{}", axes.x(*seconds), axes.y(clocks[which])))
    };
    let band: Vec<String> = path(2).chain(path(0).rev()).collect();
    picture.append(Polygon::new().set("points", band.join(" ")).set("fill", colour).set("fill-opacity", 0.25));
    let mean: Vec<String> = path(1).collect();
    picture.append(
        Polyline::new()
            .set("points", mean.join(" "))
            .set("fill", "none")
            .set("stroke", colour)
            .set("stroke-width", 1.5)
            .set("stroke-linejoin", "round"),
    );
}

pub(crate) fn render(whole: &BenchReport) -> String {
    let all: Vec<Vec<Point>> = (0..whole.report.kinds.len()).map(|kind| series(whole, kind)).collect();
    let range = |values: Vec<f64>| values.iter().copied().reduce(f64::min).zip(values.into_iter().reduce(f64::max));
    let measured: Vec<f64> = all.iter().flatten().flat_map(|(_, clocks)| *clocks).collect();
    let is_near = |claim: &ClaimLine| {
        range(measured.clone())
            .is_none_or(|(low, high)| (low / FURTHEST_CLAIM..=high * FURTHEST_CLAIM).contains(&claim.mhz))
    };
    let (near, far): (Vec<_>, Vec<_>) = claim_lines(whole).into_iter().partition(is_near);
    let (low, high) =
        range(measured.iter().copied().chain(near.iter().map(|claim| claim.mhz)).collect()).unwrap_or((0.0, 1000.0));
    let margin = ((high - low) * 0.08).max(high * 0.02);
    let axes = Axes { seconds: whole.bench.seconds.max(0.01), low: (low - margin).max(0.0), high: high + margin };

    let kinds = whole.report.kinds.iter().zip(COLOURS.into_iter().cycle()).map(|(kind, colour)| {
        let steady = kind.measured_mhz.map(|mhz| format!(", steady at {mhz:.0} MHz")).unwrap_or_default();
        (format!("{}: {}{steady}", counted(kind.count, "CPU"), kind.name.chars().take(70).collect::<String>()), colour)
    });
    let off_scale =
        far.iter().map(|claim| (format!("Off the scale: {:.0} {}", claim.mhz.floor(), claim.sources.join(", ")), GREY));
    let key = (
        "Line: the CPUs' mean. Band: the slowest to the fastest CPU. Dashed: what the machine claims.".to_owned(),
        GREY,
    );
    let legend: Vec<(String, &str)> = kinds.chain(off_scale).chain([key]).collect();
    let height = BOTTOM + 44.0 + LINE_HEIGHT * legend.len() as f64;

    let mut picture = Document::new()
        .set("viewBox", (0.0, 0.0, WIDTH, height))
        .set("width", WIDTH)
        .set("height", height)
        .set("font-family", "sans-serif")
        .set("font-size", 12);
    picture.append(Rectangle::new().set("width", WIDTH).set("height", height).set("fill", "white"));
    picture.append(
        text(format!("Clock over {}", whole.title()), (LEFT, 24.0), "start", INK)
            .set("font-size", 16)
            .set("font-weight", "bold"),
    );
    draw_axes(&mut picture, &axes);
    draw_claims(&mut picture, &axes, &near);
    for (points, colour) in all.iter().zip(COLOURS.into_iter().cycle()) {
        draw_series(&mut picture, &axes, points, colour);
    }
    if let Some((began, droop)) = whole.bench.droop_began_seconds.zip(whole.bench.droop) {
        picture.append(line((axes.x(began), TOP), (axes.x(began), BOTTOM), INK).set("stroke-dasharray", "2 3"));
        picture.append(text(
            format!("droop of {droop:.1} from {began:.1} s"),
            (axes.x(began) + 6.0, TOP + 6.0),
            "start",
            INK,
        ));
    }
    for (row, (entry, colour)) in legend.into_iter().enumerate() {
        picture.append(text(entry, (LEFT, BOTTOM + 44.0 + LINE_HEIGHT * row as f64), "start", colour));
    }
    format!("{picture}\n")
}
