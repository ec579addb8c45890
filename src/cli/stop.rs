//! Every way in which a command can end but success.

use truehz_core::BadUsage;
use truehz_core::advice::Problem;
use truehz_core::sheet::SheetError;
use truehz_nomad::api::ApiError;
use truehz_probe::ProbeError;

use crate::render::advice;

pub(super) enum Stop {
    Failed(String),
    Usage(String),
    /// A check found a difference, and the report has said which.
    Difference,
    Interrupted,
    /// The reader of standard output has gone.
    ClosedPipe,
    /// An exit code that the command chose itself, with any message.
    Exit(u8, Option<String>),
    /// clap has an error or a page of help to print.
    Arguments(clap::Error),
}

pub(super) type Outcome = Result<(), Stop>;

/// The flag that helps against an error whose own message also serves callers that have no such flag.
fn flag_to_try(error: &anyhow::Error) -> &'static str {
    if let Some(ApiError::Timeout { .. }) = error.downcast_ref() {
        return ". Or raise --timeout";
    }
    match error.downcast_ref() {
        Some(ProbeError::Spawn(..)) => ". Raise the limit on processes or memory, or narrow --cpus",
        Some(ProbeError::Pin(_)) => ". Choose others with --cpus",
        Some(ProbeError::Starved(_)) => ". Or leave it out with --cpus",
        _ => "",
    }
}

/// The cause, then the remedy with the command's flags.
pub(super) fn explain(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(SheetError::Content(problem)) => advice::explain(problem),
        _ => advice::explain(&Problem::of(error)) + flag_to_try(error),
    }
}

fn is_cancelled(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ProbeError::Cancelled))
        || matches!(error.downcast_ref(), Some(ApiError::Cancelled))
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        let error = error.into();
        if is_cancelled(&error) {
            Self::Interrupted
        } else if error.is::<BadUsage>() {
            Self::Usage(format!("{error:#}"))
        } else {
            Self::Failed(explain(&error))
        }
    }
}
