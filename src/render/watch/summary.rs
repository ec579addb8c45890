//! The summary of a watch, for a terminal and as Markdown.

use truehz_core::watch::verdict::{SpeedChange, THRESHOLD, disturbance};
use truehz_core::watch::{CommandRun, WatchReport};
use truehz_core::watch::{Conditions, CpuConditions, Note, WatchVerdict};
use truehz_core::words::{counted, in_ghz, signed_percent};
use truehz_probe::units::Share;

use crate::render::layout::{BOLD, DIM, Grid, PLAIN, Page, or_dash};
use crate::render::limits;
use crate::render::markdown::escaped;

/// More CPUs than this are not all listed.
const MOST_CPUS: usize = 16;

/// Such as `12% (steal 10%, other processes 2%)`.
pub(super) fn lost_time(conditions: &Conditions) -> String {
    let Some(lost) = conditions.lost_share else { return "unknown".into() };
    let causes = [
        ("steal", conditions.steal_share),
        ("CPU quota", conditions.quota_share),
        ("other processes", conditions.other_processes_share),
    ];
    let named =
        |(name, share): (&str, Option<Share>)| Some(format!("{name} {}", share.filter(|share| share.get() >= 0.015)?));
    let causes: Vec<String> = causes.into_iter().filter_map(named).collect();
    if causes.is_empty() { lost.to_string() } else { format!("{lost} ({})", causes.join(", ")) }
}

/// The cause that moved the speed furthest in the direction in which it went.
fn main_cause(change: SpeedChange) -> &'static str {
    let is_slower = change.speed < 0.0;
    let causes = [
        (change.through_clock, "its clock was lower", "its clock was higher"),
        (
            change.through_shared_core,
            "its cores did less in a cycle, as shared ones do",
            "its cores did more in a cycle",
        ),
        (change.through_lost_time, "more CPU time was lost", "less CPU time was lost"),
    ];
    let effects = causes.map(|(change, slower, faster)| if is_slower { (-change, slower) } else { (change, faster) });
    effects.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or("", |(_, cause)| cause)
}

/// A smaller change of the command's time is none.
const LEAST_CHANGE: f64 = 0.03;

fn about_command(report: &WatchReport) -> Option<String> {
    let command = report.command?;
    Some(match report.time_ratio() {
        None if command.exit_code != 0 => {
            format!("The command ended with exit code {} after {:.2} s.", command.exit_code, command.wall_seconds)
        }
        None => format!("The command took {:.2} s.", command.wall_seconds),
        Some(ratio) if ratio >= 1.5 => format!("The command took {ratio:.1} times as long."),
        Some(ratio) if ratio > 1.0 + LEAST_CHANGE => format!("The command took {:.0}% longer.", (ratio - 1.0) * 100.0),
        Some(ratio) if ratio < 1.0 - LEAST_CHANGE => {
            format!("The command took {:.0}% less time.", (1.0 - ratio) * 100.0)
        }
        Some(_) => "The command took as long as before.".into(),
    })
}

/// How much of a change in the command's time follows from the machine's speed.
fn explanation(report: &WatchReport) -> Option<&'static str> {
    let ratio = report.time_ratio().filter(|ratio| (ratio - 1.0).abs() > LEAST_CHANGE)?;
    let explained = -report.baseline.as_ref()?.change?.speed.ln_1p() / ratio.ln();
    // Both changes are then too small to set against each other.
    if explained >= 0.2 && report.observed.verdict == Some(WatchVerdict::SameMachine) {
        return None;
    }
    Some(match explained {
        0.67.. => "The machine can explain that",
        0.2.. => "The machine explains a part of that",
        0.05.. => "The machine explains little of that",
        _ => "The machine does not explain that",
    })
}

/// What happened to the command, and then how much of that is the machine.
fn headline(report: &WatchReport) -> String {
    let subject = explanation(report).map_or("The machine".into(), |explanation| format!("{explanation}: it"));
    about_command(report).into_iter().chain([about_machine(report, &subject)]).collect::<Vec<_>>().join(" ")
}

/// `subject` starts a sentence that compares it with the baseline.
pub(super) fn about_machine(report: &WatchReport, subject: &str) -> String {
    let taken = Share::from(disturbance(&report.observed.whole.conditions));
    let change = report.baseline.as_ref().and_then(|baseline| baseline.change);
    let by = |change: SpeedChange, word| {
        format!(
            "{subject} was {:.0}% {word} than in the baseline, mostly because {}.",
            change.speed.abs() * 100.0,
            main_cause(change)
        )
    };
    match (report.observed.verdict, change) {
        (Some(WatchVerdict::Steady), _) => {
            format!(
                "The machine was steady: its clock held, and shared cores and lost time took under {} of its speed.",
                Share::from(THRESHOLD)
            )
        }
        (Some(WatchVerdict::Disturbed), _) if report.observed.clock_fall > taken => {
            format!("The machine was disturbed: its clock fell by {} during the run.", report.observed.clock_fall)
        }
        (Some(WatchVerdict::Disturbed), _) => {
            format!("The machine was disturbed: shared cores and lost time took {taken} of its speed.")
        }
        (Some(WatchVerdict::SameMachine), Some(change)) => {
            format!("{subject} was as fast as in the baseline ({}).", signed_percent(change.speed))
        }
        (Some(WatchVerdict::SlowerMachine), Some(change)) => by(change, "slower"),
        (Some(WatchVerdict::FasterMachine), Some(change)) => by(change, "faster"),
        (Some(WatchVerdict::OtherKind), _) => {
            "The baseline is from another kind of machine or number of CPUs, so the speeds cannot be compared.".into()
        }
        _ if report.observed.notes.contains(&Note::TooShort) => "The run was too short to judge the machine.".into(),
        _ => "truehz cannot judge the machine from this run.".into(),
    }
}

