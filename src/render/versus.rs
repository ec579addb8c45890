//! The report of `truehz versus`, for a terminal and as Markdown.

use truehz_core::text::printable;
use truehz_core::versus::{Doubt, Estimate, Method, Obstacle, Round, Side, Times, Verdict, VersusReport};
use truehz_core::words::{counted, signed_percent};
use truehz_probe::stats;
use truehz_probe::units::tidy;

use super::layout::{BOLD, Page, or_dash};
use super::markdown::escaped;

pub(crate) fn progress(rounds: usize, estimate: Option<Estimate>) -> String {
    let so_far = estimate.filter(|_| rounds >= 4).map(|estimate| {
        format!(": {} so far, within {:.1}%", signed_percent(estimate.ratio - 1.0), estimate.half_width() * 100.0)
    });
    format!("{}{}. Ctrl-C ends the run.", counted(rounds, "round"), so_far.unwrap_or_default())
}

/// What the doubt is, and what would help.
fn doubt_in_words(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::OutOfTime => "The time ran out. Give a longer --duration.",
        Doubt::Interrupted => "The run was interrupted.",
        Doubt::TooShort => {
            "Both commands take under 10 ms, which is mostly the start of the shell. Give them more work."
        }
        Doubt::FixedTime => {
            "A command runs for a fixed time, however fast its code is, as a benchmark harness does. Give it a fixed \
             number of iterations."
        }
        Doubt::LeavesProcesses => {
            "A command left processes running, whose work is not timed, and truehz has ended them. End the command with `wait`, or start a server beforehand."
        }
        Doubt::Contradicted => {
            "Alone they compare differently than on a shared CPU, as when they differ in their use of the caches. Try \
             --method alternating."
        }
    }
}

pub(crate) fn headline(report: &VersusReport) -> String {
    let margin = tidy(report.margin * 100.0);
    let (Some(ratio), Some(low), Some(high)) = (report.ratio, report.ratio_low, report.ratio_high) else {
        return format!(
            "It is not known whether the new command is slower. {}",
            report.doubt.map_or("", doubt_in_words)
        );
    };
    let percent = |fraction: f64| format!("{:.1}%", fraction * 100.0);
    let signed = format!(
        "{} (95% interval: {} to {})",
        signed_percent(ratio - 1.0),
        signed_percent(low - 1.0),
        signed_percent(high - 1.0)
    );
    match (report.verdict, report.doubt) {
        (_, Some(doubt @ (Doubt::FixedTime | Doubt::TooShort | Doubt::LeavesProcesses))) => {
            format!("It is not known whether the new command is slower. {}", doubt_in_words(doubt))
        }
        (_, Some(doubt)) => format!(
            "It is not known whether the new command is over {margin}% slower: it measured {signed}. {}",
            doubt_in_words(doubt)
        ),
        (Verdict::Slower, _) => format!(
            "The new command is {} slower (95% interval: {} to {}).",
            percent(ratio - 1.0),
            percent(low - 1.0),
            percent(high - 1.0)
        ),
        (Verdict::Faster, _) => format!(
            "The new command is faster: it takes {} less time (95% interval: {} to {}).",
            percent(1.0 - ratio),
            percent(1.0 - high),
            percent(1.0 - low)
        ),
        _ if report.method == Method::SharedCpu && report.obstacle.is_some() => {
            format!("The new command uses the same CPU time, within {margin}%: {signed}.")
        }
        _ => format!("The new command takes the same time, within {margin}%: {signed}."),
    }
}

fn obstacle_in_words(obstacle: Obstacle) -> &'static str {
    match obstacle {
        Obstacle::Unsupported => "truehz cannot pin or follow these commands here",
        Obstacle::WorkElsewhere => {
            "a command sleeps nearly all the time, as when a daemon or a container does its work"
        }
        Obstacle::Waits => "a command spends time asleep or waiting for input or output",
        Obstacle::Parallel => "a command runs threads or processes in parallel",
        Obstacle::FailsTogether => "they fail when they run at the same time",
        Obstacle::SteadierAlone => "their times are steadier that way",
    }
}

