//! A long run as a picture: the clock, and below it work and time. Each group of cores is one line and one band, however many CPUs it has.

use std::time::{Duration, SystemTime};

use svg::node::element::Polygon;
use svg::{Document, Node};
use truehz_core::bench::Bench;
use truehz_core::rating::Verdict;
use truehz_core::series::utc;
use truehz_core::text::label;
use truehz_core::words::{counted, in_ghz};
use truehz_probe::stats;
use truehz_probe::units::Mhz;

use super::picture::{
    Axes, COLOURS, Curve, GREY, INK, LEFT, LINE_HEIGHT, Panel, RIGHT, Scale, canvas, line, polyline, shortened, text,
};
use super::{limits, table};
use crate::report::bench::BenchReport;

const TOP: f64 = 68.0;
const BOTTOM: f64 = 348.0;
/// The bottom of the lowest panel.
const PANELS_END: f64 = 632.0;
/// A claim further than this from the measured range would flatten the curve, so it is listed instead.
const FURTHEST_CLAIM: f64 = 2.0;

const EXPECTED: &str = "expected";

/// One interval of one group of cores: its time, and its CPUs' lowest, mean and highest clock.
type Point = (f64, [f64; 3]);

/// Claims that are too close to draw apart.
struct ClaimLine {
    mhz: f64,
    sources: Vec<String>,
}

fn series(whole: &BenchReport, kind: usize) -> Vec<Point> {
    let timeline = &whole.bench.timeline;
    let cpus: Vec<_> =
        timeline.cpus.iter().zip(&whole.report.assessment.cpus).filter(|(_, row)| row.group == kind).collect();
    let point = |index: usize| {
        let clocks = || cpus.iter().filter_map(|(cpu, _)| cpu.mhz[index]).map(|mhz| mhz.get());
        Some((
            index as f64 * timeline.interval_seconds,
            [clocks().reduce(f64::min)?, stats::mean(clocks())?, clocks().reduce(f64::max)?],
        ))
    };
    (0..timeline.mean_mhz.len()).filter_map(point).collect()
}

