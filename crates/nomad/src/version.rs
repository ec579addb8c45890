//! Nomad's version numbers.

use std::fmt;
use std::str::FromStr;

/// A Nomad version. One without a patch number means the last release of that series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32, u32, u32);

const LAST: u32 = u32::MAX;

impl Version {
    pub const CURRENT: Self = Self(LAST, LAST, LAST);
    /// From this version, Nomad uses the fastest CPU's speed, not the first one's.
    pub(crate) const FASTEST_CPU: Self = Self(1, 5, 4);
    /// Nomad reads the topology from sysfs and dmidecode, and charges reserved cores at the detected speed.
    pub(crate) const TOPOLOGY: Self = Self(1, 7, 0);
    /// Nomad falls back on /proc/cpuinfo.
    pub(crate) const FALLBACK: Self = Self(1, 7, 2);
    /// Nomad counts the resources of poststart tasks.
    pub(crate) const POSTSTART: Self = Self(1, 9, 2);
    /// Nomad counts reserved cores in all of an allocation's lifecycle phases, and sidecars in all but the last.
    pub(crate) const PHASES: Self = Self(1, 9, 4);
    /// Nomad reads CPPC's nominal clock.
    pub(crate) const CPPC: Self = Self(1, 10, 0);
    /// Nomad scales CPU shares to the kernel's range, at both ends.
    pub(crate) const SHARES_SCALED: Self = Self(1, 10, 3);
}

impl FromStr for Version {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let core = text.trim().trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
        let numbers: Result<Vec<u32>, _> = core.split('.').map(str::parse).collect();
        match numbers.as_deref() {
            _ if text == "current" => Ok(Self::CURRENT),
            Ok(&[major, minor]) => Ok(Self(major, minor, LAST)),
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err("not a Nomad version such as 1.7 or 1.10.2"),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::CURRENT => f.write_str("current"),
            Self(major, minor, LAST) => write!(f, "{major}.{minor}"),
            Self(major, minor, patch) => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}
