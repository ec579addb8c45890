//! Strips the prefix that email, pdsh, the journal, a CI log or `cat -n` puts before every line of pasted text.
//!
//! A landmark is text known to start a line. What precedes it shows the prefix's pattern, which all lines then lose.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

/// How many lines the prefix is inferred from. The limit keeps a clean file of thousands of CPUs fast to parse.
const LINES_TO_LEARN_FROM: usize = 300;
const LONGEST_PREFIX: usize = 200;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("its lines come from several machines or files, such as {0} and {1}. Keep the lines of one")]
pub struct SeveralSources(pub String, pub String);

/// One token of a prefix: a word or a punctuation mark. Whitespace between tokens is ignored.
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

/// Whether `rest` starts with the landmark. One that ends in a colon is a key: it needs a value, and may be padded.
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

/// The host or file names in a prefix, without timestamps and line numbers.
fn source_in(prefix: &str) -> String {
    let is_name = |word: &&str| word.starts_with(char::is_alphabetic) || word.parse::<std::net::Ipv4Addr>().is_ok();
    let words = prefix.split(|c: char| !c.is_alphanumeric() && !"-._".contains(c));
    words.filter(is_name).collect::<Vec<_>>().join(" ")
}

/// Strips email quote marks (`>`), whose depth can differ from line to line.
fn unquoted(line: &str) -> &str {
    line.trim_start_matches(|c: char| c == '>' || c.is_whitespace())
}

/// A chat's code fence may touch the text on either side.
fn without_fence(line: &str) -> &str {
    line.trim_matches('`')
}

/// Strips the prefix from each line. `landmarks` are lower case. Line numbers are preserved, for error messages.
pub(crate) fn without_line_prefixes<'a>(content: &'a str, landmarks: &[&str]) -> Result<Cow<'a, str>, SeveralSources> {
    let lines = || content.lines().flat_map(|line| line.split('\r')).map(without_fence);
    let prefixes = || lines().filter_map(|line| prefix_of(unquoted(line), landmarks));
    let mut shapes: BTreeMap<Vec<Part>, usize> = BTreeMap::new();
    for prefix in lines().take(LINES_TO_LEARN_FROM).filter_map(|line| prefix_of(unquoted(line), landmarks)) {
        *shapes.entry(shape_of(prefix)).or_default() += 1;
    }
    let commonest = shapes.into_iter().max_by_key(|(shape, count)| (*count, std::cmp::Reverse(shape.len())));
    let shape = commonest.map(|(shape, _)| shape).unwrap_or_default();
    // A prompt or a chat's time stamp may stand before the first line alone.
    let first =
        lines().enumerate().find_map(|(index, line)| Some((index, prefix_of(unquoted(line), landmarks)?.len())));
    if shape.is_empty() && first.is_none_or(|(_, length)| length == 0) && !content.contains(['>', '\r', '`']) {
        return Ok(content.into());
    }
    if !shape.is_empty() {
        let sources: BTreeSet<String> = prefixes().map(source_in).filter(|source| !source.is_empty()).collect();
        if let (Some(first), Some(last), 2..) = (sources.first(), sources.last(), sources.len()) {
            return Err(SeveralSources(first.clone(), last.clone()));
        }
    }
    let cleaned = lines().map(unquoted).enumerate().map(|(index, line)| match first {
        Some((at, length)) if at == index => &line[length..],
        _ => without(&shape, line).unwrap_or(line).trim_start(),
    });
    Ok(cleaned.collect::<Vec<_>>().join("\n").into())
}

/// Sample prefixes. Each function returns what some tool puts before the line with that number.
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
