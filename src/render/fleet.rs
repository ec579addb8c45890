//! The report of `truehz fleet` and of its survey.

use std::collections::BTreeMap;

use strum::VariantArray;

use super::layout::{BOLD, CAUTION, DIM, Grid, PLAIN, Page, or_dash, paint};
use super::prometheus::{Metrics, flag};
use crate::model::text::{counted, label};
use crate::model::units::Mhz;
use crate::nomad::fleet::{Flag, FleetReport, Ground, Node, NodeKind};
use crate::nomad::meta::Key;
use crate::rating::{Basis, Confidence};

/// A larger fleet's table lists only the nodes that need attention.
const LISTED_IN_FULL: usize = 40;

fn legend(flag: Flag) -> &'static str {
    match flag {
        Flag::Unread => "it could not be read, so nothing is known of its total",
        Flag::Zero => "Nomad found no clock, and places no job there. Run `truehz apply` there",
        Flag::Fallback => "the total is 1000, the constant that Nomad 1.6 and earlier take when they find no clock",
        Flag::Placeholder => "the total rests on dmidecode's 2000 MHz, which QEMU writes whatever the host",
        Flag::Outlier => "its MHz per CPU is apart from the best evidence for its kind, on its own basis",
        Flag::Mismeasured => "its MHz per CPU is far from what the survey measured there",
        Flag::PerCore => {
            "jobs that reserve `cores` are charged another speed than the total rests on. See `truehz apply --per-core`"
        }
        Flag::Burstable => {
            "its type holds this clock only while it has CPU credits. Set --total-mhz to its baseline share"
        }
        Flag::OffSheet => "it is not on its kind's rating. Run `truehz apply --sheet` there, and restart Nomad",
        Flag::NotOnSheet => "the sheet has no entry for its kind, or its kind is not known",
    }
}

fn problem_of(node: &Node) -> Option<&String> {
    node.error.as_ref().or(node.survey.as_ref()?.error.as_ref())
}

fn nodes(page: &mut Page, nodes: &[&Node]) {
    let is_survey = nodes.iter().any(|node| node.survey.is_some());
    let mut grid = Grid::new(&[
        "Node",
        ">CPUs",
        ">Scheduled",
        ">Detected",
        "From",
        if is_survey { ">Survey" } else { ">truehz" },
        "Notes",
    ]);
    for node in nodes {
        let per_cpu = node.truehz.parsed::<u64>(Key::MhzPerCpu).and_then(|mhz| mhz.checked_mul(node.cpus?));
        let (ours, confidence) = match &node.survey {
            Some(survey) => (survey.total_compute_mhz.map(|mhz| mhz.whole()), survey.confidence),
            None => (per_cpu, node.truehz.parsed(Key::Confidence)),
        };
        let notes = node
            .flags
            .iter()
            .map(label)
            .chain((node.status != "ready").then(|| node.status.clone()))
            .chain(node.basis().filter(|basis| *basis != Basis::Measured).map(|basis| format!("({})", label(&basis))))
            .chain(confidence.filter(|level| *level == Confidence::Low).map(|_| "low confidence".into()));
        let style = if !node.flags.is_empty() {
            CAUTION
        } else if node.status == "ready" {
            PLAIN
        } else {
            DIM
        };
        let source = node
            .detected_source
            .as_ref()
            .map(|source| label(source).replace("smbios-current", "dmidecode").replace("cpufreq-or-cpuinfo", "kernel"));
        grid.row(
            style,
            [
                node.name.clone(),
                or_dash(node.cpus),
                or_dash(node.total_compute_mhz),
                or_dash(node.detected_mhz),
                or_dash(source),
                or_dash(ours),
                notes.collect::<Vec<_>>().join(", "),
            ],
        );
    }
    grid.print(page);
}

fn kinds(page: &mut Page, kinds: &[NodeKind]) {
    let mut grid = Grid::new(&["Kind of node", ">Nodes", ">MHz a CPU", "Rests on"]);
    for kind in kinds {
        let range = kind
            .lowest_mhz
            .zip(kind.highest_mhz)
            .filter(|(low, high)| low != high)
            .map(|(low, high)| format!(", {low} to {high}"));
        let ground = match kind.ground {
            Some(Ground::Sheet) => "the sheet",
            Some(Ground::Survey) => "the survey",
            Some(Ground::Meta) => "truehz's meta",
            Some(Ground::Scheduled) => "Nomad's totals only",
            None => "nothing sound",
        };
        let name = kind.key.as_deref().or(kind.name.as_deref()).unwrap_or("no model named");
        let basis = kind
            .basis
            .filter(|basis| *basis != Basis::Measured)
            .map(|basis| format!(" ({})", label(&basis)))
            .unwrap_or_default();
        grid.row(
            PLAIN,
            [
                name.into(),
                kind.nodes.to_string(),
                or_dash(kind.mhz_per_cpu),
                format!("{ground}{basis}{}", range.unwrap_or_default()),
            ],
        );
    }
    grid.print(page);
}

