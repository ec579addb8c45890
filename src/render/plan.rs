//! The table of `truehz fleet plan`.

use std::collections::BTreeMap;

use truehz_core::words::{change_in_mhz, counted, listed};
use truehz_nomad::fleet::plan::{NodePlan, Origin, PlanReport, Step, Sums};

use super::fleet::LISTED_IN_FULL;
use super::layout::{BAD, BOLD, CAUTION, GOOD, Grid, PLAIN, Page, or_dash, paint};

/// How many names a sentence lists, and how many lines a list has, without `--all`.
const MOST_LISTED: usize = 10;

fn with_step(plan: &PlanReport, step: Step) -> Vec<&NodePlan> {
    plan.nodes.iter().filter(|node| node.step == step).collect()
}

fn verdict(page: &mut Page, plan: &PlanReport) {
    if plan.is_safe {
        return page.hanging(&paint(GOOD.bold(), "Safe: "), "every running job still fits, and can be placed again.");
    }
    let problems = [
        (with_step(plan, Step::Drain).len(), "node", "would be over-allocated"),
        (plan.unplaceable.len(), "task group", "could not be placed again"),
        (plan.hard_limits.len(), "task", "would get a lower hard limit"),
        (with_step(plan, Step::Investigate).len(), "node", "cannot be predicted"),
    ];
    let found = problems.iter().filter(|(count, ..)| *count > 0);
    let mut reasons: Vec<String> =
        found.map(|(count, noun, what)| format!("{} {what}", counted(*count, noun))).collect();
    if !plan.unchecked.is_empty() {
        reasons.push("some jobs could not be read".into());
    }
    page.hanging(&paint(BAD.bold(), "Not safe: "), &format!("{}.", reasons.join("; ")));
}

fn cells(sums: &Sums) -> [String; 2] {
    [change_in_mhz(Some(sums.total_mhz), sums.planned_mhz), format!("{} MHz", sums.allocated_mhz)]
}

fn nodes(page: &mut Page, plan: &PlanReport, lists_all: bool) {
    let needs_care = |node: &&NodePlan| matches!(node.step, Step::Drain | Step::Investigate);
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
    lines.iter().take(most).for_each(|line| page.hanging("  ", line));
    if lines.len() > most {
        page.line(format!("  and {} more; --all lists them.", lines.len() - most));
    }
}

fn harm(page: &mut Page, plan: &PlanReport, most: usize) {
    let over = with_step(plan, Step::Drain).into_iter().map(|node| {
        let jobs: Vec<String> =
            node.jobs.iter().map(|held| format!("{} ({} MHz)", held.id, held.allocated_mhz)).collect();
        let allocated = node.sums.allocated_mhz;
        let usable = or_dash(node.sums.planned_usable_mhz);
        format!(
            "{}: jobs hold {allocated} MHz, but {usable} MHz is left after what Nomad keeps back: {}",
            node.name,
            listed(&jobs, most)
        )
    });
    list(
        page,
        "Over-allocated nodes. Their jobs go on running, but cannot be rescheduled there:",
        over.collect(),
        most,
    );

    let lost = plan.unplaceable.iter().map(|group| {
        let why = if group.fits_no_empty_node {
            "no node that it may run on is large enough, even when empty"
        } else {
            "no node has room beside the running jobs"
        };
        format!("{}: {why}", group.id)
    });
    list(page, "Task groups (job.group) whose next update or reschedule could not be placed:", lost.collect(), most);

    let cut = plan.hard_limits.iter().map(|limit| {
        format!(
            "{}, task {}: {:.2} -> {:.2} cores on {}",
            limit.id, limit.task, limit.cores, limit.planned_cores, limit.node
        )
    });
    list(page, "Tasks with cpu_hard_limit that get less CPU when they next start:", cut.collect(), most);

    let mut by_reason: BTreeMap<&String, Vec<&str>> = BTreeMap::new();
    for node in &plan.nodes {
        node.unknown.iter().for_each(|reason| by_reason.entry(reason).or_default().push(&node.name));
    }
    let unknown = by_reason.iter().map(|(reason, names)| format!("{}: {reason}.", listed(names, most)));
    list(page, "Nodes whose new total cannot be predicted:", unknown.collect(), most);
    list(page, "Not checked:", plan.unchecked.clone(), most);
}

fn order(page: &mut Page, plan: &PlanReport, most: usize) {
    let mut lines = Vec::new();
    if !plan.unplaceable.is_empty() {
        lines.push("1. Make the task groups above smaller, or add room for them, and plan again".into());
    }
    for (step, what) in [
        (Step::RestartFirst, "Apply the change and restart Nomad on the nodes that gain capacity"),
        (Step::Restart, "Apply the change and restart Nomad on the nodes whose jobs still fit"),
        (Step::Drain, "One node at a time, drain it, apply the change and restart Nomad"),
    ] {
        let names: Vec<&str> = with_step(plan, step).iter().map(|node| node.name.as_str()).collect();
        if !names.is_empty() {
            lines.push(format!("{}. {what}: {}", lines.len() + 1, listed(&names, most)));
        }
    }
    for pool in
        plan.pools.iter().filter(|pool| pool.sums.planned_usable_mhz.is_some_and(|mhz| mhz < pool.sums.allocated_mhz))
    {
        lines.push(format!(
            "No order is safe in pool {}: its jobs hold more than these nodes will have in all.",
            pool.name
        ));
    }
    list(page, "Order of work:", lines, usize::MAX);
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
    harm(&mut page, plan, most);
    order(&mut page, plan, most);

    let mut notes = plan.assumptions.clone();
    if !plan.left_out.is_empty() {
        notes.push(format!("Nodes that are not ready are left out: {}.", listed(&plan.left_out, most)));
    }
    let keeps_total = plan.cluster.planned_mhz.is_some_and(|mhz| mhz.abs_diff(plan.cluster.total_mhz) <= mhz / 200);
    if !keeps_total && let Some(scale) = plan.keep_total_scale {
        let which = if plan.cluster.planned_mhz.is_some() { "these nodes" } else { "the nodes that can be predicted" };
        notes.push(format!(
            "With --scale {scale}, {which} keep the sum of their totals, so `cpu = N` in a job gets the same share of a core as today, on average. Plan again with it to see if that is safe."
        ));
    }
    list(&mut page, "Notes:", notes, usize::MAX);
    page.finish()
}
