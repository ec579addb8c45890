//! Quantities that must not be mixed up.

use std::fmt;

pub use crate::stats::{nearest, nearest_index};

/// A clock, or a sum of clocks, kept to the kilohertz. It is never zero: unknown is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mhz {
    khz: u64,
}

impl Mhz {
    /// The largest value: far above any cluster's total, and low enough that sums and `f64` stay exact.
    const MAX_KHZ: u64 = 1 << 50;

    /// `None` unless the value is a positive number of a sane size.
    pub fn new(mhz: f64) -> Option<Self> {
        Self::from_khz(nearest(mhz * 1000.0))
    }

    /// `None` for 0.
    pub fn from_khz(khz: u64) -> Option<Self> {
        (1..=Self::MAX_KHZ).contains(&khz).then_some(Self { khz })
    }

    /// From whole megahertz. `None` for 0.
    pub fn from_whole(mhz: u64) -> Option<Self> {
        Self::from_khz(mhz.checked_mul(1000)?)
    }

    /// The value in megahertz.
    pub fn get(self) -> f64 {
        self.khz as f64 / 1000.0
    }

    /// The value in whole megahertz, truncated as schedulers do.
    pub fn whole(self) -> u64 {
        self.khz / 1000
    }
    /// The value in hertz.
    pub fn hz(self) -> f64 {
        self.khz as f64 * 1000.0
    }

    #[doc(hidden)]
    pub fn truncated(self) -> Option<Self> {
        Self::from_whole(self.whole())
    }

    #[doc(hidden)]
    pub fn rounded_to(self, step: f64) -> Option<Self> {
        Self::new((self.get() / step).round() * step)
    }

    #[doc(hidden)]
    pub fn times(self, factor: f64) -> Option<Self> {
        Self::new(self.get() * factor)
    }

    /// How far this is above (positive) or below `reference`, as a fraction of `reference`.
    pub fn distance_from(self, reference: Self) -> f64 {
        (self.khz as f64 - reference.khz as f64) / reference.khz as f64
    }

    #[doc(hidden)]
    pub fn is_within(self, tolerance: f64, reference: Self) -> bool {
        self.distance_from(reference).abs() <= tolerance
    }

    /// Whether neither of the two is more than `factor` times the other.
    #[doc(hidden)]
    pub fn is_within_factor(self, factor: f64, other: Self) -> bool {
        self.max(other).get() <= self.min(other).get() * factor
    }

    /// `None` if there are no terms, or if one is unknown.
    #[doc(hidden)]
    pub fn sum(terms: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        Self::from_khz(terms.into_iter().try_fold(0u64, |sum, term| sum.checked_add(term?.khz))?)
    }

    /// The mean in whole MHz, from each group's value per CPU and its number of CPUs. `None` if a value is unknown.
    #[doc(hidden)]
    pub fn mean_over_cpus(groups: impl IntoIterator<Item = (Option<Self>, usize)>) -> Option<Self> {
        let mut sum = 0u64;
        let mut cpus = 0u64;
        for (per_cpu, count) in groups {
            sum = sum.checked_add(per_cpu?.khz.checked_mul(count as u64)?)?;
            cpus = cpus.checked_add(count as u64)?;
        }
        Self::from_whole((sum / 1000).checked_div(cpus)?)
    }

    /// The middle value, or halfway between the middle two.
    pub fn median(values: impl IntoIterator<Item = Self>) -> Option<Self> {
        Self::new(crate::stats::median(values.into_iter().map(Self::get))?)
    }
}

/// Whole megahertz, unless a precision is given.
impl fmt::Display for Mhz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match f.precision() {
            Some(digits) => write!(f, "{:.digits$}", self.get()),
            None => self.whole().fmt(f),
        }
    }
}

/// A part of a whole, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(from = "f64"))]
pub struct Share(f64);

impl Share {
    /// The fraction.
    pub fn get(self) -> f64 {
        self.0
    }

    #[doc(hidden)]
    pub fn mean(shares: impl IntoIterator<Item = Self>) -> Option<Self> {
        crate::stats::mean(shares.into_iter().map(Self::get)).map(Self::from)
    }
}

impl From<f64> for Share {
    fn from(fraction: f64) -> Self {
        Self(nearest(fraction.min(1.0) * 1e4) as f64 / 1e4)
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(0);
        write!(f, "{:.digits$}%", self.0 * 100.0)
    }
}

/// Rounds to four decimals, so that reports do not show meaningless digits.
pub fn tidy(value: f64) -> f64 {
    (value * 1e4).round() / 1e4 + 0.0
}

#[cfg(test)]
pub fn mhz(value: impl Into<f64>) -> Mhz {
    Mhz::new(value.into()).unwrap()
}

#[cfg(feature = "serde")]
mod serialisation {
    use std::borrow::Cow;

    use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Mhz;

    impl Serialize for Mhz {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            if self.khz.is_multiple_of(1000) {
                self.whole().serialize(serializer)
            } else {
                self.get().serialize(serializer)
            }
        }
    }

    impl<'de> Deserialize<'de> for Mhz {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let mhz = f64::deserialize(deserializer)?;
            Self::new(mhz).ok_or_else(|| serde::de::Error::custom(format!("{mhz:?} MHz is not a clock")))
        }
    }

    impl JsonSchema for Mhz {
        fn schema_name() -> Cow<'static, str> {
            "Mhz".into()
        }

        fn json_schema(_: &mut SchemaGenerator) -> Schema {
            json_schema!({ "description": "Megahertz.", "type": "number", "exclusiveMinimum": 0 })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_is_never_zero_or_nonsense() {
        for value in [0.0, -1.0, 0.0004, f64::NAN, f64::INFINITY, 1e300] {
            assert_eq!(Mhz::new(value), None, "{value}");
        }
        assert_eq!(mhz(0.9).truncated(), None);
        assert_eq!(mhz(24).rounded_to(50.0), None);
    }

    #[test]
    #[cfg(feature = "serde")]
    fn whole_clocks_are_integers_in_json() {
        assert_eq!(serde_json::to_string(&[mhz(2000), mhz(1097.506)]).unwrap(), "[2000,1097.506]");
    }

    #[test]
    fn a_sum_with_an_unknown_term_is_unknown() {
        assert_eq!(Mhz::sum([Some(mhz(1)), Some(mhz(2))]), Some(mhz(3)));
        assert_eq!(Mhz::sum([Some(mhz(1)), None]), None);
    }
}
