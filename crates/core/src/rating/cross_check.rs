//! Whether dmidecode is right, as far as the other claims can tell without a measurement. A pure function.

use truehz_probe::units::Mhz;

use super::{Claim, Source, Verdict, lowest_base};

/// Firmware rounds its clocks more coarsely than a measurement does.
const AGREES_WITHIN: f64 = 0.03;

/// What to make of dmidecode's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Placeholder,
    IdleClock,
    Agrees,
    /// It is the processor's highest clock, which all cores do not sustain.
    IsMaximum,
    Disagrees,
    /// No other source states a fixed clock.
    Unchecked,
}

pub struct CrossCheck<'a> {
    pub dmidecode: &'a Claim,
    /// The claim that it is held against.
    pub other: Option<&'a Claim>,
    pub standing: Standing,
}

impl<'a> CrossCheck<'a> {
    /// From one group's claims. `None` if dmidecode gives no Current Speed.
    pub fn of(claims: &'a [Claim]) -> Option<Self> {
        let of = |source| claims.iter().find(|claim| claim.source == source && claim.mhz.is_some());
        let dmidecode = of(Source::SmbiosCurrent)?;
        let mhz = dmidecode.mhz?;
        let is_base = |claim: &&Claim| lowest_base(std::slice::from_ref(claim)).is_some();
        let agrees = |claim: &&Claim| claim.mhz.is_some_and(|other: Mhz| mhz.is_within(AGREES_WITHIN, other));
        let base = claims.iter().find(is_base);
        let maximum = of(Source::CpufreqMax);
        let (standing, other) = match dmidecode.verdict {
            Some(Verdict::Placeholder) => (Standing::Placeholder, base.or(maximum).or(of(Source::Cpuinfo))),
            Some(Verdict::Momentary) => (Standing::IdleClock, base.or(maximum)),
            _ if base.as_ref().is_some_and(agrees) => (Standing::Agrees, base),
            _ if maximum.as_ref().is_some_and(agrees) => (Standing::IsMaximum, maximum),
            _ if base.is_some() => (Standing::Disagrees, base),
            _ => (Standing::Unchecked, None),
        };
        Some(Self { dmidecode, other, standing })
    }
}
