//! Whether a machine takes its entry's rating. A pure function, and the warning that follows from it.

use truehz_probe::units::Mhz;

use super::entry::MISTYPED_FACTOR;
use super::{Authority, Entry, Ratings};
use crate::advice::{Advice, Problem};
use crate::rating::{CLOCK_TOLERANCE, RATING_STEP};
use crate::warning::{Code, Warning};
use crate::words::above_or_below;

/// A reading of low confidence still rules out an entry that is more than this many times above or below it.
const LOW_CONFIDENCE_FACTOR: f64 = 2.0;

/// The confident per-CPU rating that a node has stored from an earlier run, on the same basis and hardware.
#[derive(Clone, Debug)]
pub struct StoredRating {
    pub mhz_per_cpu: Mhz,
    /// The entry that it was taken from. `None` for the node's own rating.
    pub entry: Option<Ratings>,
}

/// What a machine does with its entry, and why.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The sheet could not be read, for this cause. A later run may succeed.
    Unreachable(Problem),
    /// The sheet itself is wrong, for this cause.
    Faulty(Problem),
    /// The node is on an entry, and the whole sheet is empty or gone. That is taken for an accident.
    Vanished,
    NoEntry,
    /// The operator's own value wins.
    Overridden,
    Adopted,
    /// It takes the entry, although it is faster by more than the tolerance.
    AdoptedThoughFaster,
    /// In the rest it keeps its own rating.
    Slower,
    /// It was slower, and is not yet back within half the tolerance.
    NotBack,
    FasterThanProvisional,
    /// The entry is under a sixth of the reading.
    Mistyped,
    /// Its reading has low confidence, and it or the stored rating is far from the entry.
    Unverified,
}

/// What became of a node's wish to add its reading to the sheet.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Publication {
    #[default]
    NotNeeded,
    /// It added this reading, or with `--check` would have.
    Added(Mhz),
    Refused(Problem),
    Failed(String),
    /// The write of this reading got no answer. The node records it, and adds it again only if the entry lacks it.
    Unanswered {
        reading: Mhz,
        cause: String,
    },
}

/// Where a machine stands with a sheet.
#[derive(Clone, Debug)]
pub struct Standing {
    pub source: String,
    /// The key of its entry, or the key that it looked for first.
    pub key: String,
    pub entry: Option<Entry>,
    /// The entry's rating, as a mean over the CPUs.
    pub mhz_per_cpu: Option<Mhz>,
    /// Its own reading above (positive) or below that, as a fraction.
    pub deviation: Option<f64>,
    pub outcome: Outcome,
    /// `None` unless it is slower than its kind, whatever the entry's value.
    pub lag: Option<Lag>,
    /// The same for its work, if that was measured.
    pub work_lag: Option<Lag>,
    /// Whether the entry has enough readings to judge health by.
    pub has_readings: bool,
    pub publication: Publication,
}

/// A machine that is beyond the tolerance below the readings of its kind. Both values are means over the CPUs.
#[derive(Clone, Copy, Debug)]
pub struct Lag {
    pub reading: Mhz,
    pub usual: Mhz,
}

impl Lag {
    pub(crate) fn distance(self) -> f64 {
        self.reading.distance_from(self.usual)
    }
}

/// A machine beside its entry. Both values are means over the CPUs.
pub struct Comparison<'a> {
    pub entry: &'a Entry,
    pub value: Mhz,
    pub reading: Option<Mhz>,
    pub is_confident: bool,
    pub held: Option<&'a StoredRating>,
    pub tolerance: f64,
}

impl Comparison<'_> {
    fn own_stored_rating(&self) -> Option<Mhz> {
        self.held.filter(|held| held.entry.is_none()).map(|held| held.mhz_per_cpu)
    }

    fn holds_entry(&self) -> bool {
        self.held.is_some_and(|held| held.entry.as_ref() == Some(&self.entry.mhz_per_cpu))
    }

    /// Whether the stored rating comes from a reading that was too slow for the entry. Rounding may have raised it by
    /// half a step, or by 1% to a claim. A wider tolerance than the clock's, as for work, brings no node back by itself.
    fn has_left(&self) -> bool {
        let limit = self.value.get() * (1.0 - self.tolerance.min(CLOCK_TOLERANCE));
        self.own_stored_rating().is_some_and(|stored| stored.get() <= limit + (RATING_STEP / 2.0).max(limit * 0.01))
    }

    fn with_low_confidence(&self) -> Outcome {
        let is_far = self.reading.is_some_and(|reading| !reading.is_within_factor(LOW_CONFIDENCE_FACTOR, self.value));
        let was_faster =
            self.own_stored_rating().is_some_and(|stored| stored.distance_from(self.value) > self.tolerance);
        let outran_entry = was_faster && self.entry.authority() == Authority::Provisional;
        if is_far || self.has_left() || outran_entry { Outcome::Unverified } else { Outcome::Adopted }
    }

    fn when_faster(&self, reading: Mhz) -> Outcome {
        match self.entry.authority() {
            Authority::Provisional if !self.holds_entry() => Outcome::FasterThanProvisional,
            _ if !reading.is_within_factor(MISTYPED_FACTOR, self.value) => Outcome::Mistyped,
            _ => Outcome::AdoptedThoughFaster,
        }
    }

    /// With `force`, a node that left its entry returns as soon as it is within the tolerance.
    pub fn outcome(&self, force: bool) -> Outcome {
        let reading = match self.reading {
            Some(reading) if self.is_confident => reading,
            _ => return self.with_low_confidence(),
        };
        let deviation = reading.distance_from(self.value);
        if deviation > self.tolerance {
            self.when_faster(reading)
        } else if deviation < -self.tolerance {
            Outcome::Slower
        } else if deviation < -self.tolerance / 2.0 && self.has_left() && !force {
            Outcome::NotBack
        } else {
            Outcome::Adopted
        }
    }
}

