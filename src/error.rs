//! The library's error.

/// Why a machine could not be rated. Its text gives the cause, then the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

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
    pub(crate) fn new(kind: ErrorKind, cause: impl ToString) -> Self {
        Self { kind, message: cause.to_string() }
    }

    pub(crate) fn unreadable(cause: &anyhow::Error) -> Self {
        Self::new(ErrorKind::Unreadable, format!("{cause:#}"))
    }

    /// What it is about, for a program to act on.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
