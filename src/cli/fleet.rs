//! `truehz fleet` and `truehz fleet survey`.

use std::io::Write;
use std::time::Duration;

use clap::{Args, Subcommand};

use super::cluster::{Cluster, VARIABLES, variable};
use super::interrupt::Interrupt;
use super::output::{Plain, StatusLine, tell};
use super::{Outcome, Stop, values};
use crate::fleet::survey::{Program, Survey};
use crate::fleet::{self, Node};
use crate::model::measurement::Load;
use crate::model::text;
use crate::nomad::api::Client;
use crate::render;
use crate::render::fleet::{FleetReport, table};

#[derive(Args)]
#[group(skip)]
#[command(args_conflicts_with_subcommands = true, after_help = VARIABLES)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Common {
    #[command(flatten)]
    output: Plain,
    /// List every node, also in a large fleet
    #[arg(long)]
    all: bool,
    /// How far apart two figures may be before a node is flagged
    #[arg(long, value_name = "PERCENT", default_value = "15%", value_parser = values::percent)]
    tolerance: f64,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Subcommand)]
enum Command {
    /// Measure every node, by running truehz there as a sysbatch job that is removed afterwards
    #[command(after_help = VARIABLES)]
    Survey(SurveyArguments),
}

#[derive(Args)]
struct SurveyArguments {
    /// Where truehz is on the nodes
    #[arg(long, value_name = "PATH", default_value = "truehz")]
    path: String,
    /// Have the nodes download truehz instead. The URL may hold ${attr.cpu.arch} and ?checksum=sha256:...
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    artifact: Option<String>,
    /// The task driver
    #[arg(long, default_value = "raw_exec", value_parser = ["raw_exec", "exec"])]
    driver: String,
    /// The job's namespace [default: NOMAD_NAMESPACE, or default]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// How long each node measures
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = values::duration)]
    duration: Duration,
    /// What the nodes' CPUs do between timed slices
    #[arg(long, value_enum, default_value_t)]
    load: Load,
    /// The MHz that the task reserves. A busy node gives it a share to match
    #[arg(long, value_name = "MHZ", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    task_mhz: u64,
    /// How long to wait for the nodes, beyond --duration
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = values::duration)]
    wait: Duration,
    /// Do not ask before running the job
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    common: Common,
}

fn confirm(nodes: &[Node], duration: Duration) -> Outcome {
    let count = text::counted(nodes.iter().filter(|node| node.is_open()).count(), "node");
    write!(
        std::io::stderr(),
        "This job loads every CPU of {count} for {}. Run it? [y/N] ",
        humantime::format_duration(duration)
    )
    .ok();
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if ["y", "yes"].contains(&&*answer.trim().to_ascii_lowercase()) {
        Ok(())
    } else {
        Err("the job was not run. --yes runs it without asking".into())
    }
}

/// Returns why the job is still there, if it is. That must not cost the results.
fn survey(arguments: &SurveyArguments, client: &Client, nodes: &mut [Node]) -> Result<Option<String>, Stop> {
    if nodes.is_empty() {
        return Err("the cluster has no node to survey".into());
    }
    let duration = format!("{}ms", arguments.duration.as_millis());
    let survey = Survey {
        id: Survey::fresh_id(),
        namespace: arguments
            .namespace
            .clone()
            .or_else(|| variable("NOMAD_NAMESPACE"))
            .filter(|name| name != "*")
            .unwrap_or_else(|| "default".into()),
        program: arguments.artifact.clone().map_or_else(|| Program::Path(arguments.path.clone()), Program::Artifact),
        driver: arguments.driver.clone(),
        arguments: [
            "--format",
            "json",
            "--cpus",
            "all",
            "--duration",
            &duration,
            "--load",
            &text::label(&arguments.load),
        ]
        .map(String::from)
        .into(),
        task_mhz: arguments.task_mhz,
        wait: arguments.duration + arguments.wait,
    };
    write!(std::io::stderr(), "{}", render::json(&survey.job(nodes))).ok();
    if !arguments.yes {
        confirm(nodes, arguments.duration)?;
    }

    let interrupt = Interrupt::catch()?.and_hangup()?;
    let mut status = StatusLine::default();
    let (surveyed, removed) = survey.run(client, nodes, &mut |ended, placed| {
        status.show(format!("{ended} of {placed} nodes have reported"));
        !interrupt.has_come()
    });
    drop(status);
    let left_behind = removed.err().map(|error| {
        format!(
            "the job may still be there ({error}). Remove it with `nomad job stop -purge -namespace {} {}`",
            survey.namespace, survey.id
        )
    });
    let stop = if interrupt.has_come() { Some(Stop::Interrupted) } else { surveyed.err().map(Stop::from) };
    match stop {
        Some(stop) => {
            left_behind.inspect(|message| tell(message));
            Err(stop)
        }
        None => Ok(left_behind),
    }
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let asked = arguments.command.as_ref().map(|Command::Survey(asked)| asked);
    let common = asked.map_or(&arguments.common, |asked| &asked.common);
    common.output.destination.check()?;
    let client = common.cluster.client()?;
    let mut nodes = fleet::detail(&client, fleet::list(&client)?);
    let left_behind = asked.map(|asked| survey(asked, &client, &mut nodes)).transpose()?.flatten();
    let none_reported =
        asked.is_some() && nodes.iter().all(|node| node.survey.as_ref().is_none_or(|survey| survey.error.is_some()));

    let kinds = fleet::judge(&mut nodes, common.tolerance);
    common.output.deliver(&FleetReport::new(nodes, kinds), |report| table(report, common.all))?;
    left_behind
        .or(none_reported.then(|| "no node could be measured".into()))
        .map_or(Ok(()), |message| Err(message.into()))
}
