//! A long run as a picture: the clock, and below it work and time. Each group of cores is one line and one band, however many CPUs it has.

use svg::node::element::{Line, Polygon, Polyline, Rectangle, Text};
use svg::{Document, Node};

use crate::model::stats;
use crate::model::text::{counted, label};
use crate::model::units::{Mhz, Share, tidy};
use crate::rating::Verdict;
use crate::report::bench::BenchReport;

const WIDTH: f64 = 900.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = 680.0;
const TOP: f64 = 68.0;
const BOTTOM: f64 = 348.0;
/// The top and the bottom of the two lower panels.
const WORK_PANEL: (f64, f64) = (400.0, 500.0);
const TIME_PANEL: (f64, f64) = (552.0, 632.0);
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
    top: f64,
    bottom: f64,
    seconds: f64,
    low: f64,
    high: f64,
}

impl Axes {
    fn x(&self, seconds: f64) -> f64 {
        ((LEFT + (RIGHT - LEFT) * (seconds / self.seconds).min(1.0)) * 10.0).round() / 10.0
    }

    fn y(&self, mhz: f64) -> f64 {
        ((self.bottom - (self.bottom - self.top) * (mhz - self.low) / (self.high - self.low)) * 10.0).round() / 10.0
    }
}

/// Round values that divide a range into at most that many parts.
fn ticks(low: f64, high: f64, parts: f64) -> impl Iterator<Item = f64> {
    let rough = (high - low) / parts;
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
    let cpus: Vec<_> = timeline.cpus.iter().zip(&whole.report.cpus).filter(|(_, row)| row.group == kind).collect();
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
    let baseline = whole.bench.baseline.as_ref().map(|baseline| baseline.difference.steady_mhz.get());
    lines.extend(baseline.map(|mhz| ClaimLine { mhz, sources: vec!["baseline".into()] }));
    lines.sort_by(|a, b| b.mhz.total_cmp(&a.mhz));
    lines
}

fn draw_axes(picture: &mut Document, axes: &Axes, unit: &str) {
    let bottom = axes.bottom;
    for value in ticks(axes.low, axes.high, (bottom - axes.top) / 30.0) {
        picture.append(line((LEFT, axes.y(value)), (RIGHT, axes.y(value)), "#e6e6e6"));
        picture.append(text(value.to_string(), (LEFT - 8.0, axes.y(value) + 4.0), "end", GREY));
    }
    picture.append(line((LEFT, bottom), (RIGHT, bottom), GREY));
    for seconds in ticks(0.0, axes.seconds, 8.0) {
        picture.append(line((axes.x(seconds), bottom), (axes.x(seconds), bottom + 4.0), GREY));
        picture.append(text(format!("{seconds} s"), (axes.x(seconds), bottom + 18.0), "middle", GREY));
    }
    picture.append(text(unit, (LEFT, axes.top - 8.0), "start", INK));
}

fn subtitle(whole: &BenchReport) -> String {
    let machine: String = super::table::machine_in_words(&whole.report).chars().take(100).collect();
    whole.bench.date.as_ref().map_or(machine.clone(), |date| format!("{machine}. {date}"))
}

/// A line that breaks where nothing was seen, with its name beside the panel.
fn draw_curve(
    picture: &mut Document,
    axes: &Axes,
    interval: f64,
    values: &[Option<f64>],
    (name, row, colour): (&str, f64, &str),
) {
    let point = |(index, value): (usize, &Option<f64>)| {
        Some(format!("{},{}", axes.x((index as f64 + 0.5) * interval), axes.y((*value)?)))
    };
    let points: Vec<Option<String>> = values.iter().enumerate().map(point).collect();
    for run in points.split(Option::is_none).filter(|run| !run.is_empty()) {
        picture.append(polyline(&run.iter().flatten().cloned().collect::<Vec<_>>(), colour));
    }
    picture.append(text(name, (RIGHT + 14.0, axes.top + 12.0 + row * LINE_HEIGHT), "start", colour));
}

fn polyline(points: &[String], colour: &str) -> Polyline {
    Polyline::new()
        .set("points", points.join(" "))
        .set("fill", "none")
        .set("stroke", colour)
        .set("stroke-width", 1.5)
        .set("stroke-linejoin", "round")
}

