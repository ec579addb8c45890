//! The cluster's jobs, as far as they decide where a task group fits.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::constraint::Constraint;
use crate::Version;
use crate::api::types::{Lifecycle, NullAsEmpty, Row};
use crate::api::{ApiError, Client, encoded};
use crate::scheduler::allocations::NO_SUCH_NAMESPACE;
use crate::scheduler::cost::Phase;
use crate::scheduler::{Capacity, Demand, GroupId, cost};

/// A row of `/v1/jobs`, or all of `/v1/job/ID`, which adds the task groups.
#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Job {
    #[serde(rename = "ID")]
    id: String,
    namespace: String,
    status: String,
    stop: bool,
    pub(super) datacenters: Vec<String>,
    pub(super) node_pool: String,
    constraints: Vec<Constraint>,
    task_groups: Vec<Group>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Group {
    name: String,
    count: Option<u64>,
    constraints: Vec<Constraint>,
    pub tasks: Vec<Task>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Task {
    pub name: String,
    pub driver: String,
    config: DriverConfig,
    constraints: Vec<Constraint>,
    lifecycle: Lifecycle,
    resources: TaskResources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DriverConfig {
    /// A boolean, or a string that the driver reads as one.
    cpu_hard_limit: serde_json::Value,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default)]
struct TaskResources {
    #[serde(rename = "CPU")]
    cpu_mhz: u64,
    #[serde(rename = "Cores")]
    cores: u64,
    #[serde(rename = "MemoryMB")]
    memory_mb: u64,
}

impl Row for Job {
    fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.id)
    }
}

impl Job {
    pub(super) fn id_of(&self, group: &Group) -> GroupId {
        GroupId { namespace: self.namespace.clone(), job: self.id.clone(), group: group.name.clone() }
    }

    /// The constraints that bind a group: the job's, its own and its tasks'.
    pub(super) fn constraints_on<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = &'a Constraint> {
        let of_tasks = group.tasks.iter().flat_map(|task| task.constraints.iter());
        self.constraints.iter().chain(group.constraints.iter()).chain(of_tasks)
    }
}

impl Task {
    /// The MHz that cap the task, if its driver is told to enforce them.
    pub(super) fn hard_limit_mhz(&self) -> Option<u64> {
        let setting = &self.config.cpu_hard_limit;
        ((*setting == true || *setting == "true") && self.resources.cores == 0).then_some(self.resources.cpu_mhz)
    }
}

impl Group {
    /// What one allocation would hold on a node. `None` if the node has too few cores.
    pub(super) fn demand_on(&self, capacity: &Capacity, scheduler: Version) -> Option<Demand> {
        let of_task = |task: &Task| {
            let (cores, memory_mb) = (task.resources.cores, task.resources.memory_mb);
            let cpu_mhz = if cores == 0 { task.resources.cpu_mhz } else { capacity.cost_of_cores(cores)? };
            Some((
                task.lifecycle.phase().unwrap_or(Phase::Main),
                Demand { cpu_mhz, cores, memory_mb, ..Demand::default() },
            ))
        };
        let demand = cost::of_allocation(self.tasks.iter().map(of_task).collect::<Option<Vec<_>>>()?, scheduler);
        (demand.cores <= capacity.cpus.unwrap_or(0)).then_some(demand)
    }
}

/// The jobs that run, or can be started without a change: periodic and parameterized ones too.
pub struct Jobs {
    pub all: Vec<Job>,
    /// The version of Nomad that places them.
    pub scheduler: Version,
    /// Why some jobs are missing, if so.
    pub unread: Option<ApiError>,
}

impl Jobs {
    pub(super) fn read(client: &Client, scheduler: Version) -> Self {
        let mut listed = Vec::new();
        let listing = client.each("/v1/jobs", &[("namespace", "*")], |job: Job| {
            if !job.stop && job.status != "dead" {
                listed.push(job);
            }
        });
        // Nomad leaves out of that list, without a word, the namespaces in which the token lacks `list-jobs`.
        let refusal = client.get_bytes("/v1/jobs", &[("namespace", NO_SUCH_NAMESPACE), ("per_page", "1")]).err();
        let refusal = refusal.filter(|error| matches!(error, ApiError::Forbidden { .. }));
        let mut jobs = Self { all: Vec::new(), scheduler, unread: listing.err().or(refusal) };
        let read = |job: &Job| client.get(&format!("/v1/job/{}", encoded(&job.id)), &[("namespace", &job.namespace)]);
        for answer in client.for_all(&listed, read) {
            match answer {
                Ok(job) => jobs.all.push(job),
                // It was purged after the list was read.
                Err(ApiError::Status { status: 404, .. }) => {}
                Err(error) => jobs.unread = Some(error),
            }
        }
        jobs
    }

    /// Each task group that is not scaled to zero, with its job.
    pub(super) fn groups(&self) -> impl Iterator<Item = (&Job, &Group)> {
        let all = self.all.iter().flat_map(|job| job.task_groups.iter().map(move |group| (job, group)));
        all.filter(|(_, group)| group.count != Some(0))
    }

    /// The names of the node properties that any constraint reads.
    pub fn properties(&self) -> BTreeSet<String> {
        let constraints = self.groups().flat_map(|(job, group)| job.constraints_on(group));
        constraints.flat_map(Constraint::properties).map(str::to_owned).collect()
    }
}