impl Outcome {
    /// Whether the sheet told nothing, so that it is not known to lack the entry.
    pub fn is_unread(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Faulty(_) | Self::Vanished)
    }

    pub fn is_adopted(&self) -> bool {
        matches!(self, Self::Adopted | Self::AdoptedThoughFaster)
    }
}

impl Standing {
    fn off_sheet(&self) -> Option<Warning> {
        if let Some(lag) = self.lag {
            let kept = if self.outcome == Outcome::Slower { ", so it keeps its own rating" } else { "" };
            return Some(Code::OffSheet.warning(format!(
                "This machine measures {} MHz per CPU, {} the {} MHz of identical machines in the sheet{kept}. Find \
                 what slows it.",
                lag.reading,
                above_or_below(lag.distance()),
                lag.usual
            )));
        }
        let entry = self.mhz_per_cpu?;
        let authority = self.entry.as_ref()?.authority();
        let side = if self.deviation? < 0.0 { "below" } else { "above" };
        let distance = format!(
            "This machine measures {:.0}% {side} the sheet's {entry} MHz per CPU",
            self.deviation?.abs() * 100.0
        );
        let warning = |consequence: &str| Code::OffSheet.warning(format!("{distance}{consequence}"));
        Some(match (&self.outcome, authority) {
            (Outcome::AdoptedThoughFaster, Authority::Chosen) => {
                Code::OffSheet.note(format!("{distance}, which a person chose."))
            }
            (Outcome::AdoptedThoughFaster, _) => {
                warning(". It takes that rating, so some of its capacity goes unused.").advising(Advice::RebuildEntry)
            }
            (Outcome::Slower, _) => warning(", so it keeps its own rating.").advising(Advice::CorrectEntry),
            (Outcome::NotBack, _) => {
                warning(". It was slower before, and keeps its own rating until it is within half the tolerance.")
                    .advising(Advice::ReturnToEntry)
            }
            (Outcome::FasterThanProvisional, _) => warning(
                ". That entry has fewer than three readings, so this machine keeps its own rating. Publish from more \
                 nodes, or rebuild the entry.",
            ),
            (Outcome::Mistyped, _) => warning(". The entry looks mistyped, so this machine keeps its own rating.")
                .advising(Advice::CorrectEntry),
            (Outcome::Unverified, _) => warning(
                ", with low confidence. That is not enough to take the entry. Run again when the machine is quieter.",
            ),
            _ => return None,
        })
    }

    fn about_outcome(&self) -> Option<Warning> {
        let Self { source, key, .. } = self;
        let no_entry = format!("{source} has no entry for {key}, so this machine keeps its own rating.");
        Some(match (&self.outcome, &self.publication) {
            (Outcome::Unreachable(why) | Outcome::Faulty(why), _) => {
                Code::SheetUnreachable.warning(format!("The sheet is not used: {why}.")).advising(why.advice.clone())
            }
            (Outcome::Vanished, _) => Code::SheetUnreachable
                .warning(format!(
                    "{source} is empty or gone, so this node keeps the total that it took from there, and publishes \
                     nothing. Restore the sheet."
                ))
                .advising(Advice::LetGoOfEntry),
            (Outcome::NoEntry, Publication::Refused(why)) => {
                Code::NotOnSheet.warning(format!("{no_entry} It cannot add one: {why}.")).advising(why.advice.clone())
            }
            (Outcome::NoEntry, _) => Code::NotOnSheet.warning(no_entry).advising(Advice::AddEntry),
            _ => return self.off_sheet(),
        })
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::from_iter(self.about_outcome());
        if let (None, Some(lag)) = (self.lag, self.work_lag) {
            warnings.push(Code::OffSheet.warning(format!(
                "This machine's work score is {}, {} the {} of identical machines in the sheet. Another VM may share its cores.",
                lag.reading, above_or_below(lag.distance()), lag.usual
            )));
        }
        if let Publication::Failed(cause) | Publication::Unanswered { cause, .. } = &self.publication {
            let message = format!("This machine could not add its reading to the sheet: {cause}.");
            warnings.push(Code::SheetUnreachable.warning(message));
        }
        warnings
    }
}
