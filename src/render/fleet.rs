//! The report of `truehz fleet` and of its survey.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::layout::{BOLD, CAUTION, DIM, Grid, PLAIN, Page, or_dash, paint};
use crate::fleet::{Flag, Ground, Node, NodeKind};
use crate::model::SCHEMA;
use crate::model::meta::Key;
use crate::model::text::{counted, label};

/// A larger fleet's table lists only the nodes that need attention.
const LISTED_IN_FULL: usize = 40;

#[derive(Serialize, JsonSchema)]
pub(crate) struct FleetReport {
    pub schema: u32,
    /// Of the nodes that are ready.
    pub total_compute_mhz: u64,
    pub nodes: Vec<Node>,
    pub kinds: Vec<NodeKind>,
}

impl FleetReport {
    pub(crate) fn new(nodes: Vec<Node>, kinds: Vec<NodeKind>) -> Self {
        let ready = nodes.iter().filter(|node| node.status == "ready").filter_map(|node| node.total_compute_mhz);
        Self { schema: SCHEMA, total_compute_mhz: ready.fold(0, u64::saturating_add), nodes, kinds }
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
        let per_cpu = node.truehz.get(Key::MhzPerCpu).and_then(|mhz| mhz.parse::<u64>().ok()?.checked_mul(node.cpus?));
        let (ours, confidence) = match &node.survey {
            Some(survey) => (survey.total_compute_mhz.map(|mhz| mhz.whole()), survey.confidence.as_deref()),
            None => (per_cpu, node.truehz.get(Key::Confidence)),
        };
        let notes = node
            .flags
            .iter()
            .map(label)
            .chain((node.status != "ready").then(|| node.status.clone()))
            .chain(confidence.filter(|level| *level == "low").map(|_| "unsure".into()));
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
    let mut grid = Grid::new(&["Kind of node", ">Nodes", ">--mhz-per-cpu", "Rests on"]);
    for kind in kinds {
        let range = kind
            .lowest_mhz
            .zip(kind.highest_mhz)
            .filter(|(low, high)| low != high)
            .map(|(low, high)| format!(", {low} to {high}"));
        let ground = match kind.ground {
            Some(Ground::Survey) => "the survey",
            Some(Ground::Meta) => "truehz's meta",
            Some(Ground::Scheduled) => "Nomad's figures only",
            None => "nothing sound",
        };
        let name = kind.name.as_deref().unwrap_or("no model named");
        grid.row(
            PLAIN,
            [
                name.into(),
                kind.nodes.to_string(),
                or_dash(kind.mhz_per_cpu),
                format!("{ground}{}", range.unwrap_or_default()),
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

pub(crate) fn table(report: &FleetReport, lists_all: bool) -> String {
    let mut page = Page::default();
    let flagged = report.nodes.iter().filter(|node| !node.flags.is_empty()).count();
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
        page.hanging(&lead, &format!("{} ({}): {}.", label(&flag), counted(count, "node"), flag.in_words()));
    }
    for (node, problem) in report.nodes.iter().filter_map(|node| Some((node, problem_of(node)?))) {
        page.hanging(&lead, &format!("{}: {problem}", node.name));
    }
    if report.nodes.iter().all(|node| node.survey.is_none())
        && report.kinds.iter().any(|kind| matches!(kind.ground, None | Some(Ground::Scheduled)))
    {
        page.gap();
        page.paragraph("`truehz fleet survey` measures the nodes without changing them.");
    }
    page.finish()
}
