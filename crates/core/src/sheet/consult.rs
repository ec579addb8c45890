//! Rates a machine with the help of a sheet, which may be absent, slow or wrong.

use truehz_probe::measurement::Load;
use truehz_probe::units::{Mhz, tidy};

use super::standing::{Comparison, Publication};
use super::{
    Entry, Lag, Outcome, Ratings, Reading, Sheet, SheetError, Standing, Store, StoredRating, entry_keys, vote,
};
use crate::advice::{Advice, Problem};
use crate::assessment::Assessment;
use crate::machine::Evidence;
use crate::rating::{Basis, CoreGroup, Kind, Policy, Rating, Tolerance};
use crate::words::in_mhz;

/// A change that this run made to the sheet.
struct Vote {
    before: Option<Entry>,
    after: Entry,
}

/// One machine's part of a sheet. It is read once, and serves all the readings of a run.
pub struct Lookup<'a> {
    store: &'a dyn Store,
    keys: Vec<String>,
    basis: Basis,
    tolerance: f64,
    sheet: Result<Sheet, SheetError>,
    publication: Publication,
    vote: Option<Vote>,
    /// The rating that the node has stored, if any.
    held: Option<StoredRating>,
    /// Whether a node that left its entry returns as soon as it is within the tolerance, and one whose entry is gone
    /// lets go of it.
    force: bool,
    /// Whether the node's stored total is from an entry that it holds on to.
    is_on_entry: bool,
    has_vanished: bool,
}

/// What the entry under `key` gives each CPU of a group.
fn rating_for(rating: &Rating, group: &CoreGroup, key: &str, ratings: &Ratings) -> Option<Mhz> {
    if rating.kind.former_key() != Some(key) {
        return ratings.of(&group.label);
    }
    // The former labels may split what is now one group. Rounding the mean up keeps the total as it was.
    let sum = Mhz::sum(group.cpus.iter().map(|cpu| ratings.of(rating.kind.former_label_of(cpu))))?;
    Mhz::new((sum.get() * 1000.0 / group.cpus.len() as f64).ceil() / 1000.0)
}

impl<'a> Lookup<'a> {
    /// With `may_be_new`, a sheet that does not exist yet is an empty one.
    pub fn new(
        store: &'a dyn Store,
        evidence: Evidence,
        policy: &Policy,
        tolerance: Tolerance,
        may_be_new: bool,
    ) -> Self {
        let kind = Kind::of(evidence.host);
        let load = evidence.measurement.as_ref().map_or(policy.load, |measurement| measurement.load);
        Self::of_keys(store, entry_keys(&kind.key, kind.former_key(), load), policy, tolerance, may_be_new)
    }

    /// For a verdict. It also takes an entry that was measured under heavy load: a lighter load gives no lower clock.
    pub fn for_health(store: &'a dyn Store, evidence: Evidence, policy: &Policy, tolerance: Tolerance) -> Self {
        let kind = Kind::of(evidence.host);
        let mut keys = entry_keys(&kind.key, kind.former_key(), Load::Heavy);
        if !evidence.measurement.as_ref().is_ok_and(|measurement| measurement.load == Load::Heavy) {
            keys.rotate_left(1);
        }
        Self::of_keys(store, keys, policy, tolerance, false)
    }

    fn of_keys(
        store: &'a dyn Store,
        keys: Vec<String>,
        policy: &Policy,
        tolerance: Tolerance,
        may_be_new: bool,
    ) -> Self {
        let basis = policy.basis;
        let checked = |sheet: Sheet| {
            let fault = sheet.check_basis(basis).err().or_else(|| sheet.fault(&keys).map(Problem::from));
            fault.map_or(Ok(sheet), |error| Err(SheetError::in_content(store, error)))
        };
        let sheet = store.read(Some(&keys), may_be_new).and_then(checked);
        Self {
            store,
            keys,
            basis,
            tolerance: tolerance.on(basis),
            sheet,
            publication: Publication::NotNeeded,
            vote: None,
            held: None,
            force: false,
            is_on_entry: false,
            has_vanished: false,
        }
    }

    /// For a node that has a stored total. `is_on_entry` tells whether that is from a sheet, on whatever basis.
    pub fn for_stored(mut self, held: Option<StoredRating>, is_on_entry: bool, force: bool) -> Self {
        self.held = held;
        self.force = force;
        self.is_on_entry = is_on_entry && !force;
        // Only a sheet that has other entries is known to lack this one.
        self.has_vanished = self.has_lost_entry() && self.store.read(None, true).unwrap_or_default().is_empty();
        self
    }

    fn has_lost_entry(&self) -> bool {
        self.is_on_entry && self.sheet.as_ref().is_ok_and(|sheet| sheet.find(&self.keys).is_none())
    }

    /// Adds the machine's reading to a part of the sheet, if it has one to add.
    fn vote_on(&self, sheet: &mut Sheet, reading: &Reading, own: &Entry, earlier_vote: Option<Mhz>) -> Option<Vote> {
        let key = &self.keys[0];
        // A new entry would take the place of the one under another key, on the strength of one reading.
        if sheet.find(&self.keys).is_some_and(|(found, _)| found != key) || sheet.fault(&self.keys).is_some() {
            return None;
        }
        let before = sheet.entries.get(key).cloned();
        let mean_of = |ratings: &Ratings| reading.mean_of(ratings);
        let after =
            vote::with_vote(before.as_ref(), own, earlier_vote, mean_of, vote::margin(self.basis, self.tolerance))?;
        sheet.put(key, Some(after.clone()));
        Some(Vote { before, after })
    }

