//! A promised clock, held against the fastest cores.

use std::collections::BTreeMap;

use truehz_probe::units::{Mhz, tidy};

use super::boost::Boost;
use super::slow;
use super::slow::{Shortfall, Standard};
use crate::assessment::{CpuRow, Expected, GroupRow};
use crate::rating::Verdict;
use crate::warning::{Code, Warning};
use crate::words::above_or_below;

/// How far below the expected clock a machine may run.
const EXPECTED_WITHIN: f64 = 0.05;

/// A promised clock with its verdict.
pub(crate) struct Promise {
    pub expected: Expected,
    /// The fastest cores, if they miss it.
    pub(super) shortfall: Option<Shortfall>,
}

/// The group that holds the middle CPU of one type of core, or with two in the middle the faster. A few CPUs that are
/// faster or slower than the rest of their type neither keep nor break a promise.
fn middle_group(mut of_one_type: Vec<&GroupRow>) -> Option<&GroupRow> {
    of_one_type.sort_by_key(|group| group.measured_mhz);
    let all_cpus: usize = of_one_type.iter().map(|group| group.cpus.len()).sum();
    let mut cpus_so_far = 0;
    of_one_type.into_iter().find(|group| {
        cpus_so_far += group.cpus.len();
        cpus_so_far * 2 > all_cpus
    })
}

/// The group that stands for the fastest type of core that the machine names.
fn fastest_group(groups: &[GroupRow]) -> Option<&GroupRow> {
    let mut by_type: BTreeMap<_, Vec<&GroupRow>> = BTreeMap::new();
    for group in groups {
        by_type.entry((&group.name, &group.label)).or_default().push(group);
    }
    by_type.into_values().filter_map(middle_group).max_by_key(|group| group.measured_mhz)
}

/// The usual peak of a group most of whose clocks jump, and have no other doubt.
fn peak_of_unsteady(group: &GroupRow, cpus: &[CpuRow]) -> Option<Mhz> {
    let unsteady = cpus.iter().filter(|cpu| group.cpus.contains(cpu.id) && !cpu.doubts.is_empty());
    let peaks: Vec<Mhz> = unsteady.filter_map(|cpu| slow::judged_by(&cpu.doubts, None, cpu.peak_mhz)).collect();
    if peaks.len() * 2 >= group.count { Mhz::median(peaks) } else { None }
}

impl Promise {
    pub(crate) fn judge(mhz: Mhz, groups: &[GroupRow], cpus: &[CpuRow], boost: Option<&Boost>) -> Self {
        let mut unchecked = Self {
            expected: Expected {
                mhz,
                verdict: Verdict::Unchecked,
                distance: None,
                is_missed: false,
                is_for_one_core: false,
            },
            shortfall: None,
        };
        let Some(group) = fastest_group(groups) else { return unchecked };
        let is_confident = group.confident.measured_mhz.is_some();
        let Some(all_cores) = (if is_confident { group.measured_mhz } else { peak_of_unsteady(group, cpus) }) else {
            return unchecked;
        };
        let misses = |clock: Mhz| clock.distance_from(mhz) < -EXPECTED_WITHIN;
        let boost = boost.filter(|boost| is_confident && misses(all_cores) && boost.leaves_to_one_core(mhz, all_cores));
        let is_for_one_core = boost.is_some();
        let clock = match boost {
            None => all_cores,
            Some(&Boost { one_core: Some(clock), others_idle, .. }) if others_idle || !misses(clock) => clock,
            Some(_) => {
                unchecked.expected.is_for_one_core = true;
                return unchecked;
            }
        };
        let shortfall = misses(clock).then(|| Shortfall {
            cpus: group.cpus.clone(),
            socket: None,
            standard: Standard::ExpectedClock,
            found: clock.get(),
            wanted: mhz.get(),
        });
        // A peak can break a promise, and cannot keep one.
        if !is_confident && shortfall.is_none() {
            return unchecked;
        }
        let distance = mhz.distance_from(clock);
        let verdict = Verdict::of_distance(Some(distance));
        Self {
            expected: Expected {
                mhz,
                verdict,
                distance: Some(tidy(distance)),
                is_missed: shortfall.is_some(),
                is_for_one_core,
            },
            shortfall,
        }
    }

    pub(super) fn is_met(&self) -> bool {
        self.expected.distance.is_some() && !self.expected.is_missed
    }

    pub(crate) fn warning(&self) -> Option<Warning> {
        let Shortfall { found, wanted, .. } = self.shortfall.as_ref()?;
        Some(Code::BelowExpected.warning(format!(
            "{} at {} MHz, {} the expected {} MHz.",
            if self.expected.is_for_one_core { "One core alone runs" } else { "The CPUs run" },
            found.floor(),
            above_or_below(found / wanted - 1.0),
            self.expected.mhz
        )))
    }
}
