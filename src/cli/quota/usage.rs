//! `truehz quota usage`.

use clap::Args;

use crate::cli::Outcome;
use crate::cli::cluster::{Cluster, variable};
use crate::cli::output::Plain;
use crate::model::SCHEMA;
use crate::quota;
use crate::render::quota::{UsageReport, usage_table};

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The namespace to show, or * [default: NOMAD_NAMESPACE, or *]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    output: Plain,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let client = arguments.cluster.client()?;
    let namespace = arguments.namespace.clone().or_else(|| variable("NOMAD_NAMESPACE")).unwrap_or_else(|| "*".into());
    if namespace != "*" {
        super::require_namespace(&client, &namespace)?;
    }
    let (namespaces, problem) = quota::usage(&client, &namespace)?;
    let notes = [
        (namespace == "*" && variable("NOMAD_TOKEN").is_some())
            .then(|| "Nomad silently leaves out the namespaces that this token may not read.".into()),
        problem.map(|problem| format!("Some GPUs' details are unknown: {problem}.")),
        namespaces
            .iter()
            .any(|row| row.cuda_cores.is_none())
            .then(|| "CUDA cores are known only for whole cards on nodes where `truehz apply --gpus` has run.".into()),
    ];
    arguments
        .output
        .deliver(&UsageReport { schema: SCHEMA, namespaces, notes: notes.into_iter().flatten().collect() }, usage_table)
}
