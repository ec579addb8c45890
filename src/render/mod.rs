//! One file for each way of showing a result. Nothing here decides anything.

pub(crate) mod advice;
pub(crate) mod apply;
pub mod bench;
mod chart;
pub(crate) mod check;
pub mod claims;
pub mod comparison;
mod cpus;
pub(crate) mod csv;
pub mod env;
pub mod fleet;
pub mod gpu;
mod grid;
pub mod hcl;
pub mod layout;
mod limits;
mod markdown;
mod picture;
pub mod plan;
pub mod prometheus;
pub mod quota;
pub mod runs_over_time;
pub mod sheet;
pub mod status;
mod svg;
pub mod table;
pub mod versus;
pub mod watch;

pub use truehz_core::text::json;
