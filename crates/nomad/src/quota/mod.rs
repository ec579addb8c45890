//! Quotas: writing their specifications, and checking use against them.

mod check;
pub mod gate;
mod job;
pub mod sizing;
mod spec;
mod usage;

pub use job::Job;
pub use spec::{Limit, Spec};
use truehz_core::advice::{Advice, Advise};
pub use usage::{UsageReport, usage};

use crate::api::{ApiError, Client};

#[derive(Debug, thiserror::Error)]
pub enum QuotaError {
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

impl Advise for QuotaError {
    fn advice(&self) -> Advice {
        match self {
            Self::Api(error) => error.advice(),
            Self::NoNamespace => Advice::Usage(Some("Name one namespace, with --namespace or NOMAD_NAMESPACE".into())),
            Self::SeveralRegions => Advice::Usage(Some("Name the job's with --region".into())),
            Self::OtherNamespace { .. } => Advice::Usage(None),
            Self::Job(_) | Self::NoSuchNamespace(_) | Self::NoLimit(_) => Advice::InMessage,
        }
    }
}

/// Nomad lists no allocations for a misspelt namespace, which would pass any check.
fn require_namespace(client: &Client, namespace: &str) -> Result<(), QuotaError> {
    if client.may_have_namespace(namespace)? { Ok(()) } else { Err(QuotaError::NoSuchNamespace(namespace.into())) }
}
