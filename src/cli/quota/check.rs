//! `truehz quota check`.

use std::path::PathBuf;

use clap::Args;

use crate::cli::cluster::{Cluster, variable};
use crate::cli::output::Plain;
use crate::cli::{Outcome, Stop, input};
use crate::fleet;
use crate::model::SCHEMA;
use crate::model::text;
use crate::quota::{self, Job, Spec};
use crate::render::quota::{CheckReport, check_table};
use crate::sys::files::MIB;

const FILE_LIMIT: u64 = 16 * MIB;
const ADVICE: &str = "This check advises and does not enforce: Nomad's community edition runs a job whatever it says.";

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The quota specification, in HCL or JSON; - is standard input
    spec: PathBuf,
    /// The namespace to check [default: NOMAD_NAMESPACE]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Count this job too, in place of its present allocations. Make it with `nomad job run -output`; - is standard input
    #[arg(long, value_name = "FILE.json")]
    job: Option<PathBuf>,
    #[command(flatten)]
    output: Plain,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let namespace = arguments
        .namespace
        .clone()
        .or_else(|| variable("NOMAD_NAMESPACE"))
        .filter(|name| name != "*" && !name.is_empty());
    let namespace =
        namespace.ok_or_else(|| Stop::Usage("name one namespace, with --namespace or NOMAD_NAMESPACE".into()))?;
    let spec = input::read(&arguments.spec, FILE_LIMIT, "a quota", |bytes| Spec::parse(&text::decode(bytes)))?;
    let job = arguments.job.as_deref().map(|path| input::read(path, FILE_LIMIT, "a job", Job::parse)).transpose()?;
    if let Some(other) = job
        .as_ref()
        .and_then(|job| job.namespace.as_ref())
        .filter(|name| !["", "default", &namespace].contains(&name.as_str()))
    {
        return Err(Stop::Usage(format!("the job is for namespace {other}, not {namespace}")));
    }

    // The job runs in one region, and a job file's "global" is Nomad's word for unset.
    let asked_region = arguments.cluster.region();
    let job_region = job
        .as_ref()
        .and_then(|job| job.region.clone())
        .filter(|name| !["", "global"].contains(&name.as_str()))
        .or_else(|| asked_region.clone());
    let wanted = if job.is_some() { &job_region } else { &asked_region };
    let limits: Vec<_> =
        spec.limits.iter().filter(|limit| wanted.as_ref().is_none_or(|region| *region == limit.region)).collect();
    if limits.is_empty() {
        return Err(format!("the quota has no limit for region {}", wanted.as_deref().unwrap_or_default()).into());
    } else if job.is_some() && limits.iter().any(|limit| limit.region != limits[0].region) {
        return Err(Stop::Usage("the quota has limits for several regions. Name the job's with --region".into()));
    }

    let mut client = arguments.cluster.client()?;
    let (mut findings, mut notes) = (Vec::new(), Vec::new());
    for limit in limits {
        client.region = Some(limit.region.clone());
        super::require_namespace(&client, &namespace)?;
        let (used, mut after) = quota::demand_of(&client, &namespace, job.as_ref().map(|job| job.id.as_str()))?;
        if let Some(job) = &job {
            after.add(&job.demand(&if job.needs_nodes() { fleet::list(&client)? } else { Vec::new() }), 1);
        }
        findings.extend(quota::check(limit, &used, job.as_ref().map(|_| &after)));
        notes.extend(
            (!limit.unchecked.is_empty())
                .then(|| format!("Not checked in region {}: {}.", limit.region, limit.unchecked.join(", "))),
        );
    }
    notes.push(ADVICE.into());

    let over = findings.iter().any(|finding| finding.over);
    let report = CheckReport {
        schema: SCHEMA,
        quota: spec.name.clone(),
        namespace,
        job: job.map(|job| job.id.0),
        over,
        findings,
        notes,
    };
    arguments.output.deliver(&report, check_table)?;
    if over { Err(Stop::Difference) } else { Ok(()) }
}
