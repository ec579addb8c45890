//! Compares resource usage with a quota limit.

use schemars::JsonSchema;
use serde::Serialize;

use super::Limit;
use crate::scheduler::Demand;

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct QuotaFinding {
    pub region: String,
    /// Null for a limit on the whole region.
    pub node_pool: Option<String>,
    /// `cpu`, `cores`, `memory`, `memory_max`, or `device LABEL`.
    pub resource: String,
    /// Null for unlimited. Here 0 always means that none is allowed.
    pub allowed: Option<u64>,
    pub used: u64,
    /// With the job in place of its present allocations. Null without a job.
    pub with_job: Option<u64>,
    pub over: bool,
}

/// Compares usage with each limit. With a job only `with_job` counts, so an update that gets back under quota passes.
pub fn check(limit: &Limit, used: &Demand, with_job: Option<&Demand>) -> Vec<QuotaFinding> {
    let finding = |resource: String, allowed: Option<u64>, amount: &dyn Fn(&Demand) -> u64| QuotaFinding {
        region: limit.region.clone(),
        node_pool: None,
        resource,
        allowed,
        used: amount(used),
        with_job: with_job.map(amount),
        over: allowed.is_some_and(|allowed| amount(with_job.unwrap_or(used)) > allowed),
    };
    let allowed =
        |amount: Option<i64>| amount.filter(|amount| *amount != 0).map(|amount| u64::try_from(amount).unwrap_or(0));
    let mut findings = vec![
        finding("cpu".into(), allowed(limit.cpu), &|demand| demand.cpu_mhz),
        finding("memory".into(), allowed(limit.memory), &|demand| demand.memory_mb),
    ];
    findings.extend(allowed(limit.cores).map(|cores| finding("cores".into(), Some(cores), &|demand| demand.cores)));
    findings.extend(
        allowed(limit.memory_max).map(|max| finding("memory_max".into(), Some(max), &|demand| demand.memory_max_mb)),
    );
    for (label, count) in &limit.devices {
        // A request for any GPU may be given this model, so it counts against this limit.
        let matching = |demand: &Demand| {
            demand
                .devices
                .iter()
                .filter(|(other, _)| other.overlaps(label))
                .fold(0u64, |sum, (_, count)| sum.saturating_add(*count))
        };
        findings.push(finding(format!("device {label}"), Some(*count), &matching));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_is_unlimited_for_cpu_and_forbidden_for_devices() {
        let used =
            Demand { cpu_mhz: 500, devices: [("nvidia/gpu/T4".parse().unwrap(), 1)].into(), ..Demand::default() };
        let over = |cpu, gpus| {
            let limit = Limit { cpu: Some(cpu), devices: vec![("gpu".parse().unwrap(), gpus)], ..Limit::default() };
            check(&limit, &used, None)
                .into_iter()
                .filter(|finding| finding.over)
                .map(|finding| finding.resource)
                .collect::<Vec<_>>()
        };
        assert_eq!(over(0, 0), ["device gpu"]);
        assert_eq!(over(-1, 1), ["cpu"]);
        assert_eq!(over(499, 1), ["cpu"]);
        assert!(over(500, 1).is_empty());
    }
}
