//! The resources that a job would hold, from `nomad job run -output`. Where an amount is uncertain, the larger counts.

use anyhow::{Result, anyhow, bail};
use truehz_core::json;
use truehz_core::text::{self, printable};

use crate::Version;
use crate::fleet::Node;
use crate::scheduler::job::{Group, Job, Region, Task};
use crate::scheduler::{Demand, DeviceLabel};

/// The resources that no quota counted here limits. Any other unknown key may be one that truehz would fail to count.
const UNCOUNTED_RESOURCES: [&str; 4] = ["diskmb", "iops", "networks", "numa"];

/// The error for a file that holds no job.
fn not_job(cause: impl ToString) -> anyhow::Error {
    anyhow!("it is not a job in JSON ({}). Make it with `nomad job run -output`", printable(&cause.to_string()))
}

fn uncountable(what: &str, name: &str) -> anyhow::Error {
    anyhow!("the job has the {what} \"{}\", which truehz cannot count", printable(name))
}

fn check_countable(Task { resources, lifecycle, .. }: &Task) -> Result<()> {
    if let Some(key) = resources.others.keys().find(|key| !UNCOUNTED_RESOURCES.contains(&key.as_str())) {
        return Err(uncountable("resource", key));
    }
    if let Some(device) = resources.devices.iter().find(|device| device.name.parse::<DeviceLabel>().is_err()) {
        return Err(uncountable("device", &device.name));
    }
    lifecycle.phase().map(drop).ok_or_else(|| uncountable("lifecycle hook", &lifecycle.hook))
}

/// The group's count. The region's count applies only if the group has none of its own.
fn count_of(group: &Group, region: Option<&Region>) -> u64 {
    let regional = if group.count.unwrap_or(0) == 0 { region.and_then(|region| region.count) } else { None };
    regional.or(group.count).or(group.scaling.min).unwrap_or(1)
}

