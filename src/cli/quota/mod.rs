//! `truehz quota`.

mod check;
mod spec;
mod usage;

use clap::Subcommand;

use super::cluster::VARIABLES;
use super::{Outcome, Stop};
use crate::nomad::api::{ApiError, Client, encoded};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Print a quota specification for `nomad quota apply`, or for `truehz quota check`
    #[command(after_help = VARIABLES)]
    Spec(spec::Arguments),
    /// Show each namespace's MHz, memory and GPUs
    #[command(after_help = VARIABLES)]
    Usage(usage::Arguments),
    /// Exit 3 if a namespace is over a quota, or would be with a job. This advises; it enforces nothing
    #[command(after_help = VARIABLES)]
    Check(check::Arguments),
}

/// Nomad lists no allocations for a misspelt namespace, which would pass any check.
fn require_namespace(client: &Client, namespace: &str) -> Result<(), Stop> {
    match client.get_bytes(&format!("/v1/namespace/{}", encoded(namespace)), &[]) {
        Err(ApiError::Status { status: 404, .. }) => Err(format!("Nomad has no namespace {namespace}").into()),
        // Any other fault will be the next request's too.
        Ok(_) | Err(ApiError::Status { .. } | ApiError::Forbidden { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

pub(super) fn run(command: &Command) -> Outcome {
    match command {
        Command::Spec(arguments) => spec::run(arguments),
        Command::Usage(arguments) => usage::run(arguments),
        Command::Check(arguments) => check::run(arguments),
    }
}
