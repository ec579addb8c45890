//! Everything that knows Nomad: its detection rule, its configuration and its API.

#[cfg(feature = "cli")]
pub(crate) mod api;
pub(crate) mod detect;
#[cfg(feature = "cli")]
pub(crate) mod hcl;
mod version;

pub(crate) use detect::{DetectedFrom, Detection};
pub(crate) use version::Version;