    /// Adds the machine's reading to its entry, if that is missing or still takes votes. With `is_dry_run`, the run goes on as
    /// if it had, and nothing is written.
    pub fn publish(&mut self, assessment: &Assessment, earlier_vote: Option<Mhz>, is_dry_run: bool) {
        let Ok(mut sheet) = self.sheet.as_ref().cloned() else { return };
        if self.has_lost_entry() {
            let why = Advice::LetGoOfEntry.for_cause("its stored total is from an entry that is gone");
            return self.publication = Publication::Refused(why);
        }
        let (own, reading) = match Reading::of(assessment).and_then(|reading| Ok((reading.entry(self.basis)?, reading)))
        {
            Ok(both) => both,
            Err(why) => return self.publication = Publication::Refused(Problem::of(&why)),
        };
        let mut vote = self.vote_on(&mut sheet, &reading, &own, earlier_vote);
        if vote.is_some() && !is_dry_run {
            // Another node may have voted since the sheet was read.
            let written = self.store.update(self.basis, &[&self.keys], &mut |_, latest| {
                vote = self.vote_on(latest, &reading, &own, earlier_vote);
                sheet.clone_from(latest);
            });
            match (written, own.readings.first()) {
                (Ok(()), _) => {}
                (Err(SheetError::Unanswered(cause)), Some(&reading)) => {
                    return self.publication = Publication::Unanswered { reading, cause };
                }
                (Err(error), _) => return self.publication = Publication::Failed(error.to_string()),
            }
        }
        if vote.is_some()
            && let Some(reading) = own.readings.first()
        {
            self.publication = Publication::Added(*reading);
        }
        if !is_dry_run {
            self.vote = vote;
        }
        self.sheet = Ok(sheet);
    }

    /// Takes this run's reading out of the sheet again, unless another node has built on it.
    pub fn retract(&self) -> Result<(), SheetError> {
        let (Some(vote), key) = (&self.vote, &self.keys[0]) else { return Ok(()) };
        self.store.update(self.basis, &[&self.keys], &mut |_, sheet| {
            if sheet.entries.get(key) == Some(&vote.after) {
                sheet.put(key, vote.before.clone());
            }
        })
    }

    /// The reading that this run added to the sheet, or may have.
    pub fn published(&self) -> Option<Mhz> {
        match self.publication {
            Publication::Added(reading) | Publication::Unanswered { reading, .. } => Some(reading),
            _ => None,
        }
    }

    /// What is wrong with the sheet itself. A run that meets such a sheet fails.
    pub fn fault(&self) -> Option<Problem> {
        if let Err(SheetError::Content(problem)) = &self.sheet { Some(problem.clone()) } else { None }
    }

    /// On the work basis the readings are of work already. A tolerance that is given for the clock is too narrow for work.
    fn work_lag(&self, rating: &Rating, entry: &Entry) -> Option<Lag> {
        let lag = Lag { reading: rating.exact_mean_of(|group| group.work)?, usual: entry.work_mhz? };
        let is_confident = rating.groups.iter().all(|group| group.is_work_confident);
        let tolerance = self.tolerance.max(Tolerance::default().on(Basis::Work));
        (self.basis != Basis::Work && is_confident && lag.distance() < -tolerance).then_some(lag)
    }

    /// Compares the machine with its entry, and gives `rating` the entry's values if it is to take them.
    pub(crate) fn apply_to(&self, rating: &mut Rating) -> Standing {
        let found = self.sheet.as_ref().ok().and_then(|sheet| sheet.find(&self.keys));
        let (key, entry) = found.unzip();
        let key = key.unwrap_or(&self.keys[0]);
        let of_entry = |group: &CoreGroup| rating_for(rating, group, key, &entry?.mhz_per_cpu);
        let per_group = rating.groups.iter().map(of_entry).collect();
        let value = rating.mean_of(of_entry);
        let reading = rating.exact_mean_of(|group| group.unrounded(self.basis));
        let outcome = match (&self.sheet, entry.zip(value)) {
            (Err(SheetError::Content(cause)), _) => Outcome::Faulty(cause.clone()),
            (Err(SheetError::Store(cause) | SheetError::Unanswered(cause)), _) => Outcome::Unreachable(cause.into()),
            _ if rating.basis == Basis::Override => Outcome::Overridden,
            (Ok(_), None) if self.has_vanished => Outcome::Vanished,
            (Ok(_), None) => Outcome::NoEntry,
            (Ok(_), Some((entry, value))) => {
                let is_confident = rating.is_confident();
                Comparison { entry, value, reading, is_confident, held: self.held.as_ref(), tolerance: self.tolerance }
                    .outcome(self.force)
            }
        };
        log::debug!(
            "sheet {}: {key} has {} ({}), and this machine measures {}: {outcome:?}; publishing: {:?}",
            self.store,
            in_mhz(value),
            entry.map_or("no entry".into(), |entry| entry.authority().to_string()),
            in_mhz(reading),
            self.publication,
        );
        let usual = entry.and_then(|entry| entry.usual_reading(value, self.tolerance));
        let lag = reading.zip(usual).map(|(reading, usual)| Lag { reading, usual });
        let lag = lag.filter(|lag| rating.is_confident() && lag.distance() < -self.tolerance);
        if outcome.is_adopted() {
            rating.adopt(per_group);
        }
        Standing {
            source: self.store.to_string(),
            key: key.clone(),
            entry: entry.cloned(),
            mhz_per_cpu: value,
            deviation: reading.zip(value).map(|(reading, value)| tidy(reading.distance_from(value))),
            outcome,
            lag,
            work_lag: entry.and_then(|entry| self.work_lag(rating, entry)),
            has_readings: usual.is_some(),
            publication: self.publication.clone(),
        }
    }
}
