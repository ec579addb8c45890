//! Quotas: writing their specifications, and checking use against them.

mod check;
mod job;
mod sizing;
mod spec;
mod usage;

pub(crate) use check::{Finding, check};
pub(crate) use job::Job;
pub(crate) use sizing::{Budget, devices_for, share_of};
pub(crate) use spec::{DeviceLabel, Limit, Spec};
pub(crate) use usage::{Demand, NamespaceUsage, demand_of, usage};
