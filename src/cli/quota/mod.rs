//! `truehz quota`.

mod check;
mod spec;
mod usage;

use clap::Subcommand;

use super::{Outcome, Settings};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Print a quota specification for `nomad quota apply`, or for `truehz quota check`
    Spec(spec::Arguments),
    /// Show each namespace's MHz, memory and GPUs
    Usage(usage::Arguments),
    /// Exit 3 if a namespace is over a quota, or would be with a job
    Check(check::Arguments),
}

pub(super) fn run(command: &Command, settings: &Settings) -> Outcome {
    match command {
        Command::Spec(arguments) => spec::run(arguments, settings),
        Command::Usage(arguments) => usage::run(arguments, settings),
        Command::Check(arguments) => check::run(arguments, settings),
    }
}
