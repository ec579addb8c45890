//! Every way in which a command can end but success.

use crate::machine::{OpenError, SelectError};
use crate::model::advice::{Advice, Advise, advice_in_message};
use crate::probe::ProbeError;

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

// These errors are the library's too, whose users have no flags.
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

advice_in_message!(OpenError, clap::Error);