/// Which machine, when, and by which truehz.
pub(super) fn origin(report: &WatchReport) -> String {
    let observed = &report.observed;
    let label = observed.label.as_ref().map(|label| format!("{label}: ")).unwrap_or_default();
    let cpus = counted(observed.whole.cpus.len(), "CPU");
    format!(
        "{label}{cpus} watched for {:.1} s on {} by truehz {}. {}.",
        observed.whole.seconds, observed.date, report.version, observed.kind_name
    )
}

/// The rows of the summary for one run: a name and a value each.
fn values(conditions: &Conditions, command: Option<CommandRun>) -> Vec<(&'static str, String)> {
    let mut rows = vec![
        ("Clock", or_dash(conditions.clock_mhz.map(in_ghz))),
        ("Adds per cycle", or_dash(conditions.adds_per_cycle.map(|adds| format!("{adds:.2}")))),
        ("Time lost", lost_time(conditions)),
        ("Speed score", or_dash(conditions.speed)),
        ("Core shared", or_dash(conditions.shared_core_share)),
    ];
    if let Some(CommandRun { exit_code, wall_seconds, cpu_seconds }) = command {
        let failure = if exit_code == 0 { String::new() } else { format!(", exit code {exit_code}") };
        rows.push(("Command took", format!("{wall_seconds:.2} s{failure}")));
        rows.push(("Its CPU time", or_dash(cpu_seconds.map(|seconds| format!("{seconds:.2} s")))));
    }
    rows
}

/// The summary's table, with the headings first.
fn rows(report: &WatchReport) -> Vec<Vec<String>> {
    let now = values(&report.observed.whole.conditions, report.command);
    let Some(baseline) = &report.baseline else {
        let rows = [("", "This run".to_owned())].into_iter().chain(now);
        return rows.map(|(name, value)| vec![name.into(), value]).collect();
    };
    let effects = baseline
        .change
        .map(|change| [change.through_clock, change.through_shared_core, change.through_lost_time, change.speed]);
    let mut rows = vec![["", "Baseline", "This run", "Effect on speed"].map(String::from).to_vec()];
    for (index, ((name, before), (_, now))) in
        values(&baseline.conditions, baseline.command).into_iter().zip(now).enumerate()
    {
        let effect = effects.and_then(|effects| effects.get(index).copied()).map(signed_percent).unwrap_or_default();
        rows.push(vec![name.into(), before, now, effect]);
    }
    rows
}

fn notes(report: &WatchReport) -> Vec<String> {
    let explained = |note: &Note| match note {
        Note::TooShort => {
            "A verdict needs 0.2 s or more. Watch for longer, or run the command several times in a loop."
        }
        Note::NoClock => {
            "The timings show no real clock, as under an emulator, or when almost every sample is disturbed. Do not \
             rely on these numbers."
        }
        Note::IdleCommand => {
            "The command wanted under 10% of a CPU, so these numbers are for all CPUs, and other processes are not \
             counted as lost time."
        }
        Note::IdleCpus => {
            "An idle CPU shows its idle clock, which may be far from its clock under load. `truehz` alone measures \
             that."
        }
        Note::NoSystemTimes => {
            "This system does not tell truehz how much time was lost, or where a command ran. All CPUs count alike."
        }
        Note::Unpinned => {
            "This system cannot keep a thread on one CPU, so the samples are from whichever cores it chose, and give \
             no verdict."
        }
        Note::OtherCpus => "The command ran mostly on CPUs that truehz did not sample. Name them with --cpus.",
        Note::ReadFailed => {
            "truehz could not read all of /proc that it needs, so the time lost is not known. Check `ulimit -n`."
        }
        Note::StaleSamples => {
            "truehz got no turn on the command's CPUs, as beside a real-time task, so their clock is not known."
        }
        Note::TooFewPolls => {
            "truehz looked too rarely to follow the command's processes, so the time lost may be far too low."
        }
        Note::NoSteal => "This hypervisor reports no steal, so the time that it took is not part of the time lost.",
    };
    let mut notes: Vec<String> = report.observed.notes.iter().map(explained).map(String::from).collect();
    if let Some(baseline) = report.baseline.as_ref().filter(|baseline| disturbance(&baseline.conditions) >= THRESHOLD) {
        let taken = Share::from(disturbance(&baseline.conditions));
        notes.push(format!("The baseline was disturbed: shared cores and lost time took {taken} of its speed."));
    }
    if let Some(cpus) = report.baseline.as_ref().and_then(|baseline| baseline.left_cpus.as_ref()) {
        notes.push(format!(
            "The command moved to slower cores. To keep it on the faster ones, start it with `taskset -c {cpus}`."
        ));
    }
    if report.observed.verdict == Some(WatchVerdict::OtherKind)
        && let Some(baseline) = &report.baseline
    {
        notes.push(format!(
            "The baseline has {} of: {}. To rank two machines, run `truehz capture` on each, and then `truehz \
             compare`.",
            counted(baseline.cpus, "CPU"),
            baseline.kind_name
        ));
    }
    let is_judged_alone = !report.observed.notes.iter().any(|note| note.rules_out_verdict());
    if report.baseline.is_some() && report.observed.verdict.is_none() && is_judged_alone {
        notes.push(
            "The command was mostly idle in only one of the two runs, so their lost times cannot be compared.".into(),
        );
    }
    if report.interrupted {
        notes.push("A signal cut this run short.".into());
    }
    notes
}

