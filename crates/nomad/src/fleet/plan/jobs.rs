//! The cluster's jobs, as the API lists them.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::api::types::Row;
use crate::api::{ApiError, Client, encoded};
use crate::scheduler::job::{Group, Job};
use crate::scheduler::{Allocations, rights};
use crate::{Version, scheduler};

/// A row of `/v1/jobs`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Listed {
    #[serde(rename = "ID")]
    id: String,
    namespace: String,
    status: String,
    stop: bool,
}

impl Row for Listed {
    fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.id)
    }
}

/// The jobs that run, or can be started without a change: periodic and parameterized ones too.
pub struct Jobs {
    pub all: Vec<Job>,
    /// The version of Nomad that places them.
    pub scheduler: Version,
    /// Why some jobs are missing, if so.
    pub unread: Option<String>,
}

impl Jobs {
    pub(super) fn read(client: &Client) -> Self {
        Self::read_some(client, |_| true)
    }

    /// The jobs that reserve cores. Of those that run, the allocations show it, so that most need not be read.
    pub fn reserving_cores(client: &Client, allocations: &Allocations) -> Vec<Job> {
        let mut has_cores: BTreeMap<(&str, &str), bool> = BTreeMap::new();
        for (group, held) in allocations.groups() {
            *has_cores.entry((&group.namespace, &group.job)).or_default() |= held.cores > 0;
        }
        let may_reserve =
            |job: &Listed| job.status == "pending" || has_cores.get(&(&*job.namespace, &*job.id)) != Some(&false);
        Self::read_some(client, may_reserve).all.into_iter().filter(Job::reserves_cores).collect()
    }

    fn read_some(client: &Client, is_wanted: impl Fn(&Listed) -> bool) -> Self {
        let mut listed = Vec::new();
        let listing = client.each("/v1/jobs", &[("namespace", "*")], |job: Listed| {
            if !job.stop && job.status != "dead" && is_wanted(&job) {
                listed.push(job);
            }
        });
        let unread = listing.err().map(|error| error.to_string()).or_else(|| rights::JOBS.hidden(client));
        let mut jobs = Self { all: Vec::new(), scheduler: scheduler::version(client), unread };
        let read = |job: &Listed| {
            let path = format!("/v1/job/{}", encoded(&job.id));
            let json = client.get(&path, &[("namespace", &job.namespace)])?;
            Job::from_json(json).map_err(|error| client.malformed(&path, &error))
        };
        for answer in client.for_all(&listed, read) {
            match answer {
                Ok(job) => jobs.all.push(job),
                // It was purged after the list was read.
                Err(ApiError::Status { status: 404, .. }) => {}
                Err(error) => jobs.unread = Some(error.to_string()),
            }
        }
        jobs
    }

    /// Each task group that is not scaled to zero, with its job.
    pub(super) fn groups(&self) -> impl Iterator<Item = (&Job, &Group)> {
        let all = self.all.iter().flat_map(|job| job.groups.iter().map(move |group| (job, group)));
        all.filter(|(_, group)| group.count != Some(0))
    }
}
