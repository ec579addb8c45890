//! Holds a rating against another, and gives it a sheet's values.

use truehz_probe::units::Mhz;

use super::{Basis, Confidence, CoreGroup, Rating};

pub(crate) const CLOCK_TOLERANCE: f64 = 0.15;
/// On shared hosts, a sound machine's slowest work reading is about this far below its fastest. `docs/figures.md` has
/// the measurements.
const WORK_TOLERANCE: f64 = 0.28;

/// How far a reading may be from a stored or an agreed rating without replacing it, as a fraction of that rating.
/// `None` is the default of each basis.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance(pub Option<f64>);

impl Tolerance {
    pub fn on(self, basis: Basis) -> f64 {
        self.0.unwrap_or(if basis == Basis::Work { WORK_TOLERANCE } else { CLOCK_TOLERANCE })
    }
}

impl CoreGroup {
    /// Its own rating on a basis before that was rounded.
    pub(crate) fn unrounded(&self, basis: Basis) -> Option<Mhz> {
        match basis {
            Basis::Measured => self.clock,
            Basis::Work => self.work,
            _ => self.own.on(basis),
        }
    }
}

impl Rating {
    /// The mean over the CPUs of a value that each group has, not cut to whole MHz.
    pub(crate) fn exact_mean_of(&self, per_cpu: impl Fn(&CoreGroup) -> Option<Mhz>) -> Option<Mhz> {
        self.sum_of(per_cpu)?.times(1.0 / self.groups.iter().map(|group| group.cpus.len() as f64).sum::<f64>())
    }

    /// Replaces each group's rating with a sheet's.
    pub(crate) fn adopt(&mut self, per_group: Vec<Option<Mhz>>) {
        for (group, rated) in self.groups.iter_mut().zip(per_group) {
            group.rated = rated.and_then(|rated| self.policy.scale.apply(rated));
        }
        self.total = self.total_of(|group| group.rated);
        self.basis = self.policy.basis;
        self.confidence = Confidence::High;
        self.is_from_sheet = true;
    }
}
