//! Sizes a limit from the fleet.

use std::collections::BTreeMap;

use super::{DeviceLabel, Limit};
use crate::fleet::{GpuGroup, Node};
use crate::model::units::nearest;

/// A part of what jobs can use on the open nodes: their totals less their reservations. It rounds down.
pub(crate) fn share_of(nodes: &[Node], share: f64) -> Limit {
    let open = || nodes.iter().filter(|node| node.is_open());
    // The small addend keeps 29% of 100 from becoming 28.
    let part = |whole: f64| nearest((whole * share + 1e-6).floor());
    let amount = |free: fn(&Node) -> Option<u64>| {
        i64::try_from(part(open().filter_map(free).map(|amount| amount as f64).sum())).ok()
    };
    let mut gpus: BTreeMap<&str, u64> = BTreeMap::new();
    open().flat_map(|node| &node.gpus).for_each(|group| *gpus.entry(&group.device).or_default() += group.healthy);
    Limit {
        cpu: amount(|node| node.total_compute_mhz?.checked_sub(node.reserved_mhz)),
        memory: amount(|node| node.memory_mb?.checked_sub(node.reserved_memory_mb)),
        devices: gpus
            .into_iter()
            .map(|(device, count)| (DeviceLabel::of(device.to_owned()), part(count as f64)))
            .collect(),
        ..Limit::default()
    }
}

/// An amount of CUDA cores or GPU memory, and what one device has if the operator said so.
pub(crate) struct Budget {
    pub total: u64,
    pub each: Option<u64>,
}

/// The most devices of `model` that fit in every budget given. What one device has comes from the fleet if not stated.
pub(crate) fn devices_for(
    model: &DeviceLabel,
    cores: Option<&Budget>,
    memory: Option<&Budget>,
    nodes: &[Node],
) -> Result<u64, String> {
    let groups = || {
        nodes.iter().flat_map(|node| &node.gpus).filter(|group| DeviceLabel::of(group.device.clone()).overlaps(model))
    };
    let fit = |budget: &Budget, field: fn(&GpuGroup) -> Option<u64>, unit: &str, remedy: &str| {
        let each =
            budget.each.or_else(|| groups().filter_map(field).max()).filter(|each| *each > 0).ok_or_else(|| {
                match groups().next() {
                    Some(_) => format!("no node tells how many {unit} one {model} has. {remedy}"),
                    None => format!("no node has a {model}; `truehz fleet` lists the models. {remedy}"),
                }
            })?;
        Some(budget.total / each).filter(|count| *count > 0).ok_or_else(|| {
            format!("{} {unit} is less than the {each} of one {model}, and a count of 0 would forbid it. To mean that, give --device '{model}=0'", budget.total)
        })
    };
    let by_cores = cores.map(|budget| {
        fit(
            budget,
            |group| group.cuda_cores,
            "CUDA cores",
            "Give --cores-per-gpu, or run `truehz apply --gpus` on such a node",
        )
    });
    let by_memory = memory.map(|budget| fit(budget, |group| group.memory_mib, "MiB", "Give --memory-per-gpu"));
    by_cores.into_iter().chain(by_memory).try_fold(u64::MAX, |least, count| Ok(least.min(count?)))
}
