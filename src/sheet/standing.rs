//! Whether a machine takes its entry's figure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::model::units::{Mhz, signed_percent, tidy};
use crate::model::warning::{Code, Warning};
use crate::rating::{Basis, Rating};

/// What a sheet has for one kind.
#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    pub source: String,
    /// The entry, if there is one; or why the sheet could not be read.
    pub found: Result<Option<Entry>, String>,
    pub tolerance: f64,
}

/// Where a machine stands with a sheet.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Standing {
    pub source: String,
    /// The entry's figure, as a mean over the CPUs. Null if there is no entry, or the sheet cannot be read.
    pub mhz_per_cpu: Option<Mhz>,
    /// This machine's own reading above (positive) or below it, as a fraction.
    pub deviation: Option<f64>,
    /// Whether the total is the entry's.
    pub adopted: bool,
}

/// Gives the rating its entry's figure, unless the machine is surely slower than that or an operator has set one.
pub(crate) fn stand(rating: &mut Rating, lookup: &Lookup) -> (Standing, Option<Warning>) {
    let source = &lookup.source;
    let mut standing = Standing { source: source.clone(), mhz_per_cpu: None, deviation: None, adopted: false };
    let entry = match &lookup.found {
        Ok(entry) => entry.as_ref(),
        Err(cause) => return (standing, Some(Code::SheetUnreachable.says(format!("The sheet is not used: {cause}.")))),
    };
    let agreed: Vec<Option<Mhz>> = rating.groups.iter().map(|group| entry?.mhz_per_cpu.of(&group.label)).collect();
    let own: Vec<Option<Mhz>> = rating.groups.iter().map(|group| group.reading_on(rating.asked_basis)).collect();
    standing.mhz_per_cpu = rating.mean_of(&agreed);
    standing.deviation =
        rating.sum_of(&own).zip(rating.sum_of(&agreed)).map(|(own, agreed)| tidy(own.distance_from(agreed)));
    if rating.basis == Basis::Override {
        return (standing, None);
    }
    let Some(figure) = standing.mhz_per_cpu else {
        let message = format!(
            "{source} has no figure for the kind {}, so this machine goes by its own. Add one with `truehz sheet build` or `truehz apply --publish`.",
            rating.kind.key
        );
        return (standing, Some(Code::NotOnSheet.says(message)));
    };

    let far_off = standing.deviation.filter(|deviation| rating.is_sure() && deviation.abs() > lookup.tolerance);
    if let Some(deviation) = far_off.filter(|deviation| *deviation < 0.0) {
        let message = format!(
            "This machine is {} from the {figure} MHz a CPU that its kind agrees on, so it keeps its own figure. Find what slows it, or replace it.",
            signed_percent(deviation)
        );
        return (standing, Some(Code::OffSheet.says(message)));
    }
    rating.adopt(agreed);
    standing.adopted = true;
    let note = far_off.map(|deviation| {
        Code::OffSheet
            .notes(format!("This machine is {} from its kind's {figure} MHz a CPU.", signed_percent(deviation)))
    });
    (standing, note)
}
