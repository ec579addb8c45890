//! A cluster's nodes, which of them are wrong, and what each kind should say.

mod node;
pub(crate) mod survey;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use node::{GpuGroup, Node, device_name};
pub(crate) use survey::Surveyed;

use crate::host::brand;
use crate::model::meta::Key;
use crate::model::stats::lower_median;
use crate::model::units::Mhz;
use crate::nomad::DetectedFrom;
use crate::nomad::api::{ApiError, Client, encoded, types};
use crate::nomad::detect::OLD_FALLBACK_MHZ;
use crate::rating::QEMU_MHZ;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Flag {
    Zero,
    Fallback,
    Placeholder,
    Outlier,
    Mismeasured,
}

impl Flag {
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Zero => "Nomad found no clock, and places no job there",
            Self::Fallback => "the total is 1000, the constant that Nomad 1.6 and earlier take when they find no clock",
            Self::Placeholder => "the total rests on dmidecode's 2000 MHz, which QEMU writes whatever the host",
            Self::Outlier => "its MHz per CPU is apart from that of other nodes of its kind",
            Self::Mismeasured => "its MHz per CPU is far from what the survey measured",
        }
    }
}

/// What a proposal rests on, best first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ground {
    /// Measured just now.
    Survey,
    /// The ratings that `truehz apply` left in the nodes' meta.
    Meta,
    /// Only what unflagged nodes are scheduled at. Nothing was measured.
    Scheduled,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct NodeKind {
    pub name: Option<String>,
    pub nodes: usize,
    /// The figure to give every node of this kind as `--mhz-per-cpu`.
    pub mhz_per_cpu: Option<Mhz>,
    pub ground: Option<Ground>,
    /// The range of the nodes that it rests on.
    pub lowest_mhz: Option<Mhz>,
    pub highest_mhz: Option<Mhz>,
}

/// Only what the list of nodes has: no meta, and no attributes.
pub(crate) fn list(client: &Client) -> Result<Vec<Node>, ApiError> {
    let mut nodes = Vec::new();
    client.each("/v1/nodes", &[("resources", "true")], |node: types::Node| nodes.push(Node::new(&node)))?;
    nodes.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
    Ok(nodes)
}

/// Reads each node in full. One that fails keeps what the list said, and the reason.
pub(crate) fn detail(client: &Client, nodes: Vec<Node>) -> Vec<Node> {
    let details = client.for_all(&nodes, |node| {
        client.get(&format!("/v1/node/{}", encoded(&node.id)), &[]).map(|node| Node::new(&node))
    });
    let merge = |(listed, detail): (Node, Result<Node, ApiError>)| {
        detail.unwrap_or_else(|error| Node { error: Some(error.to_string()), ..listed })
    };
    nodes.into_iter().zip(details).map(merge).collect()
}

fn own_flag(node: &Node) -> Option<Flag> {
    let total = node.total_compute_mhz?;
    let is_as_detected = node.detected_mhz.is_none_or(|detected| detected == total) && node.truehz.is_empty();
    let really_has_that_clock =
        node.kind.as_deref().and_then(brand::clock).is_some_and(|clock| clock.whole() == QEMU_MHZ);
    match node.detected_source {
        _ if total == 0 => Some(Flag::Zero),
        Some(DetectedFrom::Fallback) | None if total == OLD_FALLBACK_MHZ && is_as_detected => Some(Flag::Fallback),
        Some(DetectedFrom::SmbiosCurrent)
            if is_as_detected && node.cpus.map(|cpus| cpus * QEMU_MHZ) == Some(total) && !really_has_that_clock =>
        {
            Some(Flag::Placeholder)
        }
        _ => None,
    }
}

fn propose(name: Option<String>, members: &[&mut Node], tolerance: f64) -> NodeKind {
    let of = |ground, node: &Node| match ground {
        Ground::Survey => node.survey.as_ref()?.trusted_per_cpu(),
        Ground::Meta => node
            .truehz
            .mhz(Key::MhzPerCpu)
            .filter(|_| node.truehz.get(Key::Confidence).is_some_and(|level| level == "high")),
        Ground::Scheduled => node.scheduled_per_cpu()?.truncated().filter(|_| node.flags.is_empty() && name.is_some()),
    };
    let figures = |ground| (ground, members.iter().filter_map(|node| of(ground, node)).collect::<Vec<Mhz>>());
    let best = [Ground::Survey, Ground::Meta, Ground::Scheduled]
        .into_iter()
        .map(figures)
        .find(|(_, figures)| !figures.is_empty());
    let (ground, figures) = best.map_or((None, Vec::new()), |(ground, figures)| (Some(ground), figures));
    let (lowest_mhz, highest_mhz) = (figures.iter().min().copied(), figures.iter().max().copied());
    // Nodes that name no model are one kind only if they measure alike.
    let are_alike =
        name.is_some() || highest_mhz.zip(lowest_mhz).is_some_and(|(high, low)| high.is_within(tolerance, low));
    NodeKind {
        name,
        nodes: members.len(),
        mhz_per_cpu: lower_median(figures).filter(|_| are_alike),
        ground,
        lowest_mhz,
        highest_mhz,
    }
}

/// Flags the nodes, and proposes a figure for each kind. `tolerance` is how far apart two figures may be, as a fraction.
pub(crate) fn judge(nodes: &mut [Node], tolerance: f64) -> Vec<NodeKind> {
    let mut by_kind: BTreeMap<Option<String>, Vec<&mut Node>> = BTreeMap::new();
    for node in nodes {
        node.flags.extend(own_flag(node));
        node.kind = node.kind.take().or_else(|| node.survey.as_ref()?.model.clone());
        by_kind.entry(node.kind.clone()).or_default().push(node);
    }
    let judge_kind = |(name, mut members): (Option<String>, Vec<&mut Node>)| {
        let sound = |node: &Node| node.scheduled_per_cpu().filter(|_| node.flags.is_empty() && name.is_some());
        let figures: Vec<Mhz> = members.iter().filter_map(|node| sound(node)).collect();
        // Of two that disagree, either may be the wrong one.
        let references = if figures.len() == 2 { figures } else { lower_median(figures).into_iter().collect() };
        for node in &mut members {
            let is_apart = sound(node).is_some_and(|own| {
                references.iter().any(|other| own.max(*other).distance_from(own.min(*other)) > tolerance)
            });
            let measured = node.survey.as_ref().and_then(Surveyed::trusted_per_cpu);
            let is_mismeasured = node
                .scheduled_per_cpu()
                .zip(measured)
                .is_some_and(|(own, measured)| !own.is_within(tolerance, measured));
            node.flags.extend(
                [is_apart.then_some(Flag::Outlier), is_mismeasured.then_some(Flag::Mismeasured)].into_iter().flatten(),
            );
        }
        propose(name, &members, tolerance)
    };
    by_kind.into_iter().map(judge_kind).collect()
}
