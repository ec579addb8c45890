//! Measures every node by running truehz there as a `sysbatch` job.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Node;
use crate::model::text;
use crate::model::units::Mhz;
use crate::nomad::api::types::{Allocation, Evaluation};
use crate::nomad::api::{ApiError, Client, encoded};

const TASK: &str = "truehz";
const MEMORY_MB: u64 = 64;
const POLL: Duration = Duration::from_millis(500);
/// This many polls in a row may fail before the survey gives up, as during a leader election.
const FAILED_POLLS: u32 = 5;

/// Where the nodes get truehz from.
pub(crate) enum Program {
    Path(String),
    Artifact(String),
}

pub(crate) struct Survey {
    pub id: String,
    pub namespace: String,
    pub program: Program,
    pub driver: String,
    pub arguments: Vec<String>,
    pub task_mhz: u64,
    /// How long to wait for the nodes.
    pub wait: Duration,
}

/// What one node measured, or why it did not.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Surveyed {
    /// For all of the node's online CPUs, also where the task was given fewer.
    pub total_compute_mhz: Option<Mhz>,
    pub mhz_per_cpu: Option<Mhz>,
    pub confidence: Option<String>,
    /// The kinds of core that truehz found there.
    pub model: Option<String>,
    /// The codes of its warnings.
    pub warnings: Vec<String>,
    pub error: Option<String>,
}

#[derive(Deserialize)]
struct NodeReport {
    confidence: String,
    machine: NodeMachine,
    kinds: Vec<NodeKind>,
    cpus: Vec<NodeCpu>,
    warnings: Vec<NodeWarning>,
}

#[derive(Deserialize)]
struct NodeMachine {
    online_cpus: u16,
}

#[derive(Deserialize)]
struct NodeKind {
    name: String,
}

#[derive(Deserialize)]
struct NodeCpu {
    rated_mhz: Option<Mhz>,
}

#[derive(Deserialize)]
struct NodeWarning {
    code: String,
}

impl Surveyed {
    fn failed(reason: impl Into<String>) -> Self {
        Self { error: Some(text::printable(&reason.into())), ..Self::default() }
    }

    fn from_output(stdout: &[u8]) -> Option<Self> {
        let report: NodeReport = serde_json::from_slice(stdout).ok()?;
        let mean = Mhz::sum(report.cpus.iter().map(|cpu| cpu.rated_mhz))?.get() / report.cpus.len() as f64;
        Some(Self {
            total_compute_mhz: Mhz::new(mean * f64::from(report.machine.online_cpus))?.truncated(),
            mhz_per_cpu: Mhz::new(mean)?.truncated(),
            confidence: Some(report.confidence),
            model: text::name(&report.kinds.into_iter().map(|kind| kind.name).collect::<Vec<_>>().join(" + ")),
            warnings: report.warnings.into_iter().map(|warning| warning.code).collect(),
            error: None,
        })
    }

    pub(super) fn trusted_per_cpu(&self) -> Option<Mhz> {
        self.mhz_per_cpu.filter(|_| self.confidence.as_deref() == Some("high"))
    }
}

impl Survey {
    pub(crate) fn fresh_id() -> String {
        format!("truehz-survey-{:08x}", fastrand::u32(..))
    }

    /// The job as the API takes it. Its priority is the lowest, so that it can evict nothing.
    pub(crate) fn job(&self, nodes: &[Node]) -> serde_json::Value {
        let (command, artifacts) = match &self.program {
            Program::Path(path) => (path.as_str(), json!([])),
            Program::Artifact(url) => (
                "${NOMAD_TASK_DIR}/truehz",
                json!([{ "GetterSource": url, "GetterMode": "file", "RelativeDest": "local/truehz" }]),
            ),
        };
        let mut job = json!({
            "ID": self.id, "Name": self.id, "Namespace": self.namespace, "Type": "sysbatch", "Priority": 1,
            "Datacenters": nodes.iter().map(|node| &node.datacenter).collect::<BTreeSet<_>>(),
            "TaskGroups": [{
                "Name": TASK,
                "RestartPolicy": { "Attempts": 0, "Mode": "fail" },
                "EphemeralDisk": { "SizeMB": 20 },
                "Tasks": [{
                    "Name": TASK, "Driver": self.driver, "Artifacts": artifacts,
                    "Config": { "command": command, "args": self.arguments },
                    "Resources": { "CPU": self.task_mhz, "MemoryMB": MEMORY_MB },
                    "LogConfig": { "MaxFiles": 1, "MaxFileSizeMB": 10 },
                }],
            }],
        });
        // Servers before 1.6 have no pools.
        if nodes.iter().any(|node| node.node_pool.as_deref().is_some_and(|pool| pool != "default")) {
            job["NodePool"] = "all".into();
        }
        json!({ "Job": job })
    }

    fn job_path(&self, tail: &str) -> String {
        format!("/v1/job/{}{tail}", encoded(&self.id))
    }

    fn poll(&self, client: &Client) -> Result<(Vec<Evaluation>, Vec<Allocation>), ApiError> {
        let query = [("namespace", self.namespace.as_str())];
        // In this order: once an evaluation is complete, its allocations exist.
        let evaluations: Option<_> = client.get(&self.job_path("/evaluations"), &query)?;
        let allocations: Option<_> = client.get(&self.job_path("/allocations"), &query)?;
        Ok((evaluations.unwrap_or_default(), allocations.unwrap_or_default()))
    }

