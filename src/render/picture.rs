//! What all SVG pictures share: the canvas, colours, text, and panels with time along the bottom.

use svg::node::element::{Line, Polyline, Rectangle, Text};
use svg::{Document, Node};
use truehz_core::series::Series;
use truehz_core::text::printable;
use truehz_probe::units::tidy;

pub(super) const WIDTH: f64 = 900.0;
/// The edges of a panel.
pub(super) const LEFT: f64 = 64.0;
pub(super) const RIGHT: f64 = 680.0;
pub(super) const LINE_HEIGHT: f64 = 16.0;
/// Told apart with any kind of colour vision.
pub(super) const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
pub(super) const INK: &str = "#222222";
pub(super) const GREY: &str = "#666666";

/// Shortens text to this many characters, so that it stays within the picture.
pub(super) fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.into() } else { text.chars().take(most - 1).chain(['…']).collect() }
}

pub(super) fn text(content: impl AsRef<str>, (x, y): (f64, f64), anchor: &str, colour: &str) -> Text {
    Text::new(printable(content.as_ref())).set("x", x).set("y", y).set("text-anchor", anchor).set("fill", colour)
}

pub(super) fn line((x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) -> Line {
    Line::new().set("x1", x1).set("y1", y1).set("x2", x2).set("y2", y2).set("stroke", colour)
}

pub(super) fn polyline(points: &[String], colour: &str) -> Polyline {
    let line = Polyline::new().set("points", points.join(" ")).set("fill", "none");
    line.set("stroke", colour).set("stroke-width", 1.5).set("stroke-linejoin", "round")
}

/// A white canvas with a title, and a line below that.
pub(super) fn canvas(height: f64, title: &str, subtitle: &str) -> Document {
    let mut picture = Document::new()
        .set("viewBox", (0.0, 0.0, WIDTH, height))
        .set("width", WIDTH)
        .set("height", height)
        .set("font-family", "sans-serif")
        .set("font-size", 12);
    picture.append(Rectangle::new().set("width", WIDTH).set("height", height).set("fill", "white"));
    picture
        .append(text(shortened(title, 88), (LEFT, 24.0), "start", INK).set("font-size", 16).set("font-weight", "bold"));
    picture.append(text(shortened(subtitle, 130), (LEFT, 42.0), "start", GREY));
    picture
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

/// One panel: where it is in the picture, and the ranges of time and of values that it shows.
pub(super) struct Axes {
    pub top: f64,
    pub bottom: f64,
    pub seconds: f64,
    pub low: f64,
    pub high: f64,
}

impl Axes {
    pub(super) fn x(&self, seconds: f64) -> f64 {
        ((LEFT + (RIGHT - LEFT) * (seconds / self.seconds).min(1.0)) * 10.0).round() / 10.0
    }

    pub(super) fn y(&self, value: f64) -> f64 {
        ((self.bottom - (self.bottom - self.top) * (value - self.low) / (self.high - self.low)) * 10.0).round() / 10.0
    }

    pub(super) fn draw(&self, picture: &mut Document, unit: &str) {
        let bottom = self.bottom;
        for value in ticks(self.low, self.high, (bottom - self.top) / 30.0) {
            picture.append(line((LEFT, self.y(value)), (RIGHT, self.y(value)), "#e6e6e6"));
            picture.append(text(value.to_string(), (LEFT - 8.0, self.y(value) + 4.0), "end", GREY));
        }
        picture.append(line((LEFT, bottom), (RIGHT, bottom), GREY));
        for seconds in ticks(0.0, self.seconds, 8.0) {
            picture.append(line((self.x(seconds), bottom), (self.x(seconds), bottom + 4.0), GREY));
            picture.append(text(format!("{seconds} s"), (self.x(seconds), bottom + 18.0), "middle", GREY));
        }
        picture.append(text(unit, (LEFT, self.top - 8.0), "start", INK));
    }

    /// Adds the time in UTC below each of the whole seconds.
    pub(super) fn draw_times_of_day(&self, picture: &mut Document, began: std::time::SystemTime) {
        for seconds in ticks(0.0, self.seconds, 8.0).filter(|seconds| seconds.fract() == 0.0) {
            let Some(date) = truehz_core::series::utc(began, seconds) else { continue };
            let time = date.split_once('T').map_or("", |(_, time)| time.trim_end_matches('Z'));
            picture.append(text(time, (self.x(seconds), self.bottom + 32.0), "middle", GREY));
        }
        picture.append(text("UTC", (RIGHT + 34.0, self.bottom + 32.0), "start", GREY));
    }

    /// The points of one column, times `factor`, broken where nothing was seen.
    pub(super) fn lines_of(&self, series: &Series, column: &'static str, factor: f64) -> Vec<Vec<String>> {
        let point = |(at, value): (f64, Option<f64>)| Some(format!("{},{}", self.x(at), self.y(value? * factor)));
        let points: Vec<Option<String>> = series.column(column).map(point).collect();
        points
            .split(Option::is_none)
            .filter(|run| !run.is_empty())
            .map(|run| run.iter().flatten().cloned().collect())
            .collect()
    }

    /// Writes a name to the right of the panel, in this row.
    fn name(&self, picture: &mut Document, row: usize, name: &str, colour: &str) {
        picture.append(text(name, (RIGHT + 14.0, self.top + 12.0 + row as f64 * LINE_HEIGHT), "start", colour));
    }

    pub(super) fn draw_level(&self, picture: &mut Document, value: f64, colour: &str) {
        picture.append(line((LEFT, self.y(value)), (RIGHT, self.y(value)), colour).set("stroke-dasharray", "5 4"));
    }
}

/// One quantity of a series, as a line with gaps where nothing was seen.
pub(super) struct Curve {
    pub column: &'static str,
    pub name: &'static str,
    pub colour: &'static str,
}

/// What a panel's vertical axis shows.
#[derive(PartialEq)]
pub(super) enum Scale {
    /// Shares, from 0 to 100%.
    Percent,
    /// From 0 to a little above the highest value.
    FromZero,
}

/// Some curves over time.
pub(super) struct Panel<'a> {
    pub heading: &'a str,
    pub top: f64,
    pub bottom: f64,
    pub scale: Scale,
    pub curves: &'a [Curve],
    /// The baseline's value of the last curve, which is drawn as a dashed line.
    pub baseline: Option<f64>,
}

impl Panel<'_> {
    pub(super) fn draw(&self, picture: &mut Document, series: &Series, seconds: f64) -> Axes {
        let values = self.curves.iter().flat_map(|curve| series.column(curve.column)).filter_map(|(_, value)| value);
        let high =
            if self.scale == Scale::Percent { 100.0 } else { values.chain(self.baseline).fold(100.0, f64::max) * 1.1 };
        let factor = if self.scale == Scale::Percent { 100.0 } else { 1.0 };
        let axes = Axes { top: self.top, bottom: self.bottom, seconds, low: 0.0, high };
        axes.draw(picture, self.heading);
        for (row, curve) in self.curves.iter().enumerate() {
            for points in axes.lines_of(series, curve.column, factor) {
                picture.append(polyline(&points, curve.colour));
            }
            axes.name(picture, row, curve.name, curve.colour);
        }
        if let Some(value) = self.baseline {
            axes.draw_level(picture, value, GREY);
            axes.name(picture, self.curves.len(), &format!("{value:.0} in the baseline (dashed)"), GREY);
        }
        axes
    }
}