/// Highest first.
fn claim_lines(whole: &BenchReport) -> Vec<ClaimLine> {
    let mut lines: Vec<ClaimLine> = Vec::new();
    for claim in whole.report.assessment.claims.iter().filter(|claim| claim.verdict != Some(Verdict::Momentary)) {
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
    lines.extend(
        whole
            .report
            .assessment
            .expected
            .as_ref()
            .map(|expected| ClaimLine { mhz: expected.mhz.get(), sources: vec![EXPECTED.into()] }),
    );
    lines.sort_by(|a, b| b.mhz.total_cmp(&a.mhz));
    lines
}

fn draw_work_and_time(picture: &mut Document, bench: &Bench, seconds: f64) {
    let work = Panel {
        heading: "Work score, in reference MHz",
        top: 410.0,
        bottom: 500.0,
        scale: Scale::FromZero,
        curves: &[Curve { column: "work_mhz", name: "work while running", colour: COLOURS[2] }],
        baseline: bench.baseline.as_ref().and_then(|baseline| baseline.work_mhz).map(Mhz::get),
    };
    let time = Panel {
        heading: "Percent of the time",
        top: 552.0,
        bottom: PANELS_END,
        scale: Scale::Percent,
        curves: &[
            Curve { column: "cpu_time_share", name: "CPU time received", colour: COLOURS[0] },
            Curve { column: "steal_share", name: "steal", colour: COLOURS[1] },
        ],
        baseline: None,
    };
    let series = bench.timeline.series();
    work.draw(picture, &series, seconds);
    time.draw(picture, &series, seconds);
}

fn draw_claims(picture: &mut Document, axes: &Axes, claims: &[ClaimLine]) {
    // A label moves down until it is clear of the one above, and a leader ties it to its line.
    let mut free_from = TOP;
    for claim in claims {
        let y = axes.y(claim.mhz);
        let mut label_y = axes.y(claim.mhz).max(free_from);
        axes.draw_level(picture, claim.mhz, if claim.sources == [EXPECTED] { COLOURS[1] } else { GREY });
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

/// A run is dated when it ends.
fn began(bench: &Bench) -> Option<SystemTime> {
    let ended = humantime::parse_rfc3339(bench.date.as_ref()?).ok()?;
    ended.checked_sub(Duration::try_from_secs_f64(bench.seconds).ok()?).filter(|began| *began >= SystemTime::UNIX_EPOCH)
}

pub fn render(whole: &BenchReport) -> String {
    let all: Vec<Vec<Point>> = (0..whole.report.assessment.groups.len()).map(|kind| series(whole, kind)).collect();
    let range = |values: Vec<f64>| values.iter().copied().reduce(f64::min).zip(values.into_iter().reduce(f64::max));
    let measured: Vec<f64> = all.iter().flatten().flat_map(|(_, clocks)| *clocks).collect();
    let is_near = |claim: &ClaimLine| {
        claim.sources == [EXPECTED]
            || range(measured.clone())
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

    let groups =
        whole.report.assessment.groups.iter().zip(COLOURS.into_iter().cycle()).map(|(group, colour)| {
            (format!("{}: {}", counted(group.count, "CPU"), shortened(&group.name, 70)), colour)
        });
    let off_scale =
        far.iter().map(|claim| (format!("Off the scale: {:.0} {}", claim.mhz.floor(), claim.sources.join(", ")), GREY));
    let key = (
        "Line: the CPUs' mean. Band: the slowest to the fastest CPU. Dashed: reported, expected and baseline clocks."
            .to_owned(),
        GREY,
    );
    let assessment = &whole.report.assessment;
    let version = assessment.version.as_deref().unwrap_or_default();
    let machine = shortened(
        &format!("{}. {}. truehz {version}", table::subject(assessment), table::machine_in_words(assessment)),
        135,
    );
    let legend: Vec<(String, &str)> =
        [(machine, INK)].into_iter().chain(groups).chain(off_scale).chain([key]).collect();
    let height = PANELS_END + 44.0 + LINE_HEIGHT * legend.len() as f64;

    let began = began(&whole.bench);
    let period =
        began.and_then(|began| Some(format!(", from {} to {}", utc(began, 0.0)?, utc(began, whole.bench.seconds)?)));
    let mut picture = canvas(height, &whole.result(), &format!("{}{}", whole.load(), period.unwrap_or_default()));
    axes.draw(&mut picture, "Clock, in MHz");
    began.inspect(|began| axes.draw_times_of_day(&mut picture, *began));
    draw_work_and_time(&mut picture, &whole.bench, axes.seconds);
    draw_claims(&mut picture, &axes, &near);
    // A line across a gap would show a clock where there was none.
    let longest_step = (whole.bench.timeline.interval_seconds * 1.5).max(0.06);
    for (points, colour) in all.iter().zip(COLOURS.into_iter().cycle()) {
        for run in points.chunk_by(|(earlier, _), (later, _)| later - earlier <= longest_step) {
            draw_series(&mut picture, &axes, run, colour);
        }
    }
    if let Some(steady) = whole.bench.steady_mhz {
        let y = axes.y(steady.get());
        picture.append(line((axes.x(axes.seconds * 0.75), y), (RIGHT, y), INK).set("stroke-width", 2));
        picture.append(
            text(format!("sustained: {}", in_ghz(steady)), (RIGHT - 4.0, y - 8.0), "end", INK)
                .set("font-weight", "bold"),
        );
    }
    if let Some((began, droop)) = whole.bench.droop_began_seconds.zip(whole.bench.droop) {
        picture.append(line((axes.x(began), TOP), (axes.x(began), BOTTOM), INK).set("stroke-dasharray", "2 3"));
        picture.append(text(
            format!("the clock falls {droop:.1} from {began:.1} s"),
            (axes.x(began) + 6.0, TOP + 6.0),
            "start",
            INK,
        ));
    }
    limits::mark(&mut picture, &axes, PANELS_END, &whole.report.assessment.limits);
    for (row, (entry, colour)) in legend.into_iter().enumerate() {
        picture.append(text(entry, (LEFT, PANELS_END + 44.0 + LINE_HEIGHT * row as f64), "start", colour));
    }
    format!("{picture}\n")
}
