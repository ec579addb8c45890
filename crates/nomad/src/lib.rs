//! Everything that knows Nomad: how it detects a CPU total, its configuration files, its API, and the commands that
//! work on a node or a cluster.
#[cfg_attr(not(feature = "api"), expect(dead_code, reason = "no request can be sent"))]
pub mod api;
pub mod detect;
mod detection;
mod diagnosis;
pub mod fleet;
pub mod hcl;
pub mod provision;
pub mod quota;
mod report;
pub mod scheduler;
pub mod stored;
pub mod variables;
mod version;

pub use detection::{DetectedFrom, Detection};
pub use report::Report;
pub use version::Version;
