//! The table of `truehz fleet plan`.

use std::collections::BTreeMap;

use truehz_core::words::{change_in_mhz, counted, listed};
use truehz_nomad::fleet::plan::{Cause, NodePlan, Origin, PlanFinding, PlanReport, PlanVerdict, Step, Sums};

use super::fleet::LISTED_IN_FULL;
use super::layout::{BAD, BOLD, CAUTION, GOOD, Grid, PLAIN, Page, or_dash, paint};

/// How many names a sentence lists, and how many lines a list has, without `--all`.
const MOST_LISTED: usize = 10;

fn with_step(plan: &PlanReport, step: Step) -> Vec<&NodePlan> {
    plan.nodes.iter().filter(|node| node.step == step).collect()
}

fn verdict(page: &mut Page, plan: &PlanReport) {
    let count = |verdict| plan.findings.iter().filter(|finding| finding.verdict == verdict).count();
    match plan.verdict {
        PlanVerdict::Safe => {
            page.hanging(&paint(GOOD.bold(), "Safe: "), "Nomad can still place every job that it can place today.")
        }
        PlanVerdict::Review => page.hanging(
            &paint(CAUTION.bold(), "Review: "),
            &format!(
                "truehz finds no harm, but cannot prove this change safe. Check {} below.",
                counted(count(PlanVerdict::Review), "finding")
            ),
        ),
        PlanVerdict::Harm => page.hanging(
            &paint(BAD.bold(), "Harm: "),
            &format!("do not make this change as it is. See {} below.", counted(count(PlanVerdict::Harm), "finding")),
        ),
    }
}

fn cells(sums: &Sums) -> [String; 2] {
    [change_in_mhz(Some(sums.total_mhz), sums.planned_mhz), format!("{} MHz", sums.allocated_mhz)]
}

fn nodes(page: &mut Page, plan: &PlanReport, lists_all: bool) {
    let needs_care = |node: &&NodePlan| matches!(node.step, Step::Wait | Step::Investigate);
    let shown: Vec<&NodePlan> = if lists_all || plan.nodes.len() <= LISTED_IN_FULL {
        plan.nodes.iter().collect()
    } else {
        plan.nodes.iter().filter(needs_care).take(LISTED_IN_FULL).collect()
    };
    let mut grid = Grid::new(&["Node", ">CPU total", ">Allocated", "New total from"]);
    for node in &shown {
        let origin = match node.origin {
            Some(Origin::Sheet) => "the sheet",
            Some(Origin::Survey) => "the survey",
            Some(Origin::Kind) => "others of its kind",
            Some(Origin::Stored) => "its stored rating",
            Some(Origin::Operator) => "a value set by hand",
            Some(Origin::Detected) => "Nomad's detection",
            None => "-",
        };
        let style = if needs_care(node) { CAUTION } else { PLAIN };
        grid.row(style, [node.name.clone()].into_iter().chain(cells(&node.sums)).chain([origin.into()]));
    }
    if !shown.is_empty() {
        grid.print(page);
    }
    if shown.len() < plan.nodes.len() {
        page.line(format!("--all lists all {} nodes.", plan.nodes.len()));
    }
}

fn pools_and_kinds(page: &mut Page, plan: &PlanReport) {
    if plan.pools.len() > 1 {
        let mut grid = Grid::new(&["Node pool", ">CPU total", ">Allocated"]);
        plan.pools.iter().for_each(|pool| grid.row(PLAIN, [pool.name.clone()].into_iter().chain(cells(&pool.sums))));
        grid.print(page);
        page.gap();
    }
    let mut grid = Grid::new(&["Kind of machine", ">Nodes", ">Cores for cpu = 1000, averaged over the nodes"]);
    for kind in &plan.kinds {
        let [today, after] = [kind.cores_per_1000_mhz, kind.planned_cores_per_1000_mhz]
            .map(|cores| or_dash(cores.map(|cores| format!("{cores:.2}"))));
        let name = kind.kind.as_deref().unwrap_or("no processor named");
        grid.row(PLAIN, [name.into(), kind.nodes.to_string(), format!("{today} -> {after}")]);
    }
    grid.print(page);
}

/// A heading and its lines, if there are any.
fn list(page: &mut Page, heading: &str, lines: Vec<String>, most: usize) {
    if lines.is_empty() {
        return;
    }
    page.gap();
    page.styled(BOLD, heading);
    lines.iter().take(most).for_each(|line| page.hanging("* ", line));
    if lines.len() > most {
        page.line(format!("  and {} more; --all lists them.", lines.len() - most));
    }
}

