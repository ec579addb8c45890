//! The default report on a machine, and the parts of it that other reports share.

use truehz_core::assessment::{Assessment, Top};
use truehz_core::rating::{Basis, Source, Verdict};
use truehz_core::text::label;
use truehz_core::warning::Code;
use truehz_core::words::{above_or_below, counted, in_ghz};
use truehz_nomad::{DetectedFrom, Detection, Report};
use truehz_probe::units::Mhz;

use super::cpus;
use super::layout::{BAD, BOLD, CAUTION, PLAIN, Page, or_dash};

/// The choices that shape the table, and not the report.
#[derive(Default)]
pub struct View {
    pub per_cpu: bool,
    /// Whether the reader uses Nomad, and so wants to know what it would detect.
    pub is_for_nomad: bool,
    /// The command to end with.
    pub next: Option<String>,
}

/// What the CPU total is based on.
pub(super) fn basis_in_words(assessment: &Assessment) -> String {
    let basis = match assessment.basis {
        basis if assessment.is_on_sheet() => format!("{}, from the sheet", label(&basis)),
        Basis::Measured if assessment.is_assumed() => "assumed".into(),
        Basis::Override => "your override".into(),
        basis => label(&basis),
    };
    assessment.scale.map_or(basis.clone(), |scale| format!("{basis}, scaled by {scale}"))
}

/// One clock, or the range of several: `3.41 GHz`, or `1.80 GHz to 2.40 GHz`.
fn range_in_ghz(clocks: &[Mhz]) -> Option<String> {
    let low = in_ghz(*clocks.iter().min()?);
    let high = in_ghz(*clocks.iter().max()?);
    Some(if low == high { low } else { format!("{low} to {high}") })
}

/// How the measured clock stands to the stated one, such as "17% below the 3.00 GHz that it reports".
pub(super) fn against_stated(assessment: &Assessment, clocks_differ: bool) -> Option<String> {
    let distance = assessment.distance_from_stated()?;
    let mean = if clocks_differ { "on average " } else { "" };
    let relation = if distance.abs() <= 0.01 {
        format!("which {mean}matches")
    } else {
        format!("{mean}{}", above_or_below(distance))
    };
    Some(format!("{relation} the {} that it reports", range_in_ghz(&stated(assessment))?))
}

fn stated(assessment: &Assessment) -> Vec<Mhz> {
    (0..assessment.groups.len()).filter_map(|group| assessment.stated_mhz(group)).collect()
}

/// What follows the measured clock: the stated one, and dmidecode's where that differs.
fn reported(assessment: &Assessment) -> String {
    let stated = stated(assessment);
    let mut words = match (against_stated(assessment, cpus::rows(assessment).len() > 1), range_in_ghz(&stated)) {
        (Some(against), _) => format!(", {against}."),
        (None, Some(clock)) => format!(". It reports {clock}."),
        (None, None) => ". It reports no base clock.".into(),
    };
    let firmware =
        assessment.claims.iter().find(|claim| claim.source == Source::SmbiosCurrent).and_then(|claim| claim.mhz);
    if let Some(mhz) = firmware
        .filter(|mhz| assessment.machine.pasted.is_none() && !stated.iter().any(|stated| mhz.is_within(0.01, *stated)))
    {
        words += &format!(" dmidecode says {}.", in_ghz(mhz));
    }
    words
}

/// The processor, after the machine's label.
pub(super) fn subject(assessment: &Assessment) -> String {
    let label = assessment.label.as_ref().map(|label| format!("{label}: ")).unwrap_or_default();
    format!("{label}{}", assessment.processor())
}

/// The report's first lines: the clock that was measured, beside what was reported and what was expected.
pub(super) fn answer(page: &mut Page, assessment: &Assessment) {
    let clocks: Vec<Mhz> = cpus::rows(assessment).iter().filter_map(|row| row.clock).collect();
    let measured = match range_in_ghz(&clocks) {
        None => "not measured".into(),
        Some(clock) if assessment.is_assumed() => format!("{clock} assumed"),
        Some(clock)
            if assessment
                .groups
                .iter()
                .any(|group| group.label.is_some() && group.confident.measured_mhz.is_none()) =>
        {
            format!("{clock} measured with low confidence")
        }
        Some(clock) => format!("{clock} measured"),
    };
    let cpus =
        if assessment.counts_cpus() { format!(", {}", counted(assessment.cpus.len(), "CPU")) } else { String::new() };
    page.styled(BOLD, &format!("{}{cpus}: {measured}{}", subject(assessment), reported(assessment)));
    top(page, assessment);
    expectation(page, assessment);
    limits(page, assessment);
}

