//! Which nodes to look at, and which of those to measure.

use std::collections::BTreeMap;

use truehz_core::advice::advice_in_message;
use truehz_core::text::{matches, printable};

use super::Node;

/// A node must fit each list that is not empty. Names may hold `*`.
#[derive(Default)]
pub struct Selection {
    pub pools: Vec<String>,
    pub classes: Vec<String>,
    /// Names, or the starts of ids.
    pub nodes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoMatch {
    #[error("no node has the name or id {}", printable(.0))]
    Node(String),
    #[error("none of the {0} nodes is in that selection")]
    All(usize),
}

advice_in_message!(NoMatch);

/// Shorter starts of an id are too easily a name.
const SHORTEST_ID: usize = 8;

fn is_called(node: &Node, name: &str) -> bool {
    matches(name, &node.name) || node.id == name || (name.len() >= SHORTEST_ID && node.id.starts_with(name))
}

impl Selection {
    pub(super) fn takes(&self, node: &Node) -> bool {
        let fits = |patterns: &[String], name: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, name))
        };
        (fits(&self.pools, node.pool()) || self.pools.iter().any(|pool| pool == "all"))
            && fits(&self.classes, node.node_class.as_deref().unwrap_or_default())
            && (self.nodes.is_empty() || self.nodes.iter().any(|name| is_called(node, name)))
    }

    /// A misspelt name is an error, since an empty fleet would pass any check.
    pub fn check(&self, nodes: &[Node]) -> Result<(), NoMatch> {
        if let Some(name) = self.nodes.iter().find(|name| !nodes.iter().any(|node| is_called(node, name))) {
            return Err(NoMatch::Node(name.clone()));
        }
        if nodes.is_empty() || nodes.iter().any(|node| self.takes(node)) {
            Ok(())
        } else {
            Err(NoMatch::All(nodes.len()))
        }
    }

    pub fn of(&self, mut nodes: Vec<Node>) -> Result<Vec<Node>, NoMatch> {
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
