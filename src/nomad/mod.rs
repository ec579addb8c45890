//! Everything that knows Nomad: how it detects a CPU total, its configuration files, its API, and the commands that
//! work on a node or a cluster.

#[cfg(feature = "cli")]
#[cfg_attr(not(feature = "nomad-api"), expect(dead_code, reason = "no request can be sent"))]
pub(crate) mod api;
pub(crate) mod detect;
mod diagnosis;
#[cfg(feature = "cli")]
pub(crate) mod fleet;
#[cfg(feature = "cli")]
pub(crate) mod hcl;
#[cfg(feature = "cli")]
pub(crate) mod meta;
#[cfg(feature = "cli")]
pub(crate) mod provision;
#[cfg(feature = "cli")]
pub(crate) mod quota;
#[cfg(feature = "cli")]
pub(crate) mod scheduler;
#[cfg(feature = "cli")]
pub(crate) mod stored_policy;
#[cfg(feature = "cli")]
pub(crate) mod variables;
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command uses it"))]
mod version;

pub(crate) use detect::report;
pub(crate) use version::Version;
