//! Which nodes to look at, and which of those to measure.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use truehz_core::text::printable;
use wildmatch::WildMatch;

use super::Node;

/// A node must fit each list that is not empty. Names may hold `*`.
#[derive(Default)]
pub struct Selection {
    pub pools: Vec<String>,
    pub classes: Vec<String>,
    /// Names, or the starts of ids.
    pub nodes: Vec<String>,
}

/// Shorter starts of an id are too easily a name.
const SHORTEST_ID: usize = 8;

fn is_called(node: &Node, name: &str) -> bool {
    WildMatch::new(name).matches(&node.name)
        || node.id == name
        || (name.len() >= SHORTEST_ID && node.id.starts_with(name))
}

impl Selection {
    pub(super) fn takes(&self, node: &Node) -> bool {
        let fits = |patterns: &[String], name: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
        };
        (fits(&self.pools, node.pool()) || self.pools.iter().any(|pool| pool == "all"))
            && fits(&self.classes, node.node_class.as_deref().unwrap_or_default())
            && (self.nodes.is_empty() || self.nodes.iter().any(|name| is_called(node, name)))
    }

    /// A misspelt name is an error, since an empty fleet would pass any check.
    pub fn check(&self, nodes: &[Node]) -> Result<()> {
        if let Some(name) = self.nodes.iter().find(|name| !nodes.iter().any(|node| is_called(node, name))) {
            bail!("no node has the name or id {}", printable(name));
        }
        ensure!(
            nodes.is_empty() || nodes.iter().any(|node| self.takes(node)),
            "none of the {} nodes is in that selection",
            nodes.len()
        );
        Ok(())
    }

    pub fn of(&self, mut nodes: Vec<Node>) -> Result<Vec<Node>> {
        self.check(&nodes)?;
        nodes.retain(|node| self.takes(node));
        Ok(nodes)
    }
}

/// Up to `count` of each kind, by their indices. Ids are random, so their order is as good as any draw, and repeats.
pub(super) fn sample(nodes: &[Node], mut candidates: Vec<usize>, count: usize) -> Vec<usize> {
    candidates.sort_by_key(|index| &nodes[*index].id);
    let mut taken: BTreeMap<Option<&String>, usize> = BTreeMap::new();
    candidates.retain(|index| {
        let node = &nodes[*index];
        let of_kind = taken.entry(node.kind_key.as_ref().or(node.kind.as_ref())).or_default();
        *of_kind += 1;
        *of_kind <= count
    });
    candidates
}
