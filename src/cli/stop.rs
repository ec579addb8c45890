//! Every way to end but success, and the flags that remedy the library's errors.

use std::error::Error;

use crate::machine::SelectError;
use crate::nomad::api::ApiError;
use crate::nomad::provision::{ApplyError, NoEffect};
use crate::nomad::quota::QuotaError;
use crate::nomad::quota::sizing::{SizingError, Unit};
use crate::probe::ProbeError;
use crate::report::Unusable;
use crate::sheet::file::FormatError;

pub(super) enum Stop {
    Failed(String),
    Usage(String),
    /// The report has said what differs.
    Difference,
    Interrupted,
}

pub(super) type Outcome = Result<(), Stop>;

fn remedy_for_sizing(error: &SizingError) -> Option<String> {
    Some(match error {
        SizingError::NoSuchModel { unit, .. } | SizingError::Untold { unit, .. } => match unit {
            Unit::CudaCores => "Give --cores-per-gpu, or run `truehz apply --gpus` on such a node".into(),
            Unit::Mib => "Give --memory-per-gpu".into(),
        },
        SizingError::UnderOne { model, .. } => format!("To mean that, give --device '{model}=0'"),
        SizingError::ZeroShare(name) => format!("Give a larger share, or --{name}"),
        _ => return None,
    })
}

fn remedy(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(error) = error.downcast_ref() {
        return remedy_for_sizing(error);
    }
    let words = match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
        (Some(ProbeError::Spawn(..)), ..) => "Or narrow --cpus",
        (Some(ProbeError::Pin(_)), ..) => "Choose others with --cpus",
        (Some(ProbeError::Starved(_)), ..) => "Or leave it out with --cpus",
        (_, Some(ApplyError::NarrowMask { .. }), _) => "Give --cpus all, or the CPUs that you mean",
        (_, Some(ApplyError::NotReplaced), _) => "Run again, or give --total-mhz",
        (_, Some(ApplyError::OtherLimits), _) => "Run it outside this cgroup, or give --force",
        (.., Some(QuotaError::NoNamespace)) => "Name one namespace, with --namespace or NOMAD_NAMESPACE",
        (.., Some(QuotaError::SeveralRegions)) => "Name the job's with --region",
        _ if matches!(error.downcast_ref(), Some(ApiError::Timeout { .. })) => "Or raise --timeout",
        _ if matches!(error.downcast_ref(), Some(Unusable::NoFigure)) => "Give --mhz-per-cpu or --total-mhz",
        _ if matches!(error.downcast_ref(), Some(Unusable::Unsure)) => "With --strict that is a failure",
        _ if matches!(error.downcast_ref(), Some(FormatError::OtherBasis { .. })) => {
            "Give the sheet's --basis, or another sheet"
        }
        _ => return None,
    };
    Some(words.into())
}

fn is_usage(error: &(dyn Error + 'static)) -> bool {
    matches!(
        error.downcast_ref(),
        Some(QuotaError::NoNamespace | QuotaError::OtherNamespace { .. } | QuotaError::SeveralRegions)
    ) || matches!(error.downcast_ref(), Some(SizingError::Twice(_)))
}

impl<E: Error + 'static> From<E> for Stop {
    fn from(error: E) -> Self {
        let causes: Vec<&(dyn Error + 'static)> =
            std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).collect();
        if causes.iter().any(|cause| {
            matches!(cause.downcast_ref(), Some(ProbeError::Cancelled))
                || matches!(cause.downcast_ref(), Some(ApiError::Cancelled))
        }) {
            Self::Interrupted
        } else if causes.iter().any(|cause| cause.is::<SelectError>()) {
            Self::Usage(format!("--cpus: {error}"))
        } else if causes.iter().any(|cause| cause.is::<NoEffect>()) {
            Self::Failed(format!("--per-core would have no effect: {error}"))
        } else {
            let message = causes
                .iter()
                .find_map(|cause| remedy(*cause))
                .map_or(error.to_string(), |remedy| format!("{error}. {remedy}"));
            if is_usage(&error) { Self::Usage(message) } else { Self::Failed(message) }
        }
    }
}
