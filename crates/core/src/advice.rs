//! Remedies that need one of truehz's own options. The command words them with its flags, and the library leaves them out.

use truehz_probe::cpuset::CpuSet;

#[derive(Clone, Debug, PartialEq)]
pub enum Advice {
    GiveTotal,
    RateByHand,
    RateByHandAndReport,
    RateByClaim,
    RateByBaseline,
    SubtractSteal,
    MeasureLonger,
    MeasurePastDroop,
    CountAllCpus,
    CountOnly(CpuSet),
    Expect,
    Strict,
    Force,
    /// The basis that a sheet is on, by its name.
    UseBasis(String),
    AddEntry,
    CorrectEntry,
    RebuildEntry,
    ReturnToEntry,
    LetGoOfEntry,
    SaveSummary,
    NameGpuLibrary,
    WaitLongerForGpu,
}

/// What went wrong, and what would help. As an error it shows only the cause.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct Problem {
    pub cause: String,
    pub advice: Option<Advice>,
}

impl Advice {
    pub fn for_cause(self, cause: impl Into<String>) -> Problem {
        Problem { cause: cause.into(), advice: Some(self) }
    }
}

impl<T: Into<String>> From<T> for Problem {
    fn from(cause: T) -> Self {
        Self { cause: cause.into(), advice: None }
    }
}

impl Problem {
    /// An error with all of its context, and any advice that it holds.
    pub fn of(error: &anyhow::Error) -> Self {
        Self { cause: format!("{error:#}"), advice: error.downcast_ref().and_then(|inner: &Self| inner.advice.clone()) }
    }
}
