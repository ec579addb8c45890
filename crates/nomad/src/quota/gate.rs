//! `quota check`: whether a namespace is within a quota, or would be with a job.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::{BadUsage, SCHEMA};

use super::check::{QuotaFinding, check};
use super::usage::demand_of;
use super::{Limit, Spec};
use crate::api::Client;
use crate::fleet::Node;
use crate::scheduler::job::Job;
use crate::{Version, fleet, scheduler};

const ADVICE: &str = "This check advises and does not enforce: Nomad's community edition runs a job whatever it says.";

#[derive(Serialize, JsonSchema)]
pub struct CheckReport {
    pub schema: u32,
    pub quota: String,
    pub namespace: String,
    pub job: Option<String>,
    pub over: bool,
    /// Nothing that was counted is over, but the quota has a limit on jobs that truehz cannot count.
    pub undecided: bool,
    pub findings: Vec<QuotaFinding>,
    pub notes: Vec<String>,
}

/// The namespace to check. The job's overrides the environment's, unless it is "default", which may mean unset.
/// A job that gets none from anywhere is in "default", as in Nomad.
pub fn namespace(asked: Option<&str>, from_variable: Option<&str>, job: Option<&Job>) -> Result<String> {
    let is_one = |name: &&str| !["", "*"].contains(name);
    let asked = asked.filter(is_one);
    let from_variable = from_variable.filter(is_one);
    let jobs = job.map(|job| job.namespace.as_str()).filter(is_one);
    match (jobs.filter(|name| *name != "default"), asked) {
        (Some(job), Some(asked)) if job != asked => {
            bail!(BadUsage(format!("the job is for namespace {job}, not {asked}")))
        }
        (named, _) => {
            let nomads_default = job.map(|_| "default");
            let Some(name) = named.or(asked).or(from_variable).or(nomads_default) else {
                bail!(BadUsage(
                    "no namespace is named. Name one namespace, with --namespace or NOMAD_NAMESPACE".into()
                ));
            };
            Ok(name.to_owned())
        }
    }
}

/// The limits for the job's regions. Without a job: the limit for the region `asked`, or else all limits.
fn limits<'a>(spec: &'a Spec, job: Option<&Job>, asked: Option<&str>) -> Result<Vec<&'a Limit>> {
    let mut regions = job.map(Job::regions).unwrap_or_default();
    if regions.is_empty() {
        // A job file's "global" is Nomad's word for unset.
        let jobs = job.map(|job| job.region.as_str()).filter(|name| !["", "global"].contains(name));
        regions.extend(jobs.or(asked));
    }
    let limits: Vec<&Limit> =
        spec.limits.iter().filter(|limit| regions.is_empty() || regions.contains(&limit.region.as_str())).collect();
    let Some(first) = limits.first() else { bail!("the quota has no limit for region {}", regions.join(" or ")) };
    if job.is_some() && regions.is_empty() && limits.iter().any(|limit| limit.region != first.region) {
        bail!(BadUsage("the quota has limits for several regions. Name the job's with --region".into()));
    }
    Ok(limits)
}

fn is_in_pool(node: &Node, pool: &str) -> bool {
    pool == "all" || node.pool() == pool
}

/// One region's part of a check.
struct Region<'a> {
    client: &'a Client,
    name: &'a str,
    namespace: &'a str,
    job: Option<&'a Job>,
    nodes: Vec<Node>,
    scheduler: Version,
}

impl Region<'_> {
    /// Checks a limit on the whole region, or on one of its node pools.
    fn check(&self, limit: &Limit, pool: Option<&str>) -> Result<Vec<QuotaFinding>> {
        let nodes: Vec<&Node> =
            self.nodes.iter().filter(|node| pool.is_none_or(|pool| is_in_pool(node, pool))).collect();
        let ids: BTreeSet<&str> = nodes.iter().map(|node| node.id.as_str()).collect();
        let is_counted = |node_id: &str| pool.is_none() || ids.contains(node_id);
        let (used, mut after) =
            demand_of(self.client, self.namespace, self.job.map(|job| job.id.as_str()), is_counted, self.scheduler)?;
        if let Some(job) = self.job
            && pool.is_none_or(|pool| job.may_use_pool(self.name, pool))
        {
            after.add(&job.demand(self.name, &nodes, self.scheduler)?, 1);
        }
        let mut findings = check(limit, &used, self.job.map(|_| &after));
        for finding in &mut findings {
            finding.region = self.name.into();
            finding.node_pool = pool.map(str::to_owned);
        }
        Ok(findings)
    }
}

pub fn run(mut client: Client, spec: &Spec, namespace: String, job: Option<&Job>) -> Result<CheckReport> {
    let mut findings = Vec::new();
    let mut notes = Vec::new();
    let mut has_uncounted = false;
    for limit in limits(spec, job, client.region.clone().as_deref())? {
        client.region = Some(limit.region.clone());
        super::require_namespace(&client, &namespace)?;
        let scheduler = scheduler::version(&client);
        let needs_nodes = job.is_some_and(Job::needs_nodes) || !limit.pools.is_empty();
        let nodes = if needs_nodes { fleet::list(&client)? } else { Vec::new() };
        let region = Region { client: &client, name: &limit.region, namespace: &namespace, job, nodes, scheduler };
        findings.extend(region.check(limit, None)?);
        for (pool, limit) in &limit.pools {
            findings.extend(region.check(limit, Some(pool))?);
            if !region.nodes.iter().any(|node| is_in_pool(node, pool)) {
                notes.push(format!("No node of region {} is in the pool {pool}. Check its name.", region.name));
            }
        }
        if !limit.unchecked.is_empty() {
            notes.push(format!("Not checked in region {}: {}.", limit.region, limit.unchecked.join(", ")));
        }
        has_uncounted |= limit.has_unchecked_job_limit();
    }
    notes.push(ADVICE.into());
    let over = findings.iter().any(|finding| finding.over);
    let job = job.map(|job| job.id.clone());
    Ok(CheckReport {
        schema: SCHEMA,
        quota: spec.name.clone(),
        namespace,
        job,
        over,
        undecided: has_uncounted && !over,
        findings,
        notes,
    })
}