    fn log(&self, client: &Client, allocation: &Allocation, stream: &str) -> Result<Vec<u8>, ApiError> {
        let query = [
            ("namespace", self.namespace.as_str()),
            ("task", TASK),
            ("type", stream),
            ("plain", "true"),
            ("origin", "start"),
        ];
        client.get_bytes(&format!("/v1/client/fs/logs/{}", encoded(&allocation.id)), &query)
    }

    fn result_of(&self, client: &Client, allocation: &Allocation) -> Result<Surveyed, ApiError> {
        if !allocation.has_ended() {
            return Ok(Surveyed::failed(format!(
                "its task was still {} when the wait ended",
                allocation.client_status
            )));
        }
        if allocation.client_status == "complete" {
            return Ok(Surveyed::from_output(&self.log(client, allocation, "stdout")?)
                .unwrap_or_else(|| Surveyed::failed("its output is not a truehz report")));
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

    fn why_not_placed(&self, node: &Node, evaluations: &[Evaluation]) -> String {
        let failures = evaluations.iter().flat_map(|evaluation| evaluation.failures.values());
        let causes = failures.flat_map(|failure| {
            failure
                .dimension_exhausted
                .keys()
                .map(|name| format!("{name} exhausted"))
                .chain(failure.constraint_filtered.keys().cloned())
        });
        let causes: Vec<String> = causes.collect::<BTreeSet<_>>().into_iter().collect();
        match node.total_compute_mhz {
            _ if node.status != "ready" => format!("the node is {}", node.status),
            _ if !node.eligible => "the node is draining or ineligible".into(),
            _ if !node.healthy_drivers.contains(&self.driver) => {
                format!("the node has no healthy {} driver", self.driver)
            }
            Some(total) if total.saturating_sub(node.reserved_mhz) < self.task_mhz => {
                format!("the node has {total} MHz, too few for any job. Run `truehz apply` there")
            }
            _ if causes.is_empty() => "Nomad had not placed the job there when the wait ended".into(),
            _ => format!("Nomad could not place the job ({})", causes.join(", ")),
        }
    }

    fn gather(
        &self,
        client: &Client,
        nodes: &mut [Node],
        watch: &mut dyn FnMut(usize, usize) -> bool,
    ) -> Result<(), ApiError> {
        let (began, mut failed_polls) = (Instant::now(), 0);
        let (evaluations, allocations) = loop {
            match self.poll(client) {
                Ok((evaluations, allocations)) => {
                    let ended = allocations.iter().filter(|allocation| allocation.has_ended()).count();
                    let is_scheduled =
                        !evaluations.is_empty() && evaluations.iter().all(|evaluation| evaluation.status != "pending");
                    if !watch(ended, allocations.len()) {
                        return Ok(());
                    }
                    if (is_scheduled && ended == allocations.len()) || began.elapsed() >= self.wait {
                        break (evaluations, allocations);
                    }
                    failed_polls = 0;
                }
                Err(error)
                    if failed_polls >= FAILED_POLLS || matches!(error, ApiError::Forbidden { .. }) || !watch(0, 0) =>
                {
                    return Err(error);
                }
                Err(_) => failed_polls += 1,
            }
            std::thread::sleep(POLL);
        };

        let results = client.for_all(&allocations, |allocation| self.result_of(client, allocation));
        let results = results.into_iter().map(|result| {
            result.unwrap_or_else(|error| Surveyed::failed(format!("its report could not be read: {error}")))
        });
        let mut by_node: BTreeMap<&str, Surveyed> =
            allocations.iter().map(|allocation| allocation.node_id.as_str()).zip(results).collect();
        for node in nodes {
            node.survey = Some(
                by_node
                    .remove(node.id.as_str())
                    .unwrap_or_else(|| Surveyed::failed(self.why_not_placed(node, &evaluations))),
            );
        }
        Ok(())
    }

    /// Runs the job and fills in each node's `survey`. `watch` is told how many of how many tasks have ended, and may
    /// return false to stop. The first result is the survey's; the second, that of removing the job, which is always tried.
    pub(crate) fn run(
        &self,
        client: &Client,
        nodes: &mut [Node],
        watch: &mut dyn FnMut(usize, usize) -> bool,
    ) -> (Result<(), ApiError>, Result<(), ApiError>) {
        let namespace = ("namespace", self.namespace.as_str());
        let registered = client.put("/v1/jobs", &[namespace], &self.job(nodes));
        // After a time-out or a server's error, the job may exist all the same.
        if matches!(registered, Err(ApiError::Forbidden { .. } | ApiError::Status { status: ..500, .. })) {
            return (registered, Ok(()));
        }
        let surveyed = registered.and_then(|()| self.gather(client, nodes, watch));
        let remove = || match client.delete(&self.job_path(""), &[namespace, ("purge", "true")]) {
            Err(ApiError::Status { status: 404, .. }) => Ok(()),
            removed => removed,
        };
        (surveyed, remove().or_else(|_| remove()))
    }
}
