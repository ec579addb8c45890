//! Text that came through a mail, pdsh, the journal, a CI log or `cat -n`, each of which puts something before every line.
//!
//! Lines that are known to begin with a landmark show what that something looks like, and it is taken off all lines.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

/// The first lines are enough to tell, which keeps a clean file of thousands of CPUs quick.
const LINES_TO_LEARN_FROM: usize = 300;
const LONGEST_PREFIX: usize = 200;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("its lines come from several machines or files, such as {0} and {1}. Keep the lines of one")]
pub(crate) struct SeveralSources(pub String, pub String);

/// One part of a prefix. Blanks may stand between any two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Word,
    Mark(char),
}

/// The next part of a line, and what follows it.
fn split_part(line: &str) -> Option<(Part, &str)> {
    let line = line.trim_start();
    let first = line.chars().next()?;
    if first.is_alphanumeric() {
        return Some((Part::Word, line.trim_start_matches(char::is_alphanumeric)));
    }
    // `grep -n` marks the lines around a match with a hyphen.
    Some((Part::Mark(if first == '-' { ':' } else { first }), &line[first.len_utf8()..]))
}

fn shape_of(prefix: &str) -> Vec<Part> {
    std::iter::successors(split_part(prefix), |(_, rest)| split_part(rest)).map(|(part, _)| part).collect()
}

fn without<'a>(shape: &[Part], line: &'a str) -> Option<&'a str> {
    shape
        .iter()
        .try_fold(line, |rest, wanted| split_part(rest).filter(|(part, _)| part == wanted).map(|(_, rest)| rest))
}

/// A landmark that ends in a colon is a key, which may have blanks before its colon and must have a value.
fn is_at(landmark: &str, rest: &str) -> bool {
    let Some(key) = landmark.strip_suffix(':') else { return rest.starts_with(landmark) };
    let value = rest.strip_prefix(key).and_then(|rest| rest.trim_start().strip_prefix(':'));
    value.is_some_and(|value| value.trim_start().starts_with(char::is_alphanumeric))
}

fn prefix_of<'a>(line: &'a str, landmarks: &[&str]) -> Option<&'a str> {
    let lower = line[..line.floor_char_boundary(LONGEST_PREFIX)].to_ascii_lowercase();
    let mut word_starts =
        lower.char_indices().map(|(at, _)| at).filter(|at| !lower[..*at].ends_with(char::is_alphanumeric));
    word_starts.find(|at| landmarks.iter().any(|landmark| is_at(landmark, &lower[*at..]))).map(|at| &line[..at])
}

/// The names in a prefix, without the times and line numbers.
fn source_in(prefix: &str) -> String {
    let is_name = |word: &&str| word.starts_with(char::is_alphabetic) || word.parse::<std::net::Ipv4Addr>().is_ok();
    let words = prefix.split(|c: char| !c.is_alphanumeric() && !"-._".contains(c));
    words.filter(is_name).collect::<Vec<_>>().join(" ")
}

/// Mail quotes as deeply as it likes, from line to line.
fn unquoted(line: &str) -> &str {
    line.trim_start_matches(|c: char| c == '>' || c.is_whitespace())
}

/// `landmarks` are in lower case. Each line stays where it is, so that messages can count them.
pub(crate) fn unwrapped<'a>(content: &'a str, landmarks: &[&str]) -> Result<Cow<'a, str>, SeveralSources> {
    let lines = || content.lines().flat_map(|line| line.split('\r'));
    let prefixes = || lines().filter_map(|line| prefix_of(unquoted(line), landmarks));
    let mut shapes: BTreeMap<Vec<Part>, usize> = BTreeMap::new();
    for prefix in lines().take(LINES_TO_LEARN_FROM).filter_map(|line| prefix_of(unquoted(line), landmarks)) {
        *shapes.entry(shape_of(prefix)).or_default() += 1;
    }
    let commonest = shapes.into_iter().max_by_key(|(shape, count)| (*count, std::cmp::Reverse(shape.len())));
    let shape = commonest.map(|(shape, _)| shape).unwrap_or_default();
    if shape.is_empty() && !content.contains(['>', '\r']) {
        return Ok(content.into());
    }
    if !shape.is_empty() {
        let sources: BTreeSet<String> = prefixes().map(source_in).filter(|source| !source.is_empty()).collect();
        if let (Some(first), Some(last), 2..) = (sources.first(), sources.last(), sources.len()) {
            return Err(SeveralSources(first.clone(), last.clone()));
        }
    }
    let cleaned = lines().map(unquoted).map(|line| without(&shape, line).unwrap_or(line).trim_start());
    Ok(cleaned.collect::<Vec<_>>().join("\n").into())
}

/// Each gives what a tool puts before the line of that number.
#[cfg(test)]
pub(super) const PREFIXES: [fn(usize) -> String; 12] = [
    |_| "node1: ".into(),
    |_| "10.0.0.7: ".into(),
    |_| "# ".into(),
    |_| "#".into(),
    |line| "> ".repeat(1 + line % 2),
    |_| "+".into(),
    |line| format!("{line:>6}\t"),
    |line| format!("{line}{}", [":", "-"][line % 2]),
    |line| format!("Mar  3 09:15:{:02} web-1.example.com sh[{}]: ", line % 60, 99 + line),
    |line| format!("2026-03-03T09:15:{:02}.{line:07}Z ", line % 60),
    |line| format!("[{:>5}.{line:06}] cloud-init[7]: ", 9 + line / 20),
    |_| "    default: ".into(),
];

#[cfg(test)]
pub(super) fn behind(prefix: fn(usize) -> String, text: &str) -> String {
    text.lines().enumerate().map(|(index, line)| format!("{}{line}\n", prefix(index + 1))).collect()
}