/// The clock of one core alone, and the stated maximum where the first line does not have that.
fn top(page: &mut Page, assessment: &Assessment) {
    let Top { max_mhz, one_core_mhz, one_core_others_idle } = assessment.top;
    let busy = if one_core_others_idle == Some(false) { ", while other CPUs were busy" } else { "" };
    let is_new = |maximum: &Mhz| !stated(assessment).iter().any(|stated| maximum.is_within(0.01, *stated));
    let sentences = [
        one_core_mhz.map(|clock| format!("One core alone reaches {}{busy}.", in_ghz(clock))),
        max_mhz.filter(is_new).map(|maximum| format!("The stated maximum is {}.", in_ghz(maximum))),
    ];
    let sentences: Vec<String> = sentences.into_iter().flatten().collect();
    if !sentences.is_empty() {
        page.paragraph(&sentences.join(" "));
    }
}

pub(super) fn limits(page: &mut Page, assessment: &Assessment) {
    super::limits::print(page, &assessment.limits, assessment.cpus.len());
}

pub(super) fn expectation(page: &mut Page, assessment: &Assessment) {
    let Some(expected) = &assessment.expected else { return };
    let clock = if expected.is_for_one_core {
        "One core alone"
    } else if assessment.is_assumed() {
        "The assumed clock"
    } else {
        "The measured clock"
    };
    let outcome = match expected.distance.map(|distance| above_or_below(1.0 / (1.0 + distance) - 1.0)) {
        _ if expected.verdict == Verdict::Matches => format!("met. {clock} matches it"),
        Some(distance) if expected.is_missed => format!("not met. {clock} is {distance} it"),
        Some(distance) if expected.verdict == Verdict::Higher => {
            format!("nearly met. {clock} is {distance} it")
        }
        Some(distance) => format!("met. {clock} is {distance} it"),
        None if expected.is_for_one_core => {
            "unknown. That clock is for one core, so run again when the others are idle".into()
        }
        None => "unknown. No measurement has high confidence".into(),
    };
    page.paragraph(&format!("Expected {}: {outcome}.", in_ghz(expected.mhz)));
    if expected.is_missed && assessment.top.one_core_mhz.is_some_and(|alone| alone.distance_from(expected.mhz) >= -0.05)
    {
        page.paragraph("One core alone counts only for an --expect near the stated maximum, and only if all cores together get a quarter of the way from their base clock to that.");
    }
}

/// How the total is made up, such as `2 x 3400 MHz`, where that is a plain sum.
fn sum_in_words(assessment: &Assessment, total: Mhz) -> Option<String> {
    let terms: Vec<(usize, u64)> =
        assessment.groups.iter().map(|group| Some((group.count, group.rated_mhz?.whole()))).collect::<Option<_>>()?;
    let sum = terms.iter().fold(0u64, |sum, (count, mhz)| sum.saturating_add(mhz.saturating_mul(*count as u64)));
    let words: Vec<String> = terms.iter().map(|(count, mhz)| format!("{count} x {mhz}")).collect();
    (sum == total.whole() && terms.len() <= 3).then(|| format!("{} MHz, ", words.join(" + ")))
}

/// The line with the CPU total.
pub(super) fn total(page: &mut Page, assessment: &Assessment, is_for_nomad: bool) {
    let Some(total) = assessment.total_compute_mhz else {
        let style = if assessment.machine.pasted.is_some() { PLAIN } else { BAD };
        return page.styled(style, &format!("There is no CPU total: {}.", assessment.why_no_total()));
    };
    let is_plain = assessment.basis == Basis::Measured && !assessment.is_assumed() && !assessment.is_on_sheet();
    let basis = if is_plain && assessment.scale.is_none() { String::new() } else { basis_in_words(assessment) + ", " };
    let sum = sum_in_words(assessment, total).unwrap_or_default();
    let confidence = label(&assessment.confidence);
    let style = if assessment.is_confident() { PLAIN } else { CAUTION };
    let lead = if is_for_nomad {
        format!("For Nomad: cpu_total_compute = {total}")
    } else {
        format!("CPU total: {total} MHz")
    };
    page.styled(style, &format!("{lead} ({sum}{basis}{confidence} confidence)"));
}