/// One line for each finding. Nodes with the same reason share one.
fn lines_of(plan: &PlanReport, verdict: PlanVerdict, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut unknown: BTreeMap<&String, Vec<&String>> = BTreeMap::new();
    for PlanFinding { cause, group, node, reason, .. } in
        plan.findings.iter().filter(|finding| finding.verdict == verdict)
    {
        match (group, node) {
            (Some(group), Some(node)) => lines.push(format!("Task group {group}, node {node}: {reason}.")),
            (_, Some(node)) if *cause == Cause::UnknownNode => unknown.entry(reason).or_default().push(node),
            (_, Some(node)) => lines.push(format!("Node {node}: {reason}.")),
            (_, None) => lines.push(format!("truehz could not read {reason}.")),
        }
    }
    lines.extend(
        unknown.iter().map(|(reason, names)| format!("The new total of {} is unknown: {reason}.", listed(names, most))),
    );
    lines
}

fn findings(page: &mut Page, plan: &PlanReport, most: usize) {
    list(page, "Harm:", lines_of(plan, PlanVerdict::Harm, most), most);
    list(page, "To review:", lines_of(plan, PlanVerdict::Review, most), most);
    let lowered = plan
        .lowered_at_boot
        .iter()
        .map(|node| format!("{}: {}", node.name, change_in_mhz(Some(node.sums.total_mhz), node.sums.planned_mhz)));
    list(page, "The sheet also lowers these nodes outside the selection, at their next boot:", lowered.collect(), most);
}

fn remedy(page: &mut Page, plan: &PlanReport) {
    let lacks_capacity =
        |finding: &PlanFinding| finding.verdict == PlanVerdict::Harm && finding.cause != Cause::HardLimit;
    if !plan.findings.iter().any(lacks_capacity) {
        return;
    }
    page.gap();
    page.paragraph("Nomad stops no job on an over-allocated node, so leave such a node as it is until its jobs fit.");
    page.next(&match plan.least_fitting_scale {
        Some(scale) => format!(
            "plan again with --scale {scale}, the smallest at which the jobs fit. Or make them smaller, or add nodes"
        ),
        None => "make those jobs smaller or add nodes, and plan again".into(),
    });
}

fn order(page: &mut Page, plan: &PlanReport, most: usize) {
    let mut lines = Vec::new();
    for (step, which) in [(Step::RestartFirst, "gain capacity"), (Step::Restart, "keep or lose capacity")] {
        let names: Vec<&str> = with_step(plan, step).iter().map(|node| node.name.as_str()).collect();
        if !names.is_empty() {
            lines.push(format!(
                "Apply the change and restart Nomad on the nodes that {which}: {}",
                listed(&names, most)
            ));
        }
    }
    let heading = if plan.is_safe { "Order of work:" } else { "Order of work, once you have checked those:" };
    list(page, heading, lines, usize::MAX);
}

pub fn table(plan: &PlanReport, lists_all: bool) -> String {
    let mut page = Page::default();
    let most = if lists_all { usize::MAX } else { MOST_LISTED };
    verdict(&mut page, plan);
    let [change, allocated] = cells(&plan.cluster);
    page.paragraph(&format!(
        "CPU total of {}: {change}. Running jobs hold {allocated}.",
        counted(plan.nodes.len(), "node")
    ));
    page.gap();
    nodes(&mut page, plan, lists_all);
    page.gap();
    pools_and_kinds(&mut page, plan);
    findings(&mut page, plan, most);
    if plan.verdict != PlanVerdict::Harm {
        order(&mut page, plan, most);
    }

    let mut notes = plan.assumptions.clone();
    if !plan.left_out.is_empty() {
        notes.push(format!("Nodes that are down are left out: {}.", listed(&plan.left_out, most)));
    }
    let keeps_total = plan.cluster.planned_mhz.is_some_and(|mhz| mhz.abs_diff(plan.cluster.total_mhz) <= mhz / 200);
    if !keeps_total && let Some(scale) = plan.keep_total_scale {
        let which = if plan.cluster.planned_mhz.is_some() { "these nodes" } else { "the nodes that can be predicted" };
        notes.push(format!(
            "With --scale {scale}, {which} keep the sum of their totals, so `cpu = N` in a job gets the same share of \
             a core as today, on average. Plan again with it to see if that is safe."
        ));
    }
    list(&mut page, "Notes:", notes, usize::MAX);
    remedy(&mut page, plan);
    page.finish()
}
