//! Which of a node's attributes and meta a change alters, so that a constraint on them may come out otherwise.

use super::PlannedNode;
use super::forecast::MetaChange;
use super::placement::Placed;
use crate::scheduler::job::Constraint;

/// The keys below `truehz.` that describe the machine, and not its rating.
const OF_THE_MACHINE: [&str; 6] = ["gpu.", "kind", "former_kind", "hardware", "fingerprint", "format"];

/// How a change alters one property of a node.
enum Alteration {
    /// It is a number that gets no lower.
    Rises,
    /// It is a number that falls, and both values are known.
    Falls {
        from: u64,
        to: u64,
    },
    Other,
}

fn alteration_of<T: PartialOrd>(today: T, after: T) -> Option<Alteration> {
    if after == today {
        None
    } else if after > today {
        Some(Alteration::Rises)
    } else {
        Some(Alteration::Other)
    }
}

fn alteration_of_total(today: u64, after: u64) -> Option<Alteration> {
    if after < today { Some(Alteration::Falls { from: today, to: after }) } else { alteration_of(today, after) }
}

fn may_be_altered(property: &str) -> bool {
    ["meta.truehz.", "attr.cpu.frequency", "attr.cpu.totalcompute", "attr.cpu.usablecompute"]
        .iter()
        .any(|start| property.starts_with(start))
}

fn alteration(planned: &PlannedNode, property: &str) -> Option<Alteration> {
    let forecast = planned.forecast.as_ref().ok()?;
    let now = &planned.now;
    let after = &forecast.capacity;
    let Some(key) = property.strip_prefix("meta.truehz.") else {
        return match property {
            "attr.cpu.totalcompute" => alteration_of_total(now.total_mhz, after.total_mhz),
            "attr.cpu.usablecompute" => alteration_of_total(now.limit_divisor_mhz, after.limit_divisor_mhz),
            _ => alteration_of(now.core_speeds.last(), after.core_speeds.last()),
        };
    };
    match forecast.meta {
        MetaChange::None => None,
        // No node meets a lower bound on a key that it lacks.
        MetaChange::Added => Some(Alteration::Rises),
        MetaChange::Rerated if OF_THE_MACHINE.iter().any(|start| key.starts_with(start)) => None,
        MetaChange::Rerated if key == "mhz_per_cpu" => alteration_of(now.total_mhz, after.total_mhz),
        MetaChange::Rerated | MetaChange::Removed => Some(Alteration::Other),
    }
}

/// The least value that meets a constraint, if it asks for at least a fixed number.
fn lower_bound(constraint: &Constraint) -> Option<u64> {
    let number: u64 = constraint.right.parse().ok()?;
    match constraint.operator.as_str() {
        ">=" => Some(number),
        ">" => number.checked_add(1),
        _ => None,
    }
}

/// Whether a node that meets the constraint today may stop meeting it.
fn may_break(constraint: &Constraint, alteration: &Alteration) -> bool {
    let Some(least) = lower_bound(constraint) else { return true };
    match *alteration {
        Alteration::Rises => false,
        Alteration::Falls { from, to } => from >= least && to < least,
        Alteration::Other => true,
    }
}

/// A property that the group has a constraint on, and the first of its possible nodes on which the change alters it.
pub(super) fn altered_constraint<'a>(placed: &Placed<'a>, nodes: &[PlannedNode]) -> Option<(&'a str, usize)> {
    for constraint in placed.job.constraints_on(placed.group) {
        for property in constraint.properties().filter(|property| may_be_altered(property)) {
            let matters = |index: &&usize| {
                alteration(&nodes[**index], property).is_some_and(|alteration| may_break(constraint, &alteration))
            };
            if let Some(index) = placed.holdings.keys().chain(placed.possible.iter()).find(matters) {
                return Some((property, *index));
            }
        }
    }
    None
}
