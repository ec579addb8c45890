//! Every way in which a command can end but success.

use truehz_core::advice::{Advice, Advise};

pub(super) enum Stop {
    Failed(String),
    Usage(String),
    /// A check found a difference, and the report has said which.
    Difference,
    Interrupted,
    /// An exit code that the command chose itself, with any message.
    Exit(u8, Option<String>),
    /// clap has an error or a page of help to print.
    Arguments(clap::Error),
}

pub(super) type Outcome = Result<(), Stop>;

impl<E: Advise> From<E> for Stop {
    fn from(error: E) -> Self {
        match error.advice() {
            Advice::InMessage => Self::Failed(error.to_string()),
            Advice::Try(sentence) => Self::Failed(format!("{error}. {sentence}")),
            Advice::Usage(None) => Self::Usage(error.to_string()),
            Advice::Usage(Some(sentence)) => Self::Usage(format!("{error}. {sentence}")),
            Advice::Interrupted => Self::Interrupted,
        }
    }
}
