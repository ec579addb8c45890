//! The flags on the command line itself. Each must act or be refused, while a setting may be there for another command.

use clap::{Arg, Args, Command};

use super::{Outcome, Stop};

/// Long names, without their dashes.
#[derive(Clone, Default)]
pub(super) struct TypedFlags(Vec<String>);

fn names_in<T: Args>() -> Vec<String> {
    T::augment_args(Command::new("truehz")).get_arguments().filter_map(Arg::get_long).map(str::to_owned).collect()
}

impl TypedFlags {
    pub(super) fn of<'a>(arguments: impl Iterator<Item = &'a Arg>) -> Self {
        Self(arguments.filter_map(Arg::get_long).map(str::to_owned).collect())
    }

    /// Those that `T` declares.
    pub(super) fn among<T: Args>(&self) -> Self {
        let names = names_in::<T>();
        Self(self.0.iter().filter(|flag| names.contains(flag)).cloned().collect())
    }

    /// Those that `T` does not declare.
    pub(super) fn except<T: Args>(&self) -> Self {
        let names = names_in::<T>();
        Self(self.0.iter().filter(|flag| !names.contains(flag)).cloned().collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails if there is one. `why` follows its name in the message.
    pub(super) fn refuse(&self, why: &str) -> Outcome {
        match self.0.first() {
            Some(flag) => Err(Stop::Usage(format!("--{flag} {why}"))),
            None => Ok(()),
        }
    }
}
