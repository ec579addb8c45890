//! `truehz quota check`.

use std::path::PathBuf;

use clap::Args;
use truehz_core::sys::files::MIB;
use truehz_core::text;
use truehz_nomad::quota::{Spec, gate};
use truehz_nomad::scheduler::job::Job;

use crate::cli::cluster::Cluster;
use crate::cli::options::SettingsArgs;
use crate::cli::output::Plain;
use crate::cli::{Outcome, Settings, Stop, input};
use crate::render::quota::check_table;

const FILE_LIMIT: u64 = 16 * MIB;

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The quota specification, in HCL or JSON; - is standard input
    spec: PathBuf,
    /// The namespace to check [default: the job's, NOMAD_NAMESPACE, or for a job "default"]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Count this job too, in place of its present allocations. Make it with `nomad job run -output`; - is standard input
    #[arg(long, value_name = "FILE.json")]
    job: Option<PathBuf>,
    #[command(flatten)]
    output: Plain,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    cluster: Cluster,
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let job = arguments.job.as_deref().map(|path| input::read(path, FILE_LIMIT, "a job", Job::parse)).transpose()?;
    let namespace =
        gate::namespace(arguments.namespace.as_deref(), settings.get("NOMAD_NAMESPACE").as_deref(), job.as_ref())?;
    let spec = input::read(&arguments.spec, FILE_LIMIT, "a quota", |bytes| Spec::parse(&text::decode(bytes)))?;
    let report = gate::run(arguments.cluster.client(settings)?, &spec, namespace, job.as_ref())?;
    arguments.output.deliver(&report, check_table)?;
    if report.undecided {
        return Err(Stop::Failed(
            "the quota has a limit that truehz cannot count. Check against a copy without it".into(),
        ));
    }
    if report.over { Err(Stop::Difference) } else { Ok(()) }
}
