//! Compares one stated clock with the measured clock, and gives it a verdict.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::units::{Mhz, tidy};

use super::Source;
use super::raw_claims::QEMU_MHZ;
use super::raw_claims::{RawClaim, Reliability};
use super::review::PLAUSIBLE_MHZ;

const MATCHES_WITHIN: f64 = 0.01;
const CREDIBLE_UP_TO: f64 = 0.03;
const BASES: [Source; 6] =
    [Source::CpufreqBase, Source::CppcNominal, Source::Brand, Source::CpuidBase, Source::Counter, Source::Cpuinfo];

/// How a claim compares with the measurement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Within 1% of the measurement.
    Matches,
    /// The cores run faster.
    Lower,
    /// The cores do not sustain it.
    Higher,
    /// A constant that says nothing of this machine.
    Placeholder,
    /// The clock of one instant.
    Momentary,
    /// Nothing was measured.
    Unchecked,
}

/// The clock that one source reports for one group of cores.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Claim {
    /// Who says it.
    pub source: Source,
    /// The index in `kinds`.
    pub kind: usize,
    /// Null, like `verdict`, if the source states nothing; `reason` says why.
    pub mhz: Option<Mhz>,
    /// How it compares with the measurement.
    pub verdict: Option<Verdict>,
    /// Above (positive) or below the measurement, as a fraction of it.
    pub distance: Option<f64>,
    /// Whether a rating may rest on it.
    pub credible: bool,
    /// What the value is, or why there is none.
    pub reason: String,
    /// Whether only root could have read it.
    #[doc(hidden)]
    #[serde(skip)]
    pub needs_root: bool,
}

fn meaning(source: Source) -> &'static str {
    match source {
        Source::CpufreqBase => "the base clock, by the cpufreq driver",
        Source::CppcNominal => "the nominal clock, by ACPI",
        Source::Brand => "the clock in the processor's name",
        Source::CpuidBase => "the base clock, by the cpuid instruction",
        Source::Counter => "the rate of the time-stamp counter (TSC)",
        Source::Cpuinfo => "a fixed value that does not follow the clock",
        Source::SmbiosCurrent => "the value that the firmware wrote at boot",
        Source::CpufreqMax => "the highest clock that the cpufreq driver allows",
        Source::SmbiosMax => "the firmware's limit for the socket",
    }
}

impl Verdict {
    /// For a value that is this far above (positive) or below the measurement.
    pub(crate) fn of_distance(distance: Option<f64>) -> Self {
        match distance {
            None => Self::Unchecked,
            Some(distance) if distance.abs() <= MATCHES_WITHIN => Self::Matches,
            Some(distance) if distance < 0.0 => Self::Lower,
            Some(_) => Self::Higher,
        }
    }
}

impl Claim {
    /// Gives a claim its verdict. Only a measurement with high confidence can take away its credibility.
    pub(super) fn judge(
        source: Source,
        group: usize,
        raw: RawClaim,
        measured: Option<Mhz>,
        is_confident: bool,
    ) -> Self {
        let (mhz, reliability) = match raw {
            Ok(raw) => raw,
            Err(reason) => {
                return Self {
                    source,
                    kind: group,
                    mhz: None,
                    verdict: None,
                    distance: None,
                    credible: false,
                    reason,
                    needs_root: false,
                };
            }
        };
        let distance = measured.map(|measured| mhz.distance_from(measured));
        let by_distance = Verdict::of_distance(distance);
        let (verdict, credible, reason) = match reliability {
            Reliability::Placeholder(reason) => (Verdict::Placeholder, false, reason),
            Reliability::Momentary(reason) => (Verdict::Momentary, false, reason.into()),
            Reliability::Stated if !PLAUSIBLE_MHZ.contains(&mhz.whole()) => {
                (by_distance, false, "no processor runs at this clock".into())
            }
            Reliability::Stated => (
                by_distance,
                !is_confident || distance.is_none_or(|distance| distance <= CREDIBLE_UP_TO),
                meaning(source).into(),
            ),
        };
        Self {
            source,
            kind: group,
            mhz: Some(mhz),
            verdict: Some(verdict),
            distance: distance.map(tidy),
            credible,
            reason,
            needs_root: false,
        }
    }

    /// The claim in whole MHz, if a rating may rest on it.
    pub(super) fn as_rating(&self) -> Option<Mhz> {
        if self.credible { self.mhz?.truncated() } else { None }
    }
}

/// The clocks that these sources state, without placeholders, momentary readings and nonsense.
fn stated_by(claims: &[Claim], sources: &[Source]) -> Vec<Mhz> {
    let is_stated = |claim: &&Claim| {
        sources.contains(&claim.source) && !matches!(claim.verdict, Some(Verdict::Momentary | Verdict::Placeholder))
    };
    claims
        .iter()
        .filter(is_stated)
        .filter_map(|claim| claim.mhz)
        .filter(|mhz| PLAUSIBLE_MHZ.contains(&mhz.whole()))
        .collect()
}

/// In a guest, marks a 2000 in SMBIOS as a placeholder if there are other clocks and none matches it.
pub(super) fn mark_lone_placeholders(claims: &mut [Claim], measured: Option<Mhz>) {
    let others = [&BASES[..], &[Source::CpufreqMax]].concat();
    let clocks: Vec<Mhz> = stated_by(claims, &others).into_iter().chain(measured).collect();
    for claim in claims.iter_mut().filter(|claim| !others.contains(&claim.source)) {
        let Some(mhz) = claim.mhz.filter(|mhz| mhz.whole() == QEMU_MHZ) else { continue };
        let is_lone = !clocks.is_empty() && !clocks.iter().any(|other| other.is_within(CREDIBLE_UP_TO, mhz));
        if is_lone && claim.verdict != Some(Verdict::Placeholder) {
            (claim.verdict, claim.credible) = (Some(Verdict::Placeholder), false);
            claim.reason = "hypervisors write 2000 whatever the host, and no other clock matches it".into();
        }
    }
}

/// The firmware's Current Speed, unless it is a placeholder or an idle clock.
pub(super) fn firmware_clock(claims: &[Claim]) -> Option<Mhz> {
    stated_by(claims, &[Source::SmbiosCurrent]).pop()
}

/// The lowest base clock of one group's claims.
pub(crate) fn lowest_base(claims: &[Claim]) -> Option<Mhz> {
    stated_by(claims, &BASES).into_iter().min()
}

/// The one clock that a group is said to have, whether it reaches that or not: its lowest base clock, or else its
/// maximum, or else the firmware's value. Of values that agree, it is that of the best source.
pub(crate) fn stated_clock(claims: &[Claim]) -> Option<Mhz> {
    let first_of = |sources: &[Source]| {
        let clocks = stated_by(claims, sources);
        let lowest = *clocks.iter().min()?;
        clocks.into_iter().find(|mhz| mhz.is_within(MATCHES_WITHIN, lowest))
    };
    first_of(&BASES).or_else(|| first_of(&[Source::CpufreqMax])).or_else(|| first_of(&[Source::SmbiosCurrent]))
}