pub(super) fn machine_in_words(assessment: &Assessment) -> String {
    let machine = &assessment.machine;
    let repeats_vendor =
        |vendor: &&String| machine.product.as_ref().is_some_and(|product| product.starts_with(*vendor));
    let names = [machine.vendor.as_ref().filter(|vendor| !repeats_vendor(vendor)), machine.product.as_ref()];
    let name = names.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ");
    let parts = [
        Some(name).filter(|name| !name.is_empty()),
        Some(counted(machine.online_cpus, "CPU")),
        machine.physical_cores.map(|cores| counted(cores, "core")),
        machine.sockets.map(|sockets| counted(sockets, "socket")),
        machine
            .hypervisor
            .as_ref()
            .map(|name| if name == "unknown" { "a VM".into() } else { format!("a VM under {name}") }),
        machine.emulator.as_ref().map(|name| format!("emulated by {name}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// When and by what the report was made, such as `2026-01-02T15:04:05Z, truehz 0.3.0`.
pub(super) fn provenance(assessment: &Assessment) -> String {
    let version = assessment.version.as_ref().map(|version| format!("truehz {version}"));
    [assessment.date.clone(), version].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(super) fn machine_and_run(page: &mut Page, assessment: &Assessment) {
    page.field("Machine", &machine_in_words(assessment));
    let run = assessment.measurement.as_ref().and_then(|method| method.seconds.zip(method.load));
    let run = run.map(|(seconds, load)| format!("{seconds:.2} s of {load} load, ")).unwrap_or_default();
    page.field("Run", format!("{run}{}", provenance(assessment)).trim_end_matches(", "));
}

/// Where people know Nomad's source from.
pub(super) fn detected_from(source: DetectedFrom) -> &'static str {
    match source {
        DetectedFrom::Sysctl => "sysctl",
        DetectedFrom::Wmi => "WMI",
        DetectedFrom::Truehz => "truehz's shim",
        DetectedFrom::CpufreqOrCpuinfo => "the kernel",
        DetectedFrom::Fallback => "a constant",
        other => other.source().map_or("nothing", Source::in_words),
    }
}

/// Such as ` (2 x 2000 MHz)`, which shows that Nomad's number is a total and not a clock.
fn times_cpus(nomad: &Detection) -> String {
    match nomad.mhz_per_cpu {
        Some(mhz) if nomad.is_uniform && nomad.cpus > 1 => format!(" ({} x {mhz} MHz)", nomad.cpus),
        _ => String::new(),
    }
}

/// What Nomad would detect without truehz, from where, and why that differs.
pub(super) fn nomad(page: &mut Page, report: &Report) {
    let nomad = &report.nomad;
    let name = if nomad.version == "current" { "Nomad".into() } else { format!("Nomad {}", nomad.version) };
    let detects = match (nomad.detected_mhz, nomad.source) {
        (Some(_), Some(DetectedFrom::Nothing)) => {
            format!("Without truehz, {name} finds no clock, and places no job here")
        }
        (Some(total), Some(DetectedFrom::Fallback)) => {
            format!("Without truehz, {name} finds no clock, and assumes {total} MHz")
        }
        (Some(total), Some(source)) => {
            format!("Without truehz, {name} detects {total} MHz from {}{}", detected_from(source), times_cpus(nomad))
        }
        _ => format!("What {name} detects without truehz is unknown"),
    };
    let remarks: Vec<&str> = nomad.differences.iter().chain(&nomad.note).map(String::as_str).collect();
    page.paragraph(&if remarks.is_empty() {
        format!("{detects}.")
    } else {
        format!("{detects}: {}.", remarks.join("; "))
    });
}

pub(super) fn sheet(page: &mut Page, assessment: &Assessment) {
    let Some(standing) = &assessment.sheet else { return };
    let entry = match (standing.mhz_per_cpu, &standing.authority) {
        (Some(mhz), Some(authority)) => format!("{mhz} MHz per CPU ({authority})"),
        _ if standing.unread => return page.field("Sheet", &format!("{} could not be used", standing.source)),
        _ => "no entry".into(),
    };
    let own = standing.deviation.map(|deviation| format!("; this machine is {} that", above_or_below(deviation)));
    page.field("Sheet", &format!("{entry} in {}{}", standing.source, own.unwrap_or_default()));
    page.field("Entry's key", &or_dash(assessment.machine.kind.as_ref()));
    if standing.published {
        page.field("Published", "this machine's reading is now part of that entry");
    }
}

/// The warnings, without those that a report's first lines have already given.
pub(super) fn warnings(page: &mut Page, assessment: &Assessment, is_for_nomad: bool) {
    page.warnings(assessment.warnings.iter().filter(|warning| match warning.code {
        Code::BelowExpected | Code::Powersave | Code::Turbo => false,
        Code::CoresJobs | Code::CpuSharesLimit => is_for_nomad,
        _ => true,
    }));
}

/// The CPU total, and what Nomad would make of the machine or how to get the total for it.
pub(super) fn total_and_nomad(page: &mut Page, report: &Report, view: &View) {
    total(page, &report.assessment, view.is_for_nomad);
    if view.is_for_nomad && report.assessment.counts_cpus() {
        nomad(page, report);
    } else if report.assessment.total_compute_mhz.is_some() && report.assessment.machine.pasted.is_none() {
        page.paragraph("For Nomad, --format hcl prints that as its configuration.");
    }
}

pub fn render(report: &Report, view: &View) -> String {
    let assessment = &report.assessment;
    let mut page = Page::default();
    answer(&mut page, assessment);
    page.gap();
    let has_work = assessment.totals.work_mhz.is_some();
    if view.per_cpu || has_work || (assessment.measurement.is_some() && cpus::rows(assessment).len() > 1) {
        cpus::print(&mut page, assessment, view.per_cpu);
        page.gap();
    }
    total_and_nomad(&mut page, report, view);
    page.gap();
    sheet(&mut page, assessment);
    machine_and_run(&mut page, assessment);
    warnings(&mut page, assessment, view.is_for_nomad);
    view.next.iter().for_each(|command| page.next(command));
    page.finish()
}
