//! Sets of logical CPUs, written as the kernel does: `0-3,8`.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// The kernel's number for a logical CPU.
pub type CpuId = u16;

/// The most CPUs that truehz handles, which is also the most that Linux can be built for.
pub const MAX_CPUS: CpuId = 8192;

/// Why a text is not a list of CPUs.
#[derive(Debug, PartialEq)]
pub enum CpuListError {
    /// It is not in the kernel's form.
    Malformed,
    /// It names a CPU beyond [`MAX_CPUS`].
    TooLarge,
}

impl fmt::Display for CpuListError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed => f.write_str("not a CPU list such as 0-3,8"),
            Self::TooLarge => write!(f, "names a CPU beyond the limit of {MAX_CPUS} CPUs"),
        }
    }
}

impl std::error::Error for CpuListError {}

pub fn parse_id(text: &str) -> Result<CpuId, CpuListError> {
    let text = text.trim();
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(CpuListError::Malformed);
    }
    text.parse().ok().filter(|id| *id < MAX_CPUS).ok_or(CpuListError::TooLarge)
}

/// Parses a CPU list into ranges in ascending order, without expanding them.
pub fn parse_ranges(list: &str) -> Result<Vec<RangeInclusive<CpuId>>, CpuListError> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let range = parse_id(first)?..=parse_id(last)?;
        if range.is_empty() { Err(CpuListError::Malformed) } else { Ok(range) }
    };
    let mut ranges = list.split(',').map(range).collect::<Result<Vec<_>, _>>()?;
    ranges.sort_unstable_by_key(|range| *range.start());
    Ok(ranges)
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "String", into = "String"))]
pub struct CpuSet(BTreeSet<CpuId>);

impl CpuSet {
    /// Reads the older form, a hexadecimal mask in groups: `00000000,00000101`.
    pub fn from_mask(mask: &str) -> Option<Self> {
        let mut set = BTreeSet::new();
        for (place, digit) in mask.chars().rev().filter(|c| *c != ',').enumerate() {
            let bits = digit.to_digit(16)?;
            for bit in (0..4).filter(|bit| bits >> bit & 1 == 1) {
                set.insert(CpuId::try_from(place * 4 + bit).ok().filter(|id| *id < MAX_CPUS)?);
            }
        }
        Self(set).non_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = CpuId> + '_ {
        self.0.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, id: CpuId) -> bool {
        self.0.contains(&id)
    }

    /// `CPU 3`, or `CPUs 0-3`.
    pub fn named(&self) -> String {
        format!("CPU{} {self}", if self.len() == 1 { "" } else { "s" })
    }

    pub fn non_empty(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }

    /// The CPUs in both sets, if there are any.
    pub fn within(&self, other: &Self) -> Option<Self> {
        Self(&self.0 & &other.0).non_empty()
    }

    /// The CPUs that `other` lacks, if there are any.
    pub fn outside(&self, other: &Self) -> Option<Self> {
        Self(&self.0 - &other.0).non_empty()
    }
}

impl FromIterator<CpuId> for CpuSet {
    fn from_iter<I: IntoIterator<Item = CpuId>>(ids: I) -> Self {
        Self(ids.into_iter().collect())
    }
}

impl FromStr for CpuSet {
    type Err = CpuListError;

    fn from_str(list: &str) -> Result<Self, Self::Err> {
        let mut next = 0;
        // Each id is visited once, however often the list repeats it.
        let unseen = |range: RangeInclusive<CpuId>| {
            let first = next.max(*range.start());
            next = next.max(range.end() + 1);
            first..=*range.end()
        };
        Ok(parse_ranges(list)?.into_iter().flat_map(unseen).collect())
    }
}

impl TryFrom<String> for CpuSet {
    type Error = CpuListError;

    fn try_from(list: String) -> Result<Self, Self::Error> {
        list.parse()
    }
}

impl From<CpuSet> for String {
    fn from(set: CpuSet) -> Self {
        set.to_string()
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids: Vec<CpuId> = self.iter().collect();
        let runs = ids.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_survive_printing() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let top = rng.u16(1..=MAX_CPUS);
            let set: CpuSet = (0..rng.usize(1..200)).map(|_| rng.u16(..top)).collect();
            assert_eq!(set.to_string().parse(), Ok(set));
        }
    }

    #[test]
    fn overlaps_and_disorder_are_merged() {
        assert_eq!("8, 2-5,0-3,4".parse::<CpuSet>().unwrap().to_string(), "0-5,8");
    }

    #[test]
    fn bad_lists_name_their_fault() {
        for list in ["0-4294967295", "8192", "99999999999999999999999"] {
            assert_eq!(list.parse::<CpuSet>(), Err(CpuListError::TooLarge));
        }
        for list in ["", "3-1", "a", "1,,2", "-1", "+1"] {
            assert_eq!(list.parse::<CpuSet>(), Err(CpuListError::Malformed));
        }
    }

    #[test]
    fn masks_count_from_the_right() {
        assert_eq!(CpuSet::from_mask("00000001,00000106").unwrap().to_string(), "1-2,8,32");
        assert_eq!(CpuSet::from_mask("0000"), None);
    }
}
