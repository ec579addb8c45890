//! The table of `truehz compare` for one machine: each clock that it reports, beside the measured one.

use truehz_core::assessment::Assessment;
use truehz_core::host::paste::Part;
use truehz_core::rating::cross_check::{CrossCheck, Standing};
use truehz_core::rating::{Claim, Source, Verdict};
use truehz_core::words::{above_or_below, counted, in_ghz};
use truehz_nomad::Report;

use super::layout::{BAD, BOLD, CAUTION, GOOD, Grid, PLAIN, Page, or_dash};
use super::{cpus, table};

/// A source's name for `--sources`, with the command that shows it where that has another name.
fn source_name(source: Source) -> String {
    match source {
        Source::SmbiosCurrent | Source::SmbiosMax => format!("{source} (dmidecode)"),
        _ => source.to_string(),
    }
}

fn row(grid: &mut Grid, claim: &Claim) {
    let (style, what) = match claim.verdict {
        Some(Verdict::Matches) => (GOOD, claim.reason.clone()),
        Some(Verdict::Placeholder) => (BAD, format!("a placeholder: {}", claim.reason)),
        _ if !claim.credible && !claim.source.is_maximum() => (CAUTION, claim.reason.clone()),
        _ => (PLAIN, claim.reason.clone()),
    };
    let distance = if claim.verdict == Some(Verdict::Matches) {
        Some("matches".into())
    } else {
        claim.distance.map(above_or_below)
    };
    grid.row(style, [source_name(claim.source), or_dash(claim.mhz), or_dash(distance), what]);
}

/// The sources that report nothing, in one line. Only a cause that the reader can remove is spelled out.
fn absent(page: &mut Page, claims: &[&Claim]) {
    let name = |claim: &&Claim| source_name(claim.source) + if claim.needs_root { " without root" } else { "" };
    if !claims.is_empty() {
        let names: Vec<String> = claims.iter().map(name).collect();
        page.paragraph(&format!("No value from: {}. --format json has the reasons.", names.join(", ")));
    }
    if claims.iter().any(|claim| claim.needs_root) {
        page.paragraph("Run it as root, or pipe `sudo dmidecode` into `--dmidecode -`.");
    }
}

fn is_dmidecode_right(CrossCheck { dmidecode, other, standing }: &CrossCheck) -> String {
    let mut words = format!("dmidecode says {}", or_dash(dmidecode.mhz.map(in_ghz)));
    if let Some((own, (mhz, source))) = dmidecode.mhz.zip(other.and_then(|other| Some((other.mhz?, other.source)))) {
        let is_alike = own.is_within(0.005, mhz);
        let relation = if is_alike { "the same as".into() } else { above_or_below(own.distance_from(mhz)) };
        words += &format!(", {relation} the {} in {}", in_ghz(mhz), source.in_words());
    }
    let conclusion = match standing {
        Standing::Placeholder => format!("That is a placeholder: {}. Do not trust dmidecode here", dmidecode.reason),
        Standing::IdleClock => "That is an idle clock from the boot, so do not trust dmidecode here".into(),
        Standing::Agrees => "They agree, so dmidecode has the stated clock right".into(),
        Standing::IsMaximum => "That is the highest clock, which a processor with turbo may not sustain".into(),
        Standing::Disagrees => {
            "Trust the second: it comes from the processor, and dmidecode's from a table in the firmware".into()
        }
        Standing::Unchecked => "No other fixed clock is here to check that against".into(),
    };
    format!("{words}. {conclusion}.")
}

fn parts_read(page: &mut Page, parts: &[Part], assessment: &Assessment) {
    let name = |part: &Part| match part {
        Part::Cpuinfo => "/proc/cpuinfo",
        Part::Lscpu => "lscpu",
        Part::Dmidecode => "dmidecode",
    };
    page.field("Read", &parts.iter().map(name).collect::<Vec<_>>().join(", "));
    if assessment.counts_cpus() {
        page.field("Machine", &table::machine_in_words(assessment));
    }
}

pub fn render(report: &Report, view: &table::View) -> String {
    let assessment = &report.assessment;
    let mut page = Page::default();
    let has_dmidecode =
        assessment.machine.pasted.as_ref().is_some_and(|pasted| pasted.parts.contains(&Part::Dmidecode));
    match CrossCheck::of(assessment.claims_of(0)) {
        Some(check) if assessment.measurement.is_none() => page.styled(BOLD, &is_dmidecode_right(&check)),
        None if has_dmidecode => page.styled(BOLD, "dmidecode states no Current Speed."),
        _ => {}
    }
    table::answer(&mut page, assessment);
    for (index, group) in assessment.groups.iter().enumerate() {
        page.gap();
        if assessment.groups.len() > 1 {
            let clock = group.measured_mhz.map_or("not measured".into(), |mhz| format!("{mhz} MHz"));
            page.paragraph(&format!(
                "{} {}, {}: {clock}",
                if group.count == 1 { "CPU" } else { "CPUs" },
                group.cpus,
                group.name
            ));
        }
        let (present, missing): (Vec<&Claim>, Vec<&Claim>) =
            assessment.claims_of(index).iter().partition(|claim| claim.mhz.is_some());
        let against = if assessment.is_assumed() { ">Vs. assumed" } else { ">Vs. measured" };
        let mut grid = Grid::new(&["Source", ">MHz", against, "What it is"]);
        present.iter().for_each(|claim| row(&mut grid, claim));
        if !present.is_empty() {
            grid.without_empty_columns().print(&mut page);
        }
        if assessment.machine.pasted.is_none() {
            absent(&mut page, &missing);
        }
    }
    page.gap();
    if view.per_cpu {
        cpus::print(&mut page, assessment, true);
        page.gap();
    }
    table::total_and_nomad(&mut page, report, view);
    page.gap();
    table::sheet(&mut page, assessment);
    match &assessment.machine.pasted {
        Some(pasted) => parts_read(&mut page, &pasted.parts, assessment),
        None => table::machine_and_run(&mut page, assessment),
    }
    if let Some(smbios) = &assessment.machine.smbios {
        let counts =
            [(Some(smbios.sockets as u64), "socket"), (smbios.cores_enabled, "core"), (smbios.threads, "thread")];
        let counts: Vec<String> =
            counts.into_iter().filter_map(|(count, noun)| Some(counted(count?.try_into().ok()?, noun))).collect();
        page.field("dmidecode", &format!("lists {}", counts.join(", ")));
    }
    table::warnings(&mut page, assessment, view.is_for_nomad);
    page.finish()
}
