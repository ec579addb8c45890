//! Compares each node, on its own basis, with the best evidence for its kind, and flags it. Pure functions.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::rating::{Basis, Tolerance};
use truehz_core::sheet;
use truehz_core::sheet::Sheet;
use truehz_probe::stats::lower_median;
use truehz_probe::units::Mhz;

use super::{Flag, Node, flags};

/// What a proposal rests on, best first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ground {
    /// The kind's entry in the sheet that was given.
    Sheet,
    /// Measured just now.
    Survey,
    /// The ratings that `truehz apply` left in the nodes' meta.
    Meta,
    /// Only what unflagged nodes are scheduled at. Nothing was measured.
    Scheduled,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NodeKind {
    pub name: Option<String>,
    /// As a sheet knows it.
    pub key: Option<String>,
    pub nodes: usize,
    /// The per-CPU rating for every node of this kind, and its basis.
    pub mhz_per_cpu: Option<Mhz>,
    pub basis: Option<Basis>,
    pub ground: Option<Ground>,
    /// The range of the nodes that it rests on.
    pub lowest_mhz: Option<Mhz>,
    pub highest_mhz: Option<Mhz>,
}

/// What is known of one kind on one basis.
struct Known {
    basis: Option<Basis>,
    ground: Ground,
    rating: Mhz,
    ratings: Vec<Mhz>,
    /// What a sound node reads. `None` where only a chosen or provisional value is known.
    usual_reading: Option<Mhz>,
}

struct Group<'a> {
    key: Option<String>,
    members: Vec<&'a Node>,
    sheet: Option<&'a Sheet>,
    tolerance: Tolerance,
}

impl Group<'_> {
    fn is_named(&self) -> bool {
        self.key.is_some() || self.members[0].kind.is_some()
    }

    fn known_on(&self, basis: Basis) -> Option<Known> {
        let entry = self
            .sheet
            .filter(|sheet| sheet.basis == Some(basis))
            .and_then(|sheet| self.members.iter().find_map(|node| node.entry_in(sheet)));
        let by_sheet: Vec<Mhz> = entry.and_then(|entry| entry.mhz_per_cpu.single()).into_iter().collect();
        let by_survey: Vec<Mhz> =
            self.members.iter().filter_map(|node| node.survey.as_ref()?.confident.on(basis)).collect();
        let by_meta: Vec<Mhz> = self.members.iter().filter_map(|node| Some(node.held_on(basis)?.mhz_per_cpu)).collect();
        let tolerance = self.tolerance.on(basis);
        let own_readings = || self.members.iter().filter_map(|node| node.own_reading(basis));
        let usual_reading = match entry {
            Some(entry) => entry
                .usual_reading(entry.mhz_per_cpu.single(), tolerance)
                .or_else(|| sheet::agreed(own_readings(), tolerance)),
            None => sheet::agreed(if by_survey.is_empty() { by_meta.clone() } else { by_survey.clone() }, tolerance),
        };
        let all = [(Ground::Sheet, by_sheet), (Ground::Survey, by_survey), (Ground::Meta, by_meta)];
        let (ground, ratings) = all.into_iter().find(|(_, ratings)| !ratings.is_empty())?;
        Some(Known {
            basis: Some(basis),
            ground,
            rating: sheet::agreed(ratings.clone(), tolerance)?,
            ratings,
            usual_reading,
        })
    }

    /// What Nomad schedules the nodes at that truehz has not rated, and that are not known to be wrong.
    fn scheduled(&self) -> Vec<Mhz> {
        if !self.is_named() {
            return Vec::new();
        }
        let unrated = self.members.iter().filter(|node| node.basis().is_none() && flags::of_total(node).is_none());
        unrated.filter_map(|node| node.scheduled_per_cpu()?.truncated()).collect()
    }

    /// On the sheet's basis, else on the one that most of the rated nodes have, else on a clock.
    fn best(&self) -> Option<Known> {
        let mut bases = [Basis::Measured, Basis::Delivered, Basis::Nominal, Basis::Work];
        let rated_on = |basis| self.members.iter().filter(|node| node.basis() == Some(basis)).count();
        bases.sort_by_key(|basis| {
            std::cmp::Reverse((self.sheet.is_some_and(|sheet| sheet.basis == Some(*basis)), rated_on(*basis)))
        });
        bases.into_iter().find_map(|basis| self.known_on(basis)).or_else(|| {
            let ratings = self.scheduled();
            Some(Known {
                basis: None,
                ground: Ground::Scheduled,
                rating: lower_median(ratings.iter().copied())?,
                ratings,
                usual_reading: None,
            })
        })
    }

    fn is_apart(&self, own: Mhz, known: &Known) -> bool {
        let tolerance = self.tolerance.on(known.basis.unwrap_or_default());
        // As in `apply` and in a sheet's rebuild, the tolerance is a part of the value that is in force.
        match known.ground {
            Ground::Survey => return !known.rating.is_within(tolerance, own),
            Ground::Sheet | Ground::Meta => return !own.is_within(tolerance, known.rating),
            Ground::Scheduled => {}
        }
        // Of two that disagree, either may be the wrong one.
        let others = if known.ratings.len() == 2 { &known.ratings[..] } else { &[known.rating] };
        others.iter().any(|other| own.max(*other).distance_from(own.min(*other)) > tolerance)
    }

    /// Whether the node's own reading is beyond the tolerance below its kind's.
    fn is_slow(&self, node: &Node, known: &Known) -> bool {
        let (Some(basis), Some(usual)) = (known.basis, known.usual_reading) else { return false };
        node.own_reading(basis).is_some_and(|own| own.distance_from(usual) < -self.tolerance.on(basis))
    }

    fn flags_of(&self, node: &Node, known: Option<&Known>) -> Vec<Flag> {
        let of_total = flags::of_total(node);
        if of_total == Some(Flag::Unread) {
            return vec![Flag::Unread];
        }
        let tolerance = self.tolerance.on(node.basis().unwrap_or_default());
        let own = node.scheduled_per_cpu();
        let is_slow = self.is_named() && known.is_some_and(|known| self.is_slow(node, known));
        // A slow node that has applied its own rating is scheduled correctly, and `apply` would change nothing.
        let has_own_rating = is_slow && node.stored().is_some_and(|stored| stored.sheet.is_none());
        let is_outlier = of_total.is_none()
            && self.is_named()
            && !has_own_rating
            && own.zip(known).is_some_and(|(own, known)| self.is_apart(own, known));
        let surveyed = node.survey.as_ref().and_then(|survey| survey.confident.on(node.basis().unwrap_or_default()));
        let is_mismeasured = own.zip(surveyed).is_some_and(|(own, surveyed)| !surveyed.is_within(tolerance, own));
        let found = [
            of_total,
            is_outlier.then_some(Flag::Outlier),
            is_mismeasured.then_some(Flag::Mismeasured),
            (of_total.is_none() && flags::has_wrong_core_speed(node, tolerance)).then_some(Flag::PerCore),
            flags::counts_on_burst(node).then_some(Flag::Burstable),
            if is_slow { None } else { self.sheet.and_then(|sheet| flags::against_sheet(node, sheet)) },
            is_slow.then_some(Flag::Slow),
            flags::is_over_allocated(node).then_some(Flag::OverAllocated),
            flags::is_unmeasured(node).then_some(Flag::Unmeasured),
        ];
        found.into_iter().flatten().collect()
    }

    fn proposal(&self, best: Option<&Known>) -> NodeKind {
        let ratings = best.map_or(&[][..], |known| &known.ratings);
        let lowest_mhz = ratings.iter().min().copied();
        let highest_mhz = ratings.iter().max().copied();
        // Nodes that name no model are one kind only if they measure alike.
        let are_alike = self.is_named()
            || highest_mhz
                .zip(lowest_mhz)
                .is_some_and(|(high, low)| high.is_within(self.tolerance.on(Basis::Measured), low));
        NodeKind {
            name: self.members.iter().find_map(|node| node.kind.clone()),
            key: self.key.clone(),
            nodes: self.members.len(),
            mhz_per_cpu: if are_alike { best.map(|known| known.rating) } else { None },
            basis: best.and_then(|known| known.basis),
            ground: best.map(|known| known.ground),
            lowest_mhz,
            highest_mhz,
        }
    }

    fn judge(&self) -> (NodeKind, Vec<Vec<Flag>>) {
        let best = self.best();
        let on_each: Vec<Known> = [Basis::Measured, Basis::Nominal, Basis::Delivered, Basis::Work]
            .into_iter()
            .filter_map(|basis| self.known_on(basis))
            .collect();
        let evidence_for = |node: &Node| match node.basis() {
            Some(basis) => on_each.iter().find(|known| known.basis == Some(basis)),
            None => best.as_ref(),
        };
        (
            self.proposal(best.as_ref()),
            self.members.iter().map(|node| self.flags_of(node, evidence_for(node))).collect(),
        )
    }
}

