//! Quotas: writing their specifications, and checking use against them.

mod check;
pub mod gate;
mod job;
pub mod sizing;
mod spec;
mod usage;

use anyhow::{Result, ensure};
pub use spec::{Limit, Spec};
pub use usage::{UsageReport, usage};

use crate::api::Client;

/// Nomad lists no allocations for a misspelt namespace, which would pass any check.
fn require_namespace(client: &Client, namespace: &str) -> Result<()> {
    ensure!(client.may_have_namespace(namespace)?, "Nomad has no namespace {namespace}");
    Ok(())
}
