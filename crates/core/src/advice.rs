//! What the user of the command can do about an error.

/// What to add to an error's message, and how the command ends.
pub enum Advice {
    /// The message itself says what to do.
    InMessage,
    /// A sentence to add. It names flags, which mean nothing to a user of the library.
    Try(String),
    /// The command was called wrongly. Any sentence says how to call it.
    Usage(Option<String>),
    /// The user stopped the run.
    Interrupted,
}

impl Advice {
    pub fn to_try(sentence: impl Into<String>) -> Self {
        Self::Try(sentence.into())
    }
}

/// An error that can end a command. `?` in the command line accepts no other, so none can lack its advice.
pub trait Advise: std::error::Error {
    fn advice(&self) -> Advice;
}

/// Declares that every message of these errors says what to do.
#[macro_export]
macro_rules! advice_in_message {
    ($($error:ty),+) => {$(
        impl $crate::advice::Advise for $error {
            fn advice(&self) -> $crate::advice::Advice {
                $crate::advice::Advice::InMessage
            }
        }
    )+};
}
pub use advice_in_message;
use truehz_probe::ProbeError;

use crate::machine::SelectError;

advice_in_message!(std::io::Error);

impl Advise for ProbeError {
    fn advice(&self) -> Advice {
        match self {
            Self::Spawn(..) => Advice::to_try("Or narrow --cpus"),
            Self::Pin(_) => Advice::to_try("Choose others with --cpus"),
            Self::Starved(_) => Advice::to_try("Or leave it out with --cpus"),
            Self::Cancelled => Advice::Interrupted,
            Self::Unsupported | Self::Lost(_) | Self::Counter => Advice::InMessage,
        }
    }
}

impl Advise for SelectError {
    fn advice(&self) -> Advice {
        Advice::Usage(Some("Give those to --cpus".into()))
    }
}
advice_in_message!(crate::machine::OpenError);
