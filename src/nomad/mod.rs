//! Everything that knows Nomad: its detection rule, its configuration and its API.

pub(crate) mod api;
pub(crate) mod apply;
mod detect;
pub(crate) mod fleet;
pub(crate) mod hcl;
pub(crate) mod quota;
mod version;

pub(crate) use detect::{DetectedFrom, Detection};
pub(crate) use version::Version;