const LEGEND: &str = "Adds per cycle fall while a core's other hardware thread runs, which can be another VM's. Core shared is \
                      how far they were below this run's best. Time lost is time spent waiting for a CPU. The speed score \
                      joins the first three rows; compare it only between identical machines.";

/// The CPUs that count most, and of those that count alike, the slowest.
fn print_cpus(report: &WatchReport, page: &mut Page) {
    let mut cpus: Vec<&CpuConditions> = report.observed.whole.cpus.iter().collect();
    let speed = |cpu: &CpuConditions| cpu.conditions.speed.unwrap_or(0.0);
    cpus.sort_by(|a, b| speed(a).total_cmp(&speed(b)));
    cpus.truncate(MOST_CPUS);
    cpus.sort_by_key(|cpu| cpu.id);
    let mut grid = Grid::new(&[">CPU", ">Clock, MHz", ">Core shared", ">Time lost", ""]);
    for CpuConditions { id, idle, conditions, .. } in cpus {
        let values =
            [or_dash(conditions.clock_mhz), or_dash(conditions.shared_core_share), or_dash(conditions.lost_share)];
        grid.row(PLAIN, [id.to_string()].into_iter().chain(values).chain([if *idle { "idle" } else { "" }.into()]));
    }
    page.gap();
    grid.without_empty_columns().print(page);
    if report.observed.whole.cpus.len() > MOST_CPUS {
        page.paragraph(&format!("These are the {MOST_CPUS} slowest CPUs. --format json has them all."));
    }
}

pub fn table(report: &WatchReport) -> String {
    let mut page = Page::default();
    page.styled(BOLD, &headline(report));
    limits::print(&mut page, &report.observed.limits, report.observed.whole.cpus.len());
    page.gap();
    let rows = rows(report);
    let mut grid = Grid::new(&rows[0].iter().map(String::as_str).collect::<Vec<_>>());
    rows[1..].iter().for_each(|row| grid.row(PLAIN, row.clone()));
    grid.without_empty_columns().print(&mut page);
    if report.command.is_none() {
        print_cpus(report, &mut page);
    }
    page.gap();
    notes(report).iter().for_each(|note| page.note(note));
    page.styled(DIM, LEGEND);
    page.styled(DIM, &origin(report));
    page.finish()
}

pub fn markdown(report: &WatchReport) -> String {
    let rows = rows(report);
    let mut lines = vec![format!("**{}**", headline(report)), String::new()];
    lines.extend(rows.iter().map(|row| format!("| {} |", row.join(" | "))));
    lines.insert(3, "|---".repeat(rows[0].len()) + "|");
    for limit in &report.observed.limits {
        lines.push(format!("\nWhy: {}", escaped(&limits::in_words(limit, report.observed.whole.cpus.len()))));
    }
    for note in notes(report) {
        lines.push(format!("\nNote: {}", escaped(&note)));
    }
    lines.push(format!("\n{LEGEND}\n\nMachine: {}\n", escaped(&origin(report))));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two real runs of gzip on a shared host, the second beside other processes.
    #[test]
    fn a_slower_machine_is_explained() {
        let parse = |json: &str| WatchReport::parse_baseline(json.as_bytes(), true).unwrap();
        let before = parse(include_str!("../../../tests/fixtures/stored/watch-1.json"));
        let report = parse(include_str!("../../../tests/fixtures/watch-slower.json")).compared_with(&before, None);
        insta::assert_snapshot!(format!(
            "{}\n----\n{}",
            anstream::adapter::strip_str(&table(&report)),
            markdown(&report)
        ));
    }
}
