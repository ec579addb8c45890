//! Whether one core alone reaches the boost that the machine states. Pure functions.

use truehz_probe::cpuset::CpuSet;
use truehz_probe::units::Mhz;

use super::slow::{Shortfall, Standard};
use crate::assessment::{GroupRow, Top};
use crate::rating::{Claim, PLAUSIBLE_MHZ, Source, lowest_base};
use crate::warning::{Code, Warning};

/// Clocks within this of each other count as one.
const NEAR: f64 = 0.05;
/// Under this part of its maximum a core is slow, whatever its base clock.
const FAR_BELOW_MAXIMUM: f64 = 0.4;
/// A core boosts once it is this far on the way from its base clock to its maximum.
const LEAST_BOOST: f64 = 0.25;

/// The clocks of the fastest cores of a machine that is known to have a boost.
#[derive(Clone, Debug)]
pub(crate) struct Boost {
    cpus: CpuSet,
    base: Mhz,
    maximum: Mhz,
    /// What one of them reached alone, if that was measured.
    pub(super) one_core: Option<Mhz>,
    pub(super) others_idle: bool,
}

impl Boost {
    /// `None` in a VM, whose stated clocks may be another machine's, and without a maximum above the base clock.
    pub(crate) fn of(groups: &[GroupRow], claims: &[Claim], top: Top, is_guest: bool) -> Option<Self> {
        let fastest =
            claims.iter().filter(|claim| claim.source == Source::CpufreqMax).max_by_key(|claim| claim.mhz)?.kind;
        let own: Vec<Claim> = claims.iter().filter(|claim| claim.kind == fastest).cloned().collect();
        let (base, maximum) = (lowest_base(&own)?, top.max_mhz?);
        if is_guest || maximum.distance_from(base) <= NEAR || !PLAUSIBLE_MHZ.contains(&maximum.whole()) {
            return None;
        }
        let cpus = groups.get(fastest)?.cpus.clone();
        Some(Self {
            cpus,
            base,
            maximum,
            one_core: top.one_core_mhz,
            others_idle: top.one_core_others_idle == Some(true),
        })
    }

    fn least_boost_mhz(&self) -> f64 {
        self.base.get() + LEAST_BOOST * (self.maximum.get() - self.base.get())
    }

    /// Whether a promise is the figure on the box, which is for one core, and all cores together are boosting.
    pub(super) fn leaves_to_one_core(&self, promised: Mhz, all_cores: Mhz) -> bool {
        promised.is_within(NEAR, self.maximum) && all_cores.get() >= self.least_boost_mhz()
    }

    /// How one core falls short of its base clock, of its maximum, or of any boost.
    pub(super) fn shortfall(&self) -> Option<Shortfall> {
        let clock = self.one_core.filter(|_| self.others_idle)?;
        let (standard, wanted) = if clock.distance_from(self.base) < -NEAR {
            (Standard::OneCore, self.base)
        } else if clock.get() < FAR_BELOW_MAXIMUM * self.maximum.get() {
            (Standard::OneCore, self.maximum)
        } else if clock.get() < self.least_boost_mhz() {
            (Standard::Boost, self.maximum)
        } else {
            return None;
        };
        Some(Shortfall { cpus: self.cpus.clone(), socket: None, standard, found: clock.get(), wanted: wanted.get() })
    }

    pub(super) fn warning(&self, shortfall: &Shortfall) -> Warning {
        Code::NoBoost.warning(format!(
            "One core alone reaches only {:.0} MHz, with a base clock of {} MHz and a maximum of {} MHz. So a program \
             with one thread runs slower than this processor allows.",
            shortfall.found, self.base, self.maximum
        ))
    }
}
