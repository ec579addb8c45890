//! Quotas: writing their specifications, and checking use against them.

mod check;
mod cost;
pub(crate) mod gate;
mod job;
mod scheduler;
pub(crate) mod sizing;
mod spec;
mod usage;

pub(crate) use cost::Demand;
pub(crate) use job::Job;
pub(crate) use spec::{DeviceLabel, Limit, Spec};
pub(crate) use usage::{UsageReport, usage};

use crate::nomad::api::{ApiError, Client, encoded};

#[derive(Debug, thiserror::Error)]
pub(crate) enum QuotaError {
    #[error("{0}")]
    Api(#[from] ApiError),
    #[error("{0}")]
    Job(#[from] job::JobError),
    #[error("Nomad has no namespace {0}")]
    NoSuchNamespace(String),
    #[error("no namespace is named")]
    NoNamespace,
    #[error("the job is for namespace {job}, not {asked}")]
    OtherNamespace { job: String, asked: String },
    #[error("the quota has no limit for region {0}")]
    NoLimit(String),
    #[error("the quota has limits for several regions")]
    SeveralRegions,
}

/// Nomad lists no allocations for a misspelt namespace, which would pass any check.
fn require_namespace(client: &Client, namespace: &str) -> Result<(), QuotaError> {
    match client.get_bytes(&format!("/v1/namespace/{}", encoded(namespace)), &[]) {
        Err(ApiError::Status { status: 404, .. }) => Err(QuotaError::NoSuchNamespace(namespace.into())),
        // Any other fault will be the next request's too.
        Ok(_) | Err(ApiError::Status { .. } | ApiError::Forbidden { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
