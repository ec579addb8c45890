//! `truehz quota usage`.

use clap::Args;
use truehz_nomad::quota;

use crate::cli::cluster::Cluster;
use crate::cli::options::SettingsArgs;
use crate::cli::output::Plain;
use crate::cli::{Outcome, Settings};
use crate::render::quota::usage_table;

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The namespace to show, or * [default: NOMAD_NAMESPACE, or *]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    output: Plain,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let namespace =
        arguments.namespace.clone().or_else(|| settings.get("NOMAD_NAMESPACE")).unwrap_or_else(|| "*".into());
    arguments.output.deliver(&quota::usage(&arguments.cluster.client(settings)?, &namespace)?, usage_table)
}
