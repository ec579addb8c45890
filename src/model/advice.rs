//! What the user of the command can do about an error.

/// What to add to an error's message, and how the command ends.
pub(crate) enum Advice {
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
    pub(crate) fn to_try(sentence: impl Into<String>) -> Self {
        Self::Try(sentence.into())
    }
}

/// An error that can end a command. `?` in the command line accepts no other, so none can lack its advice.
pub(crate) trait Advise: std::error::Error {
    fn advice(&self) -> Advice;
}

/// Declares that every message of these errors says what to do.
macro_rules! advice_in_message {
    ($($error:ty),+) => {$(
        impl $crate::model::advice::Advise for $error {
            fn advice(&self) -> $crate::model::advice::Advice {
                $crate::model::advice::Advice::InMessage
            }
        }
    )+};
}
pub(crate) use advice_in_message;

advice_in_message!(std::io::Error);
