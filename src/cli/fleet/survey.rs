//! `truehz fleet survey`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use truehz_core::rating::Basis;
use truehz_core::sheet::rebuild::Rebuild;
use truehz_core::words::counted;
use truehz_nomad::api;
use truehz_nomad::api::Client;
use truehz_nomad::fleet::Node;
use truehz_nomad::fleet::survey::{Ending, Program, Survey, conclusion};
use truehz_probe::measurement::Load;

use super::Common;
use crate::cli::interrupt::Interrupt;
use crate::cli::output::{StatusLine, tell};
use crate::cli::sheet_place::SheetPlace;
use crate::cli::{Outcome, Settings, Stop, saved_run, values};
use crate::render;
use crate::report::sheet::SheetReport;

/// After a signal: the time for the retries of a request, and for removing the job.
const REMOVAL_TIME: Duration = Duration::from_secs(25);

#[derive(Args)]
pub(super) struct Arguments {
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
    /// The load to measure under
    #[arg(long, value_parser = values::load(), default_value_t)]
    load: Load,
    /// The MHz that the task reserves. With more, it gets more CPU time on a busy node
    #[arg(long, value_name = "MHZ", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    task_mhz: u64,
    /// How long to wait for each batch, beyond --duration
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = values::duration)]
    wait: Duration,
    /// How many nodes measure at once
    #[arg(long, value_name = "N", default_value = "50")]
    batch: NonZeroUsize,
    /// Measure only this many nodes of each kind
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Add the readings to a sheet. It changes only new and provisional entries
    #[arg(long, value_name = "FILE|nomad:PATH")]
    save_sheet: Option<SheetPlace>,
    /// What the saved sheet's ratings are based on [default: the sheet's own, or measured]
    #[arg(long, env = "TRUEHZ_BASIS", value_parser = values::basis())]
    basis: Option<Basis>,
    /// Replace established and chosen entries of that sheet too
    #[arg(long, requires = "save_sheet")]
    force: bool,
    /// Do not ask before running the job
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    common: Common,
}

fn confirm(survey: &Survey, nodes: &[Node], batches: &[Vec<usize>]) -> Outcome {
    let Some(first) = batches.first() else { return Ok(()) };
    write!(
        std::io::stderr(),
        "{}This job loads every CPU of {} for {}, up to {} at a time. Run it? [y/N] ",
        render::json(&survey.job_json(nodes, first)),
        counted(batches.iter().map(Vec::len).sum(), "node"),
        humantime::format_duration(survey.duration),
        first.len()
    )
    .ok();
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if ["y", "yes"].contains(&&*answer.trim().to_ascii_lowercase()) {
        return Ok(());
    }
    Err(Stop::Failed("the job was not run. --yes runs it without asking".into()))
}

impl Arguments {
    fn survey(&self, nomad: &api::Settings) -> Survey {
        Survey {
            namespace: self
                .namespace
                .clone()
                .filter(|name| name != "*")
                .unwrap_or_else(|| nomad.own_namespace().into()),
            program: self.artifact.clone().map_or_else(|| Program::Path(self.path.clone()), Program::Artifact),
            driver: self.driver.clone(),
            duration: self.duration,
            load: self.load,
            task_mhz: self.task_mhz,
            wait: self.wait,
            batch: self.batch.get(),
            sample: self.sample.map(NonZeroUsize::get),
        }
    }

    fn measure(
        &self,
        survey: &Survey,
        client: &Client,
        nodes: &mut [Node],
        nomad_timeout: Duration,
    ) -> Result<Ending, Stop> {
        if nodes.is_empty() {
            return Err(Stop::Failed("the cluster has no node to survey".into()));
        }
        let batches = survey.batches(nodes);
        if !self.yes {
            confirm(survey, nodes, &batches)?;
        }
        // A job that is being registered cannot be given up, or it could arrive after its removal.
        let interrupt = Interrupt::with_grace(nomad_timeout + REMOVAL_TIME)?.and_hangup()?;
        interrupt.defer()?;
        let mut status = StatusLine::default();
        let all: usize = batches.iter().map(Vec::len).sum();
        Ok(survey.run(client, nodes, interrupt.flag(), &mut |done| {
            status.show(format!("{done} of {all} nodes have reported"))
        }))
    }
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let common = &arguments.common;
    common.destination.check()?;
    let nomad = common.sheet.cluster.settings(settings);
    let client = Client::new(&nomad)?;
    let store = arguments.save_sheet.as_ref().map(|place| place.open(nomad.clone()));
    let basis = store.as_deref().map(|store| store.prepare_to_write(arguments.basis)).transpose()?.unwrap_or_default();
    let mut sheet = common.sheet(&nomad, store.is_some())?;
    let mut nodes = common.nodes(&client).inspect_err(|_| common.deliver_failure())?;
    let ending = arguments.measure(&arguments.survey(&nomad), &client, &mut nodes, nomad.timeout)?;

    let tolerance = common.sheet.tolerance.get();
    let rebuild = Rebuild::new(basis, tolerance.on(basis), arguments.force);
    let conclusion = conclusion::conclude(&nodes, &ending, store.as_deref().zip(Some(rebuild)));
    if let Some((store, saved)) = store.as_deref().zip(conclusion.saved) {
        sheet = common.sheet(&nomad, true).unwrap_or(sheet);
        write!(anstream::stderr(), "{}", render::sheet::table(&SheetReport::new(store, saved))).ok();
    }
    let report = common.report(&client, nodes, sheet.as_ref());
    let delivered =
        common.deliver(&report, conclusion.failure.is_some().then_some("this survey failed or was cut short"));
    if let Some(left_behind) = &ending.left_behind {
        tell(left_behind);
    }
    saved_run::conclude(conclusion.failure.map_or(Ok(()), |failure| Err(failure.into())), delivered)?;
    common.verdict(&report)
}
