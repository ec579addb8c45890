//! Every way in which a command can end but success.

use crate::model::advice::{Advice, Advise};

pub(super) enum Stop {
    Failed(String),
    Usage(String),
    /// A check found a difference, and the report has said which.
    Difference,
    Interrupted,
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

crate::model::advice::advice_in_message!(clap::Error);