fn gpus(page: &mut Page, nodes: &[Node]) {
    let mut by_device: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    nodes.iter().flat_map(|node| &node.gpus).for_each(|group| by_device.entry(&group.device).or_default().push(group));
    let mut grid = Grid::new(&["GPU", ">Nodes", ">Devices", ">MiB each", ">CUDA cores each"]);
    for (device, groups) in &by_device {
        let (memory, cores) = (
            groups.iter().filter_map(|group| group.memory_mib).max(),
            groups.iter().filter_map(|group| group.cuda_cores).max(),
        );
        grid.row(
            PLAIN,
            [
                (*device).into(),
                groups.len().to_string(),
                groups.iter().map(|group| group.count).sum::<u64>().to_string(),
                or_dash(memory),
                or_dash(cores),
            ],
        );
    }
    if !by_device.is_empty() {
        grid.print(page);
    }
}

/// Nodes that failed alike share a line.
fn problems(page: &mut Page, nodes: &[Node]) {
    let mut by_cause: BTreeMap<String, Vec<&Node>> = BTreeMap::new();
    for (node, problem) in nodes.iter().filter_map(|node| Some((node, problem_of(node)?))) {
        by_cause.entry(problem.replace(&node.id, "ID")).or_default().push(node);
    }
    for (cause, nodes) in by_cause {
        let named: Vec<&str> = nodes.iter().take(3).map(|node| node.name.as_str()).collect();
        let more =
            if nodes.len() > named.len() { format!(" and {} more", nodes.len() - named.len()) } else { String::new() };
        page.hanging(&paint(CAUTION, "! "), &format!("{}{more}: {cause}", named.join(", ")));
    }
}

pub(crate) fn prometheus(report: &FleetReport) -> String {
    let mut metrics = Metrics::default();
    let count = |holds: &dyn Fn(&Node) -> bool| Some(report.nodes.iter().filter(|node| holds(node)).count() as f64);
    metrics.single("fleet_nodes", "The nodes that were looked at.", count(&|_| true));
    metrics.single(
        "fleet_compute_hertz",
        "The total of the nodes that are ready.",
        Some(report.total_compute_mhz as f64 * 1e6),
    );
    metrics.single(
        "fleet_mixes_bases",
        "1 if some nodes are rated by work and others by a clock.",
        Some(flag(report.mixes_bases)),
    );
    let by_flag =
        Flag::VARIANTS.iter().map(|&flag| (vec![("flag", label(&flag))], count(&|node| node.flags.contains(&flag))));
    metrics.gauge("fleet_flagged_nodes", "How many nodes have each flag.", by_flag);
    let flagged = report.nodes.iter().flat_map(|node| {
        node.flags.iter().map(|flag| {
            (vec![("node", node.name.clone()), ("node_id", node.id.clone()), ("flag", label(flag))], Some(1.0))
        })
    });
    metrics.gauge("fleet_node_flag", "1 for each flag of each node.", flagged);
    let kinds = report.kinds.iter().map(|kind| {
        (
            vec![("kind", kind.key.clone().unwrap_or_default()), ("name", kind.name.clone().unwrap_or_default())],
            kind.mhz_per_cpu.map(Mhz::hz),
        )
    });
    metrics.gauge("fleet_kind_cpu_hertz", "The rating of one CPU of each kind.", kinds);
    metrics.finish()
}

pub(crate) fn table(report: &FleetReport, lists_all: bool) -> String {
    let mut page = Page::default();
    let flagged = report.flagged();
    page.line(paint(
        BOLD,
        format!("{}, {} MHz ready, {flagged} flagged", counted(report.nodes.len(), "node"), report.total_compute_mhz),
    ));
    if report.nodes.is_empty() {
        return page.finish();
    }
    let is_listed = |node: &&Node| {
        lists_all || report.nodes.len() <= LISTED_IN_FULL || !node.flags.is_empty() || problem_of(node).is_some()
    };
    let listed: Vec<&Node> = report.nodes.iter().filter(is_listed).collect();
    page.gap();
    if !listed.is_empty() {
        nodes(&mut page, &listed);
    }
    if listed.len() < report.nodes.len() {
        page.line(format!(
            "{} with nothing to flag; --all lists them.",
            counted(report.nodes.len() - listed.len(), "more node")
        ));
    }
    page.gap();
    kinds(&mut page, &report.kinds);
    page.gap();
    gpus(&mut page, &report.nodes);
    page.gap();

    let mut flags: BTreeMap<Flag, usize> = BTreeMap::new();
    report.nodes.iter().flat_map(|node| &node.flags).for_each(|flag| *flags.entry(*flag).or_default() += 1);
    let lead = paint(CAUTION, "! ");
    for (flag, count) in flags {
        page.hanging(&lead, &format!("{} ({}): {}.", label(&flag), counted(count, "node"), legend(flag)));
    }
    problems(&mut page, &report.nodes);
    if report.mixes_bases {
        page.hanging(&lead, "Some nodes are rated by work and others by a clock, so one MHz buys different amounts on them. Put all on one basis.");
    }
    if report.nodes.iter().all(|node| node.survey.is_none())
        && report.kinds.iter().any(|kind| matches!(kind.ground, None | Some(Ground::Scheduled)))
    {
        page.next("truehz fleet survey, which measures the nodes without changing them");
    }
    page.finish()
}
