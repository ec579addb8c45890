//! One batch of a survey, as a `sysbatch` job.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::json;
use truehz_core::text;

use super::{Program, Survey, Surveyed};
use crate::api::types::{Allocation, Evaluation};
use crate::api::{ApiError, Client, encoded};
use crate::fleet::Node;

const TASK: &str = "truehz";
/// A run takes about 8 MB, and under 1 MB more for each CPU.
const MEMORY_MB: u64 = 48;
const POLL: Duration = Duration::from_millis(500);
/// This many polls in a row may fail before the survey gives up.
const FAILED_POLLS: u32 = 5;

pub(super) struct Batch<'a> {
    pub survey: &'a Survey,
    pub id: String,
    pub nodes: Vec<&'a Node>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(survey: &'a Survey, nodes: Vec<&'a Node>) -> Self {
        Self { survey, id: format!("truehz-survey-{:08x}", fastrand::u32(..)), nodes }
    }

    /// As the API takes it. Its priority is the lowest, so that it can evict nothing.
    pub(super) fn to_json(&self) -> serde_json::Value {
        let survey = self.survey;
        let (command, artifacts) = match &survey.program {
            Program::Path(path) => (path.as_str(), json!([])),
            Program::Artifact(url) => (
                "${NOMAD_TASK_DIR}/truehz",
                json!([{ "GetterSource": url, "GetterMode": "file", "RelativeDest": "local/truehz" }]),
            ),
        };
        let duration = format!("{}ms", survey.duration.as_millis());
        let load = survey.load.to_string();
        let arguments = [
            "--settings",
            "none",
            "--format",
            "json",
            "--cpus",
            "all",
            "--work",
            "--duration",
            &duration,
            "--load",
            &load,
        ];
        let ids: Vec<&str> = self.nodes.iter().map(|node| node.id.as_str()).collect();
        let most_cpus = self.nodes.iter().filter_map(|node| node.cpus).max().unwrap_or(0);
        let mut job = json!({
            "ID": self.id, "Name": self.id, "Namespace": survey.namespace, "Type": "sysbatch", "Priority": 1,
            "Datacenters": self.nodes.iter().map(|node| &node.datacenter).collect::<BTreeSet<_>>(),
            "Constraints": [{ "LTarget": "${node.unique.id}", "Operand": "set_contains_any", "RTarget": ids.join(",") }],
            "TaskGroups": [{
                "Name": TASK,
                "RestartPolicy": { "Attempts": 0, "Mode": "fail" },
                "EphemeralDisk": { "SizeMB": 20 },
                "Tasks": [{
                    "Name": TASK, "Driver": survey.driver, "Artifacts": artifacts,
                    "Config": { "command": command, "args": arguments },
                    "Resources": { "CPU": survey.task_mhz, "MemoryMB": MEMORY_MB + most_cpus },
                    "LogConfig": { "MaxFiles": 1, "MaxFileSizeMB": 10 },
                }],
            }],
        });
        // Servers before 1.6 have no pools.
        if self.nodes.iter().any(|node| node.pool() != "default") {
            job["NodePool"] = "all".into();
        }
        json!({ "Job": job })
    }

    fn job_path(&self, tail: &str) -> String {
        format!("/v1/job/{}{tail}", encoded(&self.id))
    }

    fn poll(&self, client: &Client) -> Result<(Vec<Evaluation>, Vec<Allocation>), ApiError> {
        let query = [("namespace", self.survey.namespace.as_str())];
        // In this order: once an evaluation is complete, its allocations exist.
        let evaluations: Option<_> = client.get(&self.job_path("/evaluations"), &query)?;
        let allocations: Option<_> = client.get(&self.job_path("/allocations"), &query)?;
        Ok((evaluations.unwrap_or_default(), allocations.unwrap_or_default()))
    }

    fn log(&self, client: &Client, allocation: &Allocation, stream: &str) -> Result<Vec<u8>, ApiError> {
        let query = [
            ("namespace", self.survey.namespace.as_str()),
            ("task", TASK),
            ("type", stream),
            ("plain", "true"),
            ("origin", "start"),
        ];
        client.get_bytes(&format!("/v1/client/fs/logs/{}", encoded(&allocation.id)), &query)
    }

    fn result_of(&self, client: &Client, allocation: &Allocation) -> Result<Surveyed, ApiError> {
        if allocation.client_status == "complete" {
            return Ok(Surveyed::from_output(&self.log(client, allocation, "stdout")?));
        }
        let stderr =
            self.log(client, allocation, "stderr").ok().and_then(|log| text::name(text::decode(&log).lines().next()?));
        let events = allocation.task_states.values().flat_map(|state| state.events.iter());
        let event = events
            .rev()
            .find(|event| event.kind.contains("Fail") || event.kind == "Terminated")
            .map(|event| event.display_message.clone());
        let reasons: Vec<String> = [event, stderr].into_iter().flatten().collect();
        Ok(Surveyed::failed(if reasons.is_empty() {
            format!("{}: {}", allocation.client_status, allocation.client_description)
        } else {
            reasons.join("; ")
        }))
    }

    /// Reads the reports of the tasks that have ended since the last time, so that an interruption loses none.
    fn collect(&self, client: &Client, allocations: &[Allocation], results: &mut BTreeMap<String, Surveyed>) {
        let is_ours = |allocation: &Allocation| self.nodes.iter().any(|node| node.id == allocation.node_id);
        let ended: Vec<&Allocation> = allocations
            .iter()
            .filter(|one| one.has_ended() && is_ours(one) && !results.contains_key(&one.node_id))
            .collect();
        for (allocation, result) in
            ended.iter().zip(client.for_all(&ended, |allocation| self.result_of(client, allocation)))
        {
            let result =
                result.unwrap_or_else(|error| Surveyed::failed(format!("its report could not be read: {error}")));
            results.insert(allocation.node_id.clone(), result);
        }
    }

    /// Adds a result for each of its nodes, by their ids. `on_progress` is told how many results there are.
    pub(super) fn gather(
        &self,
        client: &Client,
        results: &mut BTreeMap<String, Surveyed>,
        on_progress: &mut dyn FnMut(usize),
    ) -> Result<(), ApiError> {
        let began = Instant::now();
        let mut failed_polls = 0;
        let (evaluations, allocations) = loop {
            match self.poll(client) {
                Ok((evaluations, allocations)) => {
                    self.collect(client, &allocations, results);
                    on_progress(results.len());
                    let is_scheduled =
                        !evaluations.is_empty() && evaluations.iter().all(|evaluation| evaluation.status != "pending");
                    if (is_scheduled && allocations.iter().all(Allocation::has_ended))
                        || began.elapsed() >= self.survey.duration + self.survey.wait
                    {
                        break (evaluations, allocations);
                    }
                    failed_polls = 0;
                }
                Err(error @ (ApiError::Forbidden { .. } | ApiError::Cancelled)) => return Err(error),
                Err(error) if failed_polls >= FAILED_POLLS => return Err(error),
                Err(_) => failed_polls += 1,
            }
            client.pause(POLL)?;
        };
        for node in &self.nodes {
            let reason = match allocations.iter().find(|allocation| allocation.node_id == node.id) {
                Some(allocation) => format!("its task was still {} when the wait ended", allocation.client_status),
                None => why_not_placed(&evaluations),
            };
            results.entry(node.id.clone()).or_insert_with(|| Surveyed::failed(reason));
        }
        Ok(())
    }

    pub(super) fn register(&self, client: &Client) -> Result<(), ApiError> {
        client.put("/v1/jobs", &[("namespace", &self.survey.namespace)], &self.to_json())
    }

    pub(super) fn purge(&self, client: &Client) -> Result<(), ApiError> {
        match client.delete(&self.job_path(""), &[("namespace", &self.survey.namespace), ("purge", "true")]) {
            Err(ApiError::Status { status: 404, .. }) => Ok(()),
            removed => removed,
        }
    }
}

fn why_not_placed(evaluations: &[Evaluation]) -> String {
    let mut causes = BTreeSet::new();
    for failure in evaluations.iter().flat_map(|evaluation| evaluation.failures.values()) {
        causes.extend(failure.dimension_exhausted.keys().map(|name| format!("{name} exhausted")));
        causes.extend(
            failure.constraint_filtered.keys().filter(|constraint| !constraint.contains("node.unique.id")).cloned(),
        );
    }
    if causes.is_empty() {
        return "Nomad had not placed the job there when the wait ended".into();
    }
    format!("Nomad could not place the job ({})", Vec::from_iter(causes).join(", "))
}
