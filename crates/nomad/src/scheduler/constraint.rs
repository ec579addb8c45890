//! A job's constraint, evaluated as Nomad's scheduler does.

use std::cmp::Ordering;

use regex_lite::Regex;
use serde::Deserialize;

use crate::Version;

/// A constraint as the API gives it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Constraint {
    #[serde(rename = "ltarget")]
    left: String,
    #[serde(rename = "operand")]
    operator: String,
    #[serde(rename = "rtarget")]
    right: String,
}

/// `meta.rack` for `${meta.rack}`. `None` for plain text.
fn property_in(target: &str) -> Option<&str> {
    target.strip_prefix("${")?.strip_suffix('}')
}

/// Nomad compares as numbers where both sides are numbers, and as text otherwise.
fn order(left: &str, right: &str) -> Option<Ordering> {
    match (left.parse::<f64>(), right.parse::<f64>()) {
        (Ok(left), Ok(right)) => left.partial_cmp(&right),
        _ => Some(left.cmp(right)),
    }
}

/// Whether an ordering satisfies an operator. `None` if it is no comparison.
fn satisfies(ordering: Ordering, operator: &str) -> Option<bool> {
    Some(match operator {
        "<" => ordering.is_lt(),
        "<=" => ordering.is_le(),
        ">" => ordering.is_gt(),
        // `~>` also has an upper bound, which is not checked.
        ">=" | "~>" => ordering.is_ge(),
        "" | "=" => ordering.is_eq(),
        "!=" => ordering.is_ne(),
        _ => return None,
    })
}

/// Whether a version meets a list of conditions such as `>= 1.8, < 2.0`. `None` if either cannot be read.
fn meets_versions(version: &str, conditions: &str) -> Option<bool> {
    let parse = |text: &str| Some(text.parse::<Version>().ok()?.with_patch_number());
    let mut meets_all = true;
    for condition in conditions.split(',') {
        let (operator, wanted) = condition.split_at(condition.find(|c: char| c.is_ascii_alphanumeric())?);
        meets_all &= satisfies(parse(version)?.cmp(&parse(wanted)?), operator.trim())?;
    }
    Some(meets_all)
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

/// A constraint that is ready to be tried on many nodes.
pub(crate) struct Matcher<'a> {
    constraint: &'a Constraint,
    pattern: Option<Regex>,
}

impl Constraint {
    /// The names of the node properties that it reads.
    pub(crate) fn properties(&self) -> impl Iterator<Item = &str> {
        [&self.left, &self.right].into_iter().filter_map(|target| property_in(target))
    }

    pub(crate) fn matcher(&self) -> Matcher<'_> {
        let pattern = if self.operator == "regexp" { Regex::new(&self.right).ok() } else { None };
        Matcher { constraint: self, pattern }
    }
}

impl Matcher<'_> {
    /// Whether a node with these properties is admitted. A constraint that truehz cannot evaluate admits every node, as
    /// do `distinct_hosts` and `distinct_property`, which limit only how many allocations a node gets.
    pub(crate) fn admits(&self, property: impl Fn(&str) -> Option<String>) -> bool {
        let resolve = |target: &str| property_in(target).map_or(Some(target.to_owned()), &property);
        let left = resolve(&self.constraint.left);
        let right = resolve(&self.constraint.right);
        let operator = self.constraint.operator.as_str();
        match operator {
            "distinct_hosts" | "distinct_property" => return true,
            "is_set" => return left.is_some(),
            "is_not_set" => return left.is_none(),
            "!=" | "not" => return left != right,
            _ => {}
        }
        let Some((left, right)) = left.zip(right) else { return false };
        let is_listed = |wanted: &str| items(&left).any(|item| item == wanted);
        match operator {
            "=" | "==" | "is" => left == right,
            "regexp" => self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&left)),
            "set_contains" | "set_contains_all" => items(&right).all(is_listed),
            "set_contains_any" => items(&right).any(is_listed),
            "version" | "semver" => meets_versions(&left, &right).unwrap_or(true),
            _ => order(&left, &right).and_then(|ordering| satisfies(ordering, operator)).unwrap_or(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_is_evaluated_as_nomad_does() {
        for (value, operator, right, wanted) in [
            (Some("a"), "=", "a", true),
            (None, "=", "a", false),
            (None, "!=", "a", true),
            (Some("900"), ">=", "3000", false),
            (Some("b"), ">", "ab", true),
            (Some("web-1"), "regexp", "^web-[0-9]$", true),
            (Some("db-1"), "regexp", "^web", false),
            (Some("a, b"), "set_contains", "b,a", true),
            (Some("a, b"), "set_contains", "b,c", false),
            (Some("a, b"), "set_contains_any", "b,c", true),
            (Some("1.10.0"), "semver", ">= 1.8, < 2.0", true),
            (Some("1.8.0+ent"), "version", ">= 1.8", true),
            (Some("1.7.9"), "version", ">= 1.8.0", false),
            (None, "is_not_set", "", true),
            (None, "distinct_hosts", "true", true),
        ] {
            let constraint = Constraint { left: "${meta.x}".into(), operator: operator.into(), right: right.into() };
            assert_eq!(constraint.matcher().admits(|_| value.map(Into::into)), wanted, "{value:?} {operator} {right}");
        }
    }
}