impl Job {
    /// Reads a job that has not been submitted. Fails if truehz cannot count all of it.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // Once it is known to be an object, and so no token, an error may quote its values.
        let document = json::parse::<serde_json::Map<_, _>>(&text::decode(bytes)).map_err(not_job)?.into();
        let mut job = Self::from_json(document).map_err(not_job)?;
        job.complete();
        if job.id.is_empty() || job.groups.is_empty() {
            return Err(not_job("it has no ID or no TaskGroups"));
        }
        if job.groups.iter().any(|group| group.tasks.is_empty()) {
            return Err(not_job("a group has no Tasks"));
        }
        if !["", "service", "batch", "system", "sysbatch"].contains(&job.kind.as_str()) {
            return Err(uncountable("type", &job.kind));
        }
        job.tasks().try_for_each(check_countable)?;
        Ok(job)
    }

    /// The names of the job's regions. Empty unless it is a multiregion job.
    pub(super) fn regions(&self) -> Vec<&str> {
        self.multiregion.regions.iter().map(|region| region.name.as_str()).collect()
    }

    /// Whether its demand depends on the cluster's nodes.
    pub(super) fn needs_nodes(&self) -> bool {
        self.runs_on_every_node() || self.reserves_cores()
    }

    /// Whether the job may run on a node: any ready, eligible one in its datacenters and pool. Ignores constraints.
    fn may_use(&self, region: Option<&Region>, node: &Node) -> bool {
        let datacenters =
            region.map(|region| &region.datacenters).filter(|own| !own.is_empty()).unwrap_or(&self.datacenters);
        node.is_open_to(datacenters, self.pool_in(region))
    }

    fn pool_in<'a>(&'a self, region: Option<&'a Region>) -> &'a str {
        region.map(|region| &region.node_pool).filter(|own| !own.is_empty()).unwrap_or(&self.node_pool)
    }

    /// Whether the job may be placed in a node pool. One for the pool `all` may be placed in any.
    pub(super) fn may_use_pool(&self, region: &str, pool: &str) -> bool {
        match self.pool_in(self.multiregion.regions.iter().find(|own| own.name == region)) {
            _ if pool == "all" => true,
            "" => pool == "default",
            own => own == pool || own == "all",
        }
    }

    /// The resources that the job would hold in one region. `nodes` are that region's nodes.
    pub fn demand(&self, region: &str, nodes: &[&Node], scheduler: Version) -> Result<Demand> {
        let own = self.multiregion.regions.iter().find(|own| own.name == region);
        if own.is_none() && !self.multiregion.regions.is_empty() {
            bail!("the job is for several regions, and {} is not one of them", printable(region));
        }
        let nodes: Vec<&Node> = nodes.iter().copied().filter(|node| self.may_use(own, node)).collect();
        let places = if self.runs_on_every_node() { nodes.len() as u64 } else { 1 };
        let dearest = |cores| nodes.iter().filter_map(|node| node.capacity()?.cost_of_cores(cores)).max();
        let mut demand = Demand::default();
        for group in &self.groups {
            let Some(one) = group.demand(dearest, scheduler) else {
                let cores = group.tasks.iter().map(|task| task.resources.cores).max().unwrap_or(0);
                bail!("no open node of the job's datacenters and pool has {cores} cores, so their cost is unknown");
            };
            demand.add(&one, count_of(group, own).saturating_mul(places));
        }
        Ok(demand)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand_on(version: &str, job: &str) -> Result<Demand> {
        Job::parse(format!(r#"{{"Job": {{"ID": "a", {job}}}}}"#).as_bytes())?.demand(
            "eu",
            &[],
            version.parse().unwrap(),
        )
    }

    fn demand(job: &str) -> Result<Demand> {
        demand_on("current", job)
    }

    #[test]
    fn older_schedulers_keep_sidecars_to_the_end_and_the_oldest_miss_poststart_tasks() {
        let job = r#""TaskGroups": [{"Tasks": [
            {"Resources": {"CPU": 100, "MemoryMB": 10}},
            {"Resources": {"CPU": 20, "MemoryMB": 20}, "Lifecycle": {"Hook": "prestart", "Sidecar": true}},
            {"Resources": {"CPU": 3, "MemoryMB": 10}, "Lifecycle": {"Hook": "poststart"}},
            {"Resources": {"CPU": 1, "MemoryMB": 300}, "Lifecycle": {"Hook": "poststop"}}]}]"#;
        let on = |version| demand_on(version, job).map(|found| (found.cpu_mhz, found.memory_mb)).unwrap();
        assert_eq!(["1.9.1", "1.9.3", "1.9.4"].map(on), [(120, 320), (123, 320), (123, 300)]);
    }

    #[test]
    fn defaults_counts_and_sidecars_are_as_nomad_fills_them_in() {
        let found = demand(
            r#""TaskGroups": [
            {"Count": 3, "Tasks": [{"Resources": {"Cpu": 500, "MemoryMB": null, "Devices": [{"Name": "gpu", "Count": null}]}}]},
            {"Count": null, "Tasks": [{"Resources": null}], "Services": [{"Connect": {"SidecarService": {}}}, {"Connect": null}]},
            {"Count": 0, "Tasks": [{"Resources": {"CPU": 9000}}]}]"#,
        )
        .unwrap();
        assert_eq!((found.cpu_mhz, found.memory_mb), (1500 + 100 + 250, 900 + 300 + 128));
        assert_eq!(found.devices, [("gpu".parse().unwrap(), 3)].into());
    }

    #[test]
    fn each_amount_is_that_of_its_largest_phase_with_the_secrets_folder() {
        let found = demand(
            r#""TaskGroups": [{"Tasks": [
            {"Resources": {"CPU": 900, "MemoryMB": 10}, "Lifecycle": {"Hook": "prestart"}},
            {"Resources": {"CPU": 50, "MemoryMB": 20}, "Lifecycle": {"Hook": "prestart", "Sidecar": true}},
            {"Resources": {"CPU": 200, "MemoryMB": 100, "SecretsMB": 7}},
            {"Resources": {"CPU": 200, "MemoryMB": 30}, "Lifecycle": {"Hook": "poststart"}},
            {"Resources": {"CPU": 100, "MemoryMB": 40, "MemoryMaxMB": 999}, "Lifecycle": {"Hook": "poststop"}}]}]"#,
        )
        .unwrap();
        assert_eq!((found.cpu_mhz, found.memory_mb, found.memory_max_mb), (950, 157, 999));
    }

    #[test]
    fn a_region_gives_its_count_to_groups_that_have_none() {
        let job = r#""Multiregion": {"Regions": [{"Name": "us", "Count": 1}, {"Name": "eu", "Count": 10}]},
            "TaskGroups": [{"Count": 0, "Tasks": [{}]}, {"Count": 2, "Tasks": [{}]}]"#;
        assert_eq!(demand(job).unwrap().cpu_mhz, 1200);
        assert!(demand(&job.replace("eu", "asia")).unwrap_err().to_string().contains("eu is not one of them"));
    }

    #[test]
    fn what_is_not_understood_is_not_free() {
        for (job, fault) in [
            (r#""TaskGroups": [{"Tasks": [{"Resources": {"Memory": 9000}}]}]"#, "memory"),
            (r#""TaskGroups": [{"Tasks": [{"Resources": {"CPU": "9000"}}]}]"#, "9000"),
            (r#""TaskGroups": [{"Tasks": [{"Resources": {"Cores": 2}}]}]"#, "2 cores"),
            (r#""TaskGroups": [{"Tasks": [{"Lifecycle": {"Hook": "later"}}]}]"#, "later"),
            (r#""TaskGroups": [{"Task": [{}]}]"#, "no Tasks"),
            (r#""TaskGroups": [{"Count": -1, "Tasks": [{}]}]"#, "-1"),
            (r#""Type": "daemon", "TaskGroups": [{"Tasks": [{}]}]"#, "daemon"),
        ] {
            assert!(demand(job).unwrap_err().to_string().contains(fault), "{job}");
        }
    }
}
