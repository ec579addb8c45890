//! The library's error.

/// Why a machine could not be rated. Its text gives the cause, then the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

// Its source is only ever read, so a panic cannot leave it half changed.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A duration out of range, a CPU that this process may not use, or a basis that cannot be asked for.
    InvalidOptions,
    /// The machine, folder or capture cannot be read.
    Unreadable,
    /// A thread could not be started, or kept on its CPU.
    Probe,
    /// The run was [cancelled](crate::Cancel).
    Cancelled,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<anyhow::Error>) -> Self {
        let cause = cause.into();
        Self {
            kind,
            message: format!("{cause:#}"),
            source: Some(cause.reallocate_into_boxed_dyn_error_without_backtrace()),
        }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self { kind: ErrorKind::InvalidOptions, message: message.to_string(), source: None }
    }

    /// What it is about, for a program to act on.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