fn method_in_words(report: &VersusReport) -> String {
    let rounds = format!("{} in {:.1} s.", counted(report.rounds.len(), "round"), report.seconds);
    match (report.method, report.obstacle.map(obstacle_in_words)) {
        _ if report.rounds.is_empty() => rounds,
        (Method::SharedCpu, None) => {
            format!("{rounds} Both ran on one CPU at the same time, so the machine's noise cancels.")
        }
        (Method::SharedCpu, Some(obstacle)) => {
            format!(
                "{rounds} Both ran on one CPU at the same time. That compares only their total work, and not how long they take, since {obstacle}."
            )
        }
        (Method::Alternating, None) => format!("{rounds} They took turns, and their wall times were compared."),
        (Method::Alternating, Some(obstacle))
            if report.obstacle == Some(Obstacle::Parallel) && report.doubt == Some(Doubt::OutOfTime) =>
        {
            format!(
                "{rounds} They took turns, because {obstacle}. On a busy machine --method shared-cpu is steadier, but compares only their total work."
            )
        }
        (Method::Alternating, Some(obstacle)) => {
            format!("{rounds} They took turns, and their wall times were compared, because {obstacle}.")
        }
    }
}

/// A command's median CPU time in the rounds that were compared, and its median wall time alone.
fn times(report: &VersusReport, side: Side) -> [String; 2] {
    let median = |rounds: &[Round], time: fn(&Times) -> Option<f64>| {
        let seconds = stats::median(rounds.iter().filter_map(|round| time(round.times.of(side))));
        or_dash(seconds.map(|seconds| format!("{seconds:.3} s")))
    };
    let compared = if report.rounds.is_empty() { &report.rounds_alone } else { &report.rounds };
    let alone = if report.method == Method::Alternating { compared } else { &report.rounds_alone };
    [median(compared, |times| times.cpu_seconds), median(alone, |times| Some(times.wall_seconds))]
}

pub fn table(report: &VersusReport) -> String {
    let mut page = Page::default();
    page.styled(BOLD, &headline(report));
    page.gap();
    page.line(format!("{:3}  {:>9}  {:>9}", "", "CPU time", "Alone"));
    for side in Side::ALL {
        let [cpu, alone] = times(report, side);
        page.line(format!("{side}  {cpu:>9}  {alone:>9}  {}", printable(report.commands.of(side))));
    }
    page.gap();
    page.paragraph(&method_in_words(report));
    page.finish()
}

pub fn markdown(report: &VersusReport) -> String {
    let mut text = format!("**{}**\n\n| | CPU time | Alone | Command |\n|---|---|---|---|\n", headline(report));
    for side in Side::ALL {
        let [cpu, alone] = times(report, side);
        text += &format!("| {side} | {cpu} | {alone} | {} |\n", escaped(report.commands.of(side)));
    }
    format!("{text}\n{}\n", method_in_words(report))
}

#[cfg(test)]
mod tests {
    use truehz_core::versus::Both;

    use super::*;

    #[test]
    fn each_verdict_is_worded_and_commands_stay_text() {
        let times = Both { old: 0.241, new: 0.249 };
        let times = Both::by(|side| Times {
            wall_seconds: times.of(side) + 0.002,
            cpu_seconds: Some(*times.of(side)),
            waits: None,
            activity: None,
        });
        let round = Round { cpu: Some(0), first: Side::Old, times };
        let report = |verdict, doubt, ratio: f64| VersusReport {
            schema: 1,
            version: "",
            commands: Both { old: "./old input".into(), new: "./new input".into() },
            verdict,
            doubt,
            method: Method::SharedCpu,
            obstacle: None,
            ratio: Some(ratio),
            ratio_low: Some(ratio - 0.003),
            ratio_high: Some(ratio + 0.003),
            margin: 0.02,
            seconds: 5.4,
            rounds: vec![round; 8],
            rounds_alone: vec![round],
        };
        let mut odd = report(Verdict::Faster, None, 0.9);
        odd.commands.new = "a | `b` <i>\x1b[2J\n# c".into();
        let all = [
            table(&report(Verdict::Slower, None, 1.034)),
            headline(&report(Verdict::Same, None, 0.999)),
            headline(&report(Verdict::Inconclusive, Some(Doubt::OutOfTime), 1.02)),
            markdown(&odd),
        ];
        assert!(!table(&odd).contains("[2J\n") && !table(&odd).contains("\x1b[2J"));
        insta::assert_snapshot!(anstream::adapter::strip_str(&all.join("\n----\n")).to_string());
    }
}
