//! Several machines side by side, as a table and as a picture.

use svg::Node;
use svg::node::element::Rectangle;
use truehz_core::rating::{Basis, Confidence};
use truehz_core::warning::Severity;
use truehz_core::words::{above_or_below, counted};
use truehz_probe::units::{Mhz, Share};

use super::layout::{BOLD, CAUTION, Grid, PLAIN, Page, or_dash};
use super::picture;
use super::picture::{COLOURS, GREY, INK, LINE_HEIGHT, shortened, text};
use crate::report::comparison::{Compared, Comparison, Lead, NoiseSource};

const HEADINGS: [&str; 8] =
    ["Machine", ">CPUs", ">Stated, MHz", ">Clock, MHz", ">Work score", ">Available", ">Steal", ">Whole machine"];
/// Steal has no ratio here, since it is the one column in which less is better.
const RATIO_HEADINGS: [&str; 6] = ["Machine", ">CPUs", ">Clock", ">Work score", ">Available", ">Whole machine"];

fn times(ratio: Option<f64>) -> String {
    or_dash(ratio.map(|ratio| format!("{ratio:.2}x")))
}

/// The end of a long name, which is where paths differ. The list below the tables has it in full.
pub(super) fn short_name(name: &str) -> String {
    const LONGEST: usize = 24;
    match name.chars().count() {
        length if length <= LONGEST => name.into(),
        length => ['…'].into_iter().chain(name.chars().skip(length + 1 - LONGEST)).collect(),
    }
}

fn whole_machine_in_words(comparison: &Comparison) -> String {
    let available =
        if comparison.machines.iter().any(|machine| machine.cpu_time_share.is_some()) { " x available" } else { "" };
    if comparison.basis == Basis::Work {
        format!(
            "Whole machine is CPUs x work score{available}, in reference MHz. The work score is one CPU's speed on a fixed benchmark."
        )
    } else {
        format!(
            "Whole machine is CPUs x clock{available}, in MHz, which ignores how much a core does in a cycle. To compare that too, capture each machine with this version of truehz."
        )
    }
}

/// Names the machine that is ahead by one measure, or says why none is.
fn lead_in_words(lead: &Lead, measure: &str) -> String {
    let Lead { first, second, ratio } = lead;
    if lead.is_clear() {
        return format!("{} is fastest {measure}: {ratio:.2} times {}.", first.name, second.name);
    }
    let doubt = if lead.is_confident() {
        let noisier = lead.noisier();
        let cause = match noisier.noise_source {
            NoiseSource::ThisRun => format!("{} varied during its run", noisier.name),
            NoiseSource::AnyVm => "one VM can differ between runs".into(),
            NoiseSource::AnyMachine => "one machine can differ between runs".into(),
        };
        format!("less than the {:.0}% by which {cause}", noisier.noise * 100.0)
    } else {
        "with low confidence".into()
    };
    format!(
        "No machine is clearly fastest {measure}: {} leads {} by {:.1}%, {doubt}.",
        first.name,
        second.name,
        (ratio - 1.0) * 100.0
    )
}

/// What makes a ranking say less than it seems to.
fn caveats(page: &mut Page, Comparison { machines, .. }: &Comparison) {
    let unranked = machines.iter().filter(|machine| machine.clock_mhz.is_some() && machine.whole_machine_mhz.is_none());
    let names: Vec<&str> = unranked.map(|machine| &*machine.name).collect();
    if !names.is_empty() {
        page.note(&format!(
            "Not ranked, for lack of a work score: {}. `truehz capture` measures one.",
            names.join(", ")
        ));
    }
    let mut loads = machines.iter().filter_map(|machine| machine.load);
    if loads.next().is_some_and(|first| loads.any(|load| load != first)) {
        page.note("The runs had different loads. Heavy load lowers the clock, so measure all under the same --load.");
    }
}

