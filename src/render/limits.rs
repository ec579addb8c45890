//! What holds the CPUs down, in words and as marks in a plot.

use svg::{Document, Node};
use truehz_core::causes::Limit;

use super::layout::{BOLD, Page, paint};
use super::picture::{Axes, COLOURS, LINE_HEIGHT, RIGHT, line, text};

/// Such as "a frequency cap holds all CPUs down: scaling_max_freq is 800 MHz". `cpus` is how many are counted.
pub(super) fn in_words(limit: &Limit, cpus: usize) -> String {
    let subject = match limit.cpus.len() {
        count if count == cpus && count > 1 => "all CPUs".into(),
        _ => limit.cpus.named(),
    };
    let verb = if limit.is_confirmed { "holds" } else { "may hold" };
    let since = limit.began_seconds.map(|seconds| format!(", since {seconds:.0} s into the run")).unwrap_or_default();
    format!("{} {verb} {subject} down{since}: {}.", limit.cause.in_words(), limit.evidence)
}

pub(super) fn print(page: &mut Page, limits: &[Limit], cpus: usize) {
    for limit in limits {
        page.gap();
        page.hanging(&paint(BOLD, "Why: "), &in_words(limit, cpus));
        let lead = if limit.is_confirmed { "     To lift it: " } else { "     To try: " };
        // A command stays on one line, so that it can be copied.
        if limit.is_command {
            page.line(format!("{lead}{}", truehz_core::text::printable(&limit.remedy)));
        } else {
            page.hanging(lead, &limit.remedy);
        }
        limit.caveat.iter().for_each(|caveat| page.hanging("     ", caveat));
    }
    if !limits.is_empty() {
        page.gap();
    }
}

/// Draws a line from the top of a panel to `bottom`, where each limit began.
pub(super) fn mark(picture: &mut Document, axes: &Axes, bottom: f64, limits: &[Limit]) {
    let timed = limits.iter().filter_map(|limit| Some((limit, limit.began_seconds?)));
    for (row, (limit, seconds)) in timed.enumerate() {
        let x = axes.x(seconds);
        let (offset, anchor) = if x > RIGHT * 0.6 { (-6.0, "end") } else { (6.0, "start") };
        picture.append(line((x, axes.top), (x, bottom), COLOURS[1]).set("stroke-dasharray", "2 3"));
        let y = axes.bottom - 8.0 - LINE_HEIGHT * row as f64;
        picture.append(text(format!("{seconds:.0} s: {}", limit.evidence), (x + offset, y), anchor, COLOURS[1]));
    }
}
