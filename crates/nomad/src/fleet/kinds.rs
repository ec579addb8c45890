//! Finds the kind of a node on which truehz has not run, and that therefore has no key in its meta.

use std::collections::{BTreeMap, BTreeSet};

use truehz_core::host::instance;
use truehz_core::rating::{Tolerance, Totals, is_key_for_processor};
use truehz_core::sheet::{Entry, Sheet, agreed};

use super::Node;

/// Gives each node the key from its survey, or else that of the other nodes of its name, if they all have the same.
pub(super) fn fill_in(nodes: &mut [Node]) {
    let mut keys_by_name: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for node in nodes.iter_mut() {
        if let Some(survey) = &node.survey {
            node.kind = node.kind.take().or(survey.model.clone());
            if survey.kind_key.is_some() {
                node.kind_key.clone_from(&survey.kind_key);
                node.former_kind_key.clone_from(&survey.former_kind_key);
            }
        }
        if let (Some(name), Some(key)) = (&node.kind, &node.kind_key) {
            keys_by_name.entry(name.clone()).or_default().insert(key.clone());
        }
    }
    for node in nodes.iter_mut().filter(|node| node.kind_key.is_none()) {
        let keys = node.kind.as_ref().and_then(|name| keys_by_name.get(name));
        node.kind_key = keys.filter(|keys| keys.len() == 1).and_then(|keys| keys.first().cloned());
    }
}

/// Tells each node what the surveyed nodes of its kind read. A node that is too full to run the survey has only that.
pub(super) fn share_readings(nodes: &mut [Node]) {
    let mut by_kind: BTreeMap<String, Vec<Totals>> = BTreeMap::new();
    for node in nodes.iter() {
        if let (Some(key), Some(survey)) = (&node.kind_key, &node.survey) {
            by_kind.entry(key.clone()).or_default().push(survey.confident);
        }
    }
    let agreed_on = |all: &[Totals]| {
        Totals::by(|basis| agreed(all.iter().filter_map(|one| one.on(basis)), Tolerance::default().on(basis)))
    };
    let by_kind: BTreeMap<&String, Totals> = by_kind.iter().map(|(key, all)| (key, agreed_on(all))).collect();
    for node in nodes {
        node.kinds_reading = node.kind_key.as_ref().and_then(|key| by_kind.get(key)).copied().unwrap_or_default();
    }
}

/// Whether one of the parts of an entry's name, which commas separate, is this text.
fn names(entry: &Entry, part: &str) -> bool {
    entry.name.as_ref().is_some_and(|name| format!(", {name}, ").contains(&format!(", {part}, ")))
}

/// The key of the sheet's only entry for the node's processor. Among several, the cloud's instance family may decide.
fn key_by_processor<'a>(node: &Node, sheet: &'a Sheet) -> Option<&'a String> {
    let model = node.model.as_ref()?;
    let mut found: Vec<(&String, &Entry)> =
        sheet.entries.iter().filter(|(key, entry)| is_key_for_processor(key, model) || names(entry, model)).collect();
    if found.len() > 1 {
        let family = instance::family(node.instance_type.as_ref()?)?;
        found.retain(|(_, entry)| names(entry, &family));
    }
    if let [(key, _)] = found[..] { Some(key) } else { None }
}

/// Gives each node that still has no key that of its processor in the sheet.
pub(super) fn fill_in_from(sheet: &Sheet, nodes: &mut [Node]) {
    let mut by_name: BTreeMap<Option<String>, Option<&String>> = BTreeMap::new();
    for node in nodes.iter_mut().filter(|node| node.kind_key.is_none()) {
        node.kind_key = by_name.entry(node.kind.clone()).or_insert_with(|| key_by_processor(node, sheet)).cloned();
    }
}