fn draw_work(picture: &mut Document, whole: &BenchReport, seconds: f64) {
    let timeline = &whole.bench.timeline;
    let work: Vec<Option<f64>> = timeline.work_mhz.iter().map(|mhz| mhz.map(Mhz::get)).collect();
    let baseline = whole.bench.baseline.as_ref().and_then(|baseline| baseline.work_mhz).map(Mhz::get);
    let high = work.iter().flatten().copied().chain(baseline).fold(100.0, f64::max) * 1.1;
    let axes = Axes { top: WORK_PANEL.0, bottom: WORK_PANEL.1, seconds, low: 0.0, high };
    draw_axes(picture, &axes, "Work, in reference MHz a CPU");
    draw_curve(picture, &axes, timeline.interval_seconds, &work, ("work while running", 0.0, COLOURS[2]));
    if let Some(mhz) = baseline {
        picture.append(line((LEFT, axes.y(mhz)), (RIGHT, axes.y(mhz)), GREY).set("stroke-dasharray", "5 4"));
        picture.append(text(
            format!("{mhz:.0} baseline"),
            (RIGHT + 14.0, axes.top + 12.0 + LINE_HEIGHT),
            "start",
            GREY,
        ));
    }
}

fn draw_time(picture: &mut Document, whole: &BenchReport, seconds: f64) {
    let timeline = &whole.bench.timeline;
    let percents = |shares: &[Option<Share>]| {
        shares.iter().map(|share| share.map(|share| share.get() * 100.0)).collect::<Vec<_>>()
    };
    let axes = Axes { top: TIME_PANEL.0, bottom: TIME_PANEL.1, seconds, low: 0.0, high: 100.0 };
    draw_axes(picture, &axes, "Percent of the time");
    draw_curve(
        picture,
        &axes,
        timeline.interval_seconds,
        &percents(&timeline.cpu_time_share),
        ("CPU time", 0.0, COLOURS[0]),
    );
    draw_curve(picture, &axes, timeline.interval_seconds, &percents(&timeline.steal_share), ("steal", 1.0, COLOURS[1]));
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
    picture.append(polyline(&mean, colour));
}

pub(crate) fn render(whole: &BenchReport) -> String {
    let all: Vec<Vec<Point>> = (0..whole.report.groups.len()).map(|kind| series(whole, kind)).collect();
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
    let axes = Axes {
        top: TOP,
        bottom: BOTTOM,
        seconds: whole.bench.seconds.max(0.01),
        low: (low - margin).max(0.0),
        high: high + margin,
    };

    let kinds = whole.report.groups.iter().zip(COLOURS.into_iter().cycle()).map(|(kind, colour)| {
        let steady = kind.measured_mhz.map(|mhz| format!(", steady at {mhz:.0} MHz")).unwrap_or_default();
        (format!("{}: {}{steady}", counted(kind.count, "CPU"), kind.name.chars().take(70).collect::<String>()), colour)
    });
    let off_scale =
        far.iter().map(|claim| (format!("Off the scale: {:.0} {}", claim.mhz.floor(), claim.sources.join(", ")), GREY));
    let key = (
        "Line: the CPUs' mean. Band: the slowest to the fastest CPU. Dashed: what the machine claims, and the baseline.".to_owned(),
        GREY,
    );
    let legend: Vec<(String, &str)> = kinds.chain(off_scale).chain([key]).collect();
    let height = TIME_PANEL.1 + 44.0 + LINE_HEIGHT * legend.len() as f64;

    let mut picture = Document::new()
        .set("viewBox", (0.0, 0.0, WIDTH, height))
        .set("width", WIDTH)
        .set("height", height)
        .set("font-family", "sans-serif")
        .set("font-size", 12);
    picture.append(Rectangle::new().set("width", WIDTH).set("height", height).set("fill", "white"));
    picture.append(
        text(format!("Clock and work over {}", whole.title()), (LEFT, 24.0), "start", INK)
            .set("font-size", 16)
            .set("font-weight", "bold"),
    );
    picture.append(text(subtitle(whole), (LEFT, 42.0), "start", GREY));
    draw_axes(&mut picture, &axes, "MHz");
    draw_work(&mut picture, whole, axes.seconds);
    draw_time(&mut picture, whole, axes.seconds);
    draw_claims(&mut picture, &axes, &near);
    // A line across a gap would show a clock where there was none.
    let longest_step = (whole.bench.timeline.interval_seconds * 1.5).max(0.06);
    for (points, colour) in all.iter().zip(COLOURS.into_iter().cycle()) {
        for run in points.chunk_by(|(earlier, _), (later, _)| later - earlier <= longest_step) {
            draw_series(&mut picture, &axes, run, colour);
        }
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
        picture.append(text(entry, (LEFT, TIME_PANEL.1 + 44.0 + LINE_HEIGHT * row as f64), "start", colour));
    }
    format!("{picture}\n")
}