fn answer(page: &mut Page, comparison: &Comparison) {
    for Compared { name, fell_to_share, behind, .. } in &comparison.machines {
        if let Some(share) = fell_to_share {
            page.styled(
                BOLD,
                &format!("{name} slowed down: its CPU time fell to {share} during the run, and stayed there."),
            );
        } else if let Some(behind) = behind {
            let distance = above_or_below(behind.distance);
            page.styled(BOLD, &format!("{name} is slow: {distance} the {} other machines like it.", behind.others));
        }
    }
    let Some(whole) = Lead::among(&comparison.machines, Compared::whole) else {
        return page.styled(BOLD, "The machines cannot be ranked, since fewer than two were measured.");
    };
    if comparison.machines.iter().all(|machine| machine.cpus == whole.first.cpus) {
        let both = if whole.is_clear() { "as a whole and per CPU" } else { "as a whole or per CPU" };
        return page.styled(BOLD, &lead_in_words(&whole, both));
    }
    page.styled(BOLD, &lead_in_words(&whole, "as a whole"));
    Lead::among(&comparison.machines, Compared::per_cpu)
        .inspect(|lead| page.styled(BOLD, &lead_in_words(lead, "per CPU")));
}

fn description(machine: &Compared) -> String {
    let date = machine.date.as_ref().map(|date| format!(", measured {date}")).unwrap_or_default();
    let caveat = match (machine.clock_mhz, machine.reported_mhz) {
        (None, Some(mhz)) => format!(", not measured; it reports {mhz} MHz"),
        (None, None) => ", not measured".into(),
        (Some(_), _) if machine.confidence == Confidence::Low => ", with low confidence".into(),
        (Some(_), _) => String::new(),
    };
    format!("{}: {}{date}{caveat}", machine.name, machine.processor)
}

pub fn table(comparison: &Comparison) -> String {
    let mut page = Page::default();
    answer(&mut page, comparison);
    caveats(&mut page, comparison);
    let any = |has: fn(&Compared) -> bool| comparison.machines.iter().any(has);
    let shows_stated = any(|machine| machine.clock_mhz.is_none());
    page.gap();
    let mut values = Grid::new(&HEADINGS);
    let mut ratios = Grid::new(&RATIO_HEADINGS);
    for machine in &comparison.machines {
        let Compared { name, ratios: to_first, .. } = machine;
        let style = if machine.warnings.iter().any(|one| one.severity == Severity::Warning) { CAUTION } else { PLAIN };
        let speeds = [machine.reported_mhz.filter(|_| shows_stated), machine.clock_mhz, machine.work_mhz].map(or_dash);
        let shares = [machine.cpu_time_share, machine.steal_share].map(or_dash);
        values.row(
            style,
            [short_name(name), or_dash(machine.counts_cpus.then_some(machine.cpus))]
                .into_iter()
                .chain(speeds)
                .chain(shares)
                .chain([or_dash(machine.whole_machine_mhz)]),
        );
        let all = [to_first.cpus, to_first.clock, to_first.work, to_first.cpu_time, to_first.whole_machine];
        ratios.row(PLAIN, [short_name(name)].into_iter().chain(all.map(times)));
    }
    values.without_empty_columns().print(&mut page);
    page.gap();
    if any(|machine| machine.whole_machine_mhz.is_some()) {
        page.paragraph(&format!("As ratios to {}:", comparison.machines[0].name));
        ratios.without_empty_columns().print(&mut page);
        page.gap();
        if any(|machine| machine.cpu_time_share.is_some()) {
            page.paragraph("Available is the CPU time that is not lost to steal or a quota. The machine's own processes do not lower it.");
        }
        page.paragraph(&whole_machine_in_words(comparison));
        page.gap();
    }
    comparison.machines.iter().for_each(|machine| page.hanging("* ", &description(machine)));
    page.paragraph(&format!("Compared by truehz {}.", comparison.version));
    page.gap();
    let mut warnings = Vec::new();
    for machine in &comparison.machines {
        for mut warning in machine.warnings.iter().cloned() {
            warning.message = format!("{}: {}", machine.name, warning.message);
            warnings.push(warning);
        }
    }
    page.warnings(&warnings);
    page.finish()
}

