//! The report of `truehz fleet` and of its survey.

use std::collections::BTreeMap;
use std::time::SystemTime;

use strum::VariantArray;
use truehz_core::rating::{Basis, Confidence};
use truehz_core::text::label;
use truehz_core::words::{counted, listed};
use truehz_nomad::fleet::{Flag, FleetReport, Ground, Node, NodeKind};
use truehz_probe::units::Mhz;

use super::layout::{BOLD, CAUTION, DIM, Grid, PLAIN, Page, or_dash};
use super::prometheus::{Metrics, flag};

/// A larger fleet's table lists only the nodes that need attention.
pub(super) const LISTED_IN_FULL: usize = 40;

/// What a flag means, and what to do. The remedy can depend on the node.
fn legend(flag: Flag, node: Option<&Node>) -> &'static str {
    match flag {
        Flag::Unread => "Nomad did not return the node's details, so its CPU total was not checked",
        Flag::Zero => "Nomad detected no clock, so it places no job on the node. Run `truehz apply` there",
        Flag::Fallback => "Nomad 1.6 or earlier detected no clock, and uses a fixed 1000 MHz. Run `truehz apply` there",
        Flag::Placeholder => {
            "the CPU total comes from dmidecode's 2000 MHz, which QEMU reports whatever the host. Run `truehz fleet \
             survey` to measure it"
        }
        Flag::Outlier => "the MHz per CPU that Nomad schedules by differs from what identical nodes have or measure",
        Flag::Mismeasured => "the survey measured a different MHz per CPU than the node is scheduled at",
        Flag::PerCore if node.is_some_and(Node::can_use_shim) => {
            "Nomad charges jobs that reserve `cores` at the clock it detected, which does not match the CPU total. \
             `truehz apply --per-core` corrects that"
        }
        Flag::PerCore => {
            "Nomad charges jobs that reserve `cores` at cpufreq's clock, so a job for all cores does not fit the CPU \
             total. Ask for `cpu` in such jobs, or accept it with --ignore per-core"
        }
        Flag::Burstable => {
            "the instance type holds this clock only while it has CPU credits. Give `truehz apply --total-mhz` its \
             baseline share"
        }
        Flag::OffSheet => {
            "the node has not applied its entry in the sheet. Run `truehz apply --sheet` there, which says if the \
             entry does not suit the node"
        }
        Flag::NotOnSheet => {
            "the sheet has no entry for this kind of machine, or Nomad does not tell the kind. `truehz fleet survey \
             --save-sheet` adds it"
        }
        Flag::Slow => {
            "the node measures clearly slower than identical nodes. Check its cooling, its power settings and its host"
        }
        Flag::OverAllocated => {
            "running jobs hold more MHz than the node has, so they cannot be updated or rescheduled there. Raise its \
             total, or make its jobs smaller"
        }
        Flag::Unmeasured => "the survey got no reading from the node",
        Flag::MixedBases => {
            "some nodes are rated by work and others by a clock, so 1 MHz buys different amounts on them. Give all the \
             same --basis"
        }
        Flag::MixedScales => {
            "the nodes have different scales, so 1 MHz buys different amounts on them. Give all the same --scale"
        }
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
        ">CPU total, MHz",
        ">Nomad detects",
        "Detected from",
        if is_survey { ">Survey measures" } else { ">truehz stored" },
        "Flags",
    ]);
    for node in nodes {
        let (ours, confidence) = match &node.survey {
            Some(survey) => (survey.total_compute_mhz.map(|mhz| mhz.whole()), survey.confidence),
            None => (node.stored().map(|stored| stored.total.whole()), node.stored().map(|stored| stored.confidence)),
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
        let source = node.detected_source.map(super::table::detected_from);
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
    grid.without_empty_columns().print(page);
}

fn kinds(page: &mut Page, kinds: &[NodeKind]) {
    let mut grid = Grid::new(&["Kind of machine", ">Nodes", ">Suggested MHz per CPU", "Based on"]);
    for kind in kinds {
        // Nomad's own totals are what is in doubt, so a number from them alone would read as advice.
        let is_measured = kind.ground != Some(Ground::Scheduled);
        let range = kind
            .lowest_mhz
            .zip(kind.highest_mhz)
            .filter(|(low, high)| is_measured && low != high)
            .map(|(low, high)| format!(", {low} to {high} MHz"));
        let ground = match kind.ground {
            Some(Ground::Sheet) => "the sheet",
            Some(Ground::Survey) => "the survey",
            Some(Ground::Meta) => "the nodes' stored ratings",
            Some(Ground::Scheduled) => "nothing measured yet",
            None => "no usable value",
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
                or_dash(if is_measured { kind.mhz_per_cpu } else { None }),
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
        let memory = groups.iter().filter_map(|group| group.memory_mib).max();
        let cores = groups.iter().filter_map(|group| group.cuda_cores).max();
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
        let names: Vec<&str> = nodes.iter().map(|node| node.name.as_str()).collect();
        page.warning(&format!("{}: {cause}", listed(&names, 3)));
    }
}

fn run_metrics(is_up: bool, now: SystemTime) -> Metrics {
    let mut metrics = Metrics::default();
    metrics.single("fleet_up", "1 if the run could read the cluster, else 0.", Some(flag(is_up)));
    metrics.timestamp("fleet_timestamp_seconds", now);
    metrics
}

/// The metrics of a run that has no report, to replace those of the last one.
pub(crate) fn prometheus_of_failure(now: SystemTime) -> String {
    run_metrics(false, now).finish()
}

pub fn prometheus(report: &FleetReport, now: SystemTime) -> String {
    let mut metrics = run_metrics(report.failure().is_none(), now);
    let (of_cluster, of_nodes): (Vec<Flag>, Vec<Flag>) = Flag::VARIANTS.iter().partition(|flag| flag.is_of_cluster());
    let raised = of_cluster.iter().map(|one| (vec![("flag", label(one))], Some(flag(report.flags.contains(one)))));
    metrics.gauge("fleet_cluster_flag", "1 for each flag of the cluster as a whole.", raised);
    let count = |holds: &dyn Fn(&Node) -> bool| Some(report.nodes.iter().filter(|node| holds(node)).count() as f64);
    metrics.single("fleet_nodes", "The nodes that were looked at.", count(&|_| true));
    metrics.single(
        "fleet_compute_hertz",
        "The total of the nodes that are ready.",
        Some(report.total_compute_mhz as f64 * 1e6),
    );
    let by_flag =
        of_nodes.iter().map(|&flag| (vec![("flag", label(&flag))], count(&|node| node.flags.contains(&flag))));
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

pub fn table(report: &FleetReport, lists_all: bool) -> String {
    let mut page = Page::default();
    let flagged = report.flagged();
    let nodes_in_all = counted(report.nodes.len(), "node");
    let total = report.total_compute_mhz;
    page.styled(
        BOLD,
        &format!("{flagged} of {nodes_in_all} flagged. The ready nodes have a CPU total of {total} MHz."),
    );
    if report.nodes.is_empty() {
        return page.finish();
    }
    let is_listed = |node: &&Node| {
        lists_all || report.nodes.len() <= LISTED_IN_FULL || !node.flags.is_empty() || problem_of(node).is_some()
    };
    let shown: Vec<&Node> = report.nodes.iter().filter(is_listed).collect();
    page.gap();
    if !shown.is_empty() {
        nodes(&mut page, &shown);
    }
    if shown.len() < report.nodes.len() {
        page.paragraph(&format!(
            "{} with nothing to flag; --all lists them.",
            counted(report.nodes.len() - shown.len(), "more node")
        ));
    }
    page.gap();
    kinds(&mut page, &report.kinds);
    page.gap();
    gpus(&mut page, &report.nodes);
    page.gap();

    let mut flags: BTreeMap<(Flag, &str), usize> = BTreeMap::new();
    for node in &report.nodes {
        node.flags.iter().for_each(|flag| *flags.entry((*flag, legend(*flag, Some(node)))).or_default() += 1);
    }
    for ((flag, legend), count) in flags {
        page.warning(&format!("On {}, {legend}. [{flag}]", counted(count, "node")));
    }
    report.flags.iter().for_each(|flag| page.warning(&format!("In this cluster, {}. [{flag}]", legend(*flag, None))));
    problems(&mut page, &report.nodes);
    report.unchecked.iter().for_each(|what| page.note(&format!("Not checked: {what}.")));
    if report.nodes.iter().all(|node| node.survey.is_none())
        && report.kinds.iter().any(|kind| matches!(kind.ground, None | Some(Ground::Scheduled)))
    {
        page.next("truehz fleet survey, which measures the nodes without changing them");
    }
    page.finish()
}