/// Flags the nodes, and proposes a rating for each kind.
pub(super) fn judge(nodes: &mut [Node], sheet: Option<&Sheet>, tolerance: Tolerance) -> Vec<NodeKind> {
    let mut by_kind: BTreeMap<(Option<String>, Option<String>), Vec<usize>> = BTreeMap::new();
    for (index, node) in nodes.iter().enumerate() {
        let name = if node.kind_key.is_none() { node.kind.clone() } else { None };
        by_kind.entry((node.kind_key.clone(), name)).or_default().push(index);
    }
    let mut kinds = Vec::new();
    for ((key, _), indices) in by_kind {
        let members = indices.iter().map(|index| &nodes[*index]).collect();
        let (kind, flags) = Group { key, members, sheet, tolerance }.judge();
        indices.into_iter().zip(flags).for_each(|(index, flags)| nodes[index].flags = flags);
        kinds.push(kind);
    }
    kinds.sort_by(|a, b| (&a.name, &a.key).cmp(&(&b.name, &b.key)));
    kinds
}

/// What one MHz of a node's total stands for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    Clock,
    /// With the workload's version.
    Work(Option<u32>),
}

/// The ready nodes that could be read, without those whose total an operator gave.
fn comparable(nodes: &[Node]) -> impl Iterator<Item = &Node> {
    nodes.iter().filter(|node| node.is_ready() && node.error.is_none() && node.basis() != Some(Basis::Override))
}

/// Whether the ready nodes count in different units. A node that truehz has not rated counts by a clock.
pub(super) fn mixes_bases(nodes: &[Node]) -> bool {
    let unit_of = |node: &Node| match node.stored() {
        Some(stored) if stored.basis == Basis::Work => Unit::Work(stored.work_version),
        _ => Unit::Clock,
    };
    let units: BTreeSet<Unit> = comparable(nodes).map(unit_of).collect();
    units.len() > 1
}

/// Whether the ready nodes have different scales. A node that truehz has not rated has the scale 1.
pub(super) fn mixes_scales(nodes: &[Node]) -> bool {
    let mut scales = comparable(nodes).map(|node| node.policy().scale);
    scales.next().is_some_and(|first| scales.any(|scale| scale != first))
}