/// One column of bars.
struct Panel {
    heading: &'static str,
    /// A machine's value, and the words beside its bar.
    bar: fn(&Compared) -> Option<(f64, String)>,
}

fn bar_of(mhz: Option<Mhz>, ratio: Option<f64>) -> Option<(f64, String)> {
    let ratio = ratio.map(|ratio| format!(" ({})", times(Some(ratio)))).unwrap_or_default();
    mhz.map(|mhz| (mhz.get(), format!("{mhz}{ratio}")))
}

fn bar_of_time(machine: &Compared) -> Option<(f64, String)> {
    let steal = machine.steal_share.filter(|steal| steal.get() >= 0.005).map(|steal| format!(", steal {steal}"));
    machine.cpu_time_share.map(|share: Share| (share.get(), format!("{share}{}", steal.unwrap_or_default())))
}

const PANELS: [Panel; 4] = [
    Panel { heading: "Clock, MHz", bar: |machine| bar_of(machine.clock_mhz, machine.ratios.clock) },
    Panel {
        heading: "Work score",
        bar: |machine| bar_of(machine.ratios.work.and(machine.work_mhz), machine.ratios.work),
    },
    Panel { heading: "CPU time available", bar: bar_of_time },
    Panel { heading: "Whole machine", bar: |machine| bar_of(machine.whole_machine_mhz, machine.ratios.whole_machine) },
];

pub fn svg(comparison: &Comparison) -> String {
    const FIRST_ROW: f64 = 90.0;
    const ROW_HEIGHT: f64 = 36.0;
    const PANELS_LEFT: f64 = 244.0;
    const PANEL_WIDTH: f64 = 160.0;
    let machines = &comparison.machines;
    let row_at = |row: usize| FIRST_ROW + ROW_HEIGHT * row as f64;
    let explanation = whole_machine_in_words(comparison);
    let captions =
        machines.iter().map(description).chain(textwrap::wrap(&explanation, 120).into_iter().map(String::from));
    let captions: Vec<String> = captions.collect();
    let height = row_at(machines.len()) + LINE_HEIGHT * (captions.len() + 1) as f64;
    let subtitle =
        format!("Longer is better. Ratios are to {}. truehz {}", shortened(&machines[0].name, 60), comparison.version);
    let mut canvas =
        picture::canvas(height, &format!("{} side by side", counted(machines.len(), "machine")), &subtitle);
    for (row, machine) in machines.iter().enumerate() {
        canvas.append(text(short_name(&machine.name), (picture::LEFT, row_at(row) + 10.0), "start", INK));
        canvas.append(text(counted(machine.cpus, "CPU"), (picture::LEFT, row_at(row) + 24.0), "start", GREY));
    }
    for (column, (panel, colour)) in PANELS.iter().zip(COLOURS).enumerate() {
        let left = PANELS_LEFT + PANEL_WIDTH * column as f64;
        canvas.append(text(panel.heading, (left, FIRST_ROW - 14.0), "start", INK).set("font-weight", "bold"));
        let longest =
            machines.iter().filter_map(panel.bar).fold(f64::MIN_POSITIVE, |longest, (value, _)| longest.max(value));
        for (row, machine) in machines.iter().enumerate() {
            let (value, words) = (panel.bar)(machine).unwrap_or((0.0, "no value".into()));
            let length = ((PANEL_WIDTH - 16.0) * value / longest).round();
            canvas.append(
                Rectangle::new()
                    .set("x", left)
                    .set("y", row_at(row))
                    .set("width", length)
                    .set("height", 11)
                    .set("fill", colour),
            );
            canvas.append(text(words, (left, row_at(row) + 24.0), "start", INK));
        }
    }
    for (index, caption) in captions.iter().enumerate() {
        let y = row_at(machines.len()) + LINE_HEIGHT * (index as f64 + 0.7);
        canvas.append(text(shortened(caption, 130), (picture::LEFT, y), "start", GREY));
    }
    format!("{canvas}\n")
}
