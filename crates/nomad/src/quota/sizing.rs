//! Computes a quota limit from the capacity of the cluster's nodes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use truehz_core::BadUsage;
use truehz_probe::units::nearest;

use super::Limit;
use crate::api::{Client, Settings};
use crate::fleet;
use crate::fleet::{GpuGroup, Node};
use crate::scheduler::DeviceLabel;

/// A limit that is `share` of the ready, eligible nodes' usable capacity (totals minus reservations), rounded down.
fn share_of(nodes: &[Node], share: f64) -> Limit {
    let open = || nodes.iter().filter(|node| node.is_schedulable());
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

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Unit {
    #[strum(to_string = "CUDA cores")]
    CudaCores,
    #[strum(to_string = "MiB")]
    Mib,
}

/// A total of CUDA cores or GPU memory to allow, and the amount per device if the operator gave it.
pub struct Budget {
    pub unit: Unit,
    pub total: u64,
    pub each: Option<u64>,
}

fn is_model(group: &GpuGroup, model: &DeviceLabel) -> bool {
    DeviceLabel::of(group.device.clone()).overlaps(model)
}

impl Budget {
    fn each_in(&self, model: &DeviceLabel, nodes: &[Node]) -> Result<u64> {
        let owners: Vec<&Node> =
            nodes.iter().filter(|node| node.gpus.iter().any(|group| is_model(group, model))).collect();
        let groups = owners.iter().flat_map(|node| &node.gpus).filter(|group| is_model(group, model));
        let told = groups
            .filter_map(|group| if self.unit == Unit::CudaCores { group.cuda_cores } else { group.memory_mib })
            .max();
        if let Some(each) = self.each.or(told).filter(|each| *each > 0) {
            return Ok(each);
        }
        if let Some(cause) = owners.iter().find_map(|node| node.error.as_ref()) {
            bail!("the nodes that have a {model} could not be read: {cause}");
        }
        let remedy = match self.unit {
            Unit::CudaCores => "Give --cores-per-gpu, or run `truehz apply --gpus` on such a node",
            Unit::Mib => "Give --memory-per-gpu",
        };
        ensure!(!owners.is_empty(), "no node has a {model}; `truehz fleet` lists the models. {remedy}");
        bail!("no node tells how many {} one {model} has. {remedy}", self.unit)
    }

    fn buys(&self, model: &DeviceLabel, nodes: &[Node]) -> Result<u64> {
        let each = self.each_in(model, nodes)?;
        let Self { total, unit, .. } = *self;
        ensure!(
            total >= each,
            "{total} {unit} is less than the {each} of one {model}, and a count of 0 would forbid it. To mean that, \
             give --device '{model}=0'"
        );
        Ok(total / each)
    }
}

/// What an operator asks of a limit.
pub struct LimitRequest {
    pub cpu: Option<i64>,
    pub memory: Option<i64>,
    pub devices: Vec<(DeviceLabel, u64)>,
    /// The fraction of the cluster's capacity to allow, for each amount that is not given.
    pub share: Option<f64>,
    /// The GPU model whose device count is computed from `budgets`.
    pub model: Option<DeviceLabel>,
    pub budgets: Vec<Budget>,
}

fn amount(given: Option<i64>, shared: Option<i64>, name: &'static str) -> Result<Option<i64>> {
    if given.is_none() && shared == Some(0) {
        bail!(
            "that share of the open nodes' {name} comes to 0, which Nomad would read as unlimited. Give a larger \
             share, or --{name}"
        );
    }
    Ok(given.or(shared))
}

impl LimitRequest {
    fn devices(&self, shared: Vec<(DeviceLabel, u64)>, nodes: &[Node]) -> Result<Vec<(DeviceLabel, u64)>> {
        let mut devices = self.devices.clone();
        if let Some(model) = &self.model {
            let mut count = u64::MAX;
            for budget in &self.budgets {
                count = count.min(budget.buys(model, nodes)?);
            }
            devices.push((model.clone(), count));
        }
        let mut seen = BTreeSet::new();
        if let Some((label, _)) = devices.iter().find(|(label, _)| !seen.insert(label)) {
            bail!(BadUsage(format!("{label} is given two limits")));
        }
        let unlisted: Vec<_> =
            shared.into_iter().filter(|(label, _)| !devices.iter().any(|(given, _)| given.overlaps(label))).collect();
        Ok([devices, unlisted].concat())
    }

    fn limit_among(&self, nodes: &[Node], region: Option<String>) -> Result<Limit> {
        let shared = self.share.map(|share| share_of(nodes, share)).unwrap_or_default();
        Ok(Limit {
            region: region.unwrap_or_else(|| "global".into()),
            devices: self.devices(shared.devices, nodes)?,
            cpu: amount(self.cpu, shared.cpu, "cpu")?,
            memory: amount(self.memory, shared.memory, "memory")?,
            ..Limit::default()
        })
    }

    /// Computes the limit. Nomad is contacted only if some number has to come from it.
    pub fn limit(&self, nomad: &Settings) -> Result<Limit> {
        if self.share.is_none() && self.budgets.iter().all(|budget| budget.each.is_some()) {
            return self.limit_among(&[], nomad.region.clone());
        }
        let client = Client::new(nomad)?;
        let (mut with_gpus, others): (Vec<Node>, Vec<Node>) =
            fleet::list(&client)?.into_iter().partition(|node| !node.gpus.is_empty());
        // CUDA core counts are in a node's meta, which the node list leaves out.
        if self.budgets.iter().any(|budget| budget.unit == Unit::CudaCores) {
            with_gpus = fleet::detail(&client, with_gpus);
        }
        // If the cluster has only one region, these nodes must be in it.
        let only_region =
            || client.get::<Vec<String>>("/v1/regions", &[]).ok().filter(|regions| regions.len() == 1)?.pop();
        self.limit_among(&[with_gpus, others].concat(), nomad.region.clone().or_else(only_region))
    }
}
