//! One file for each way of showing a result. Nothing here decides anything.

pub(crate) mod apply;
pub(crate) mod bench;
mod chart;
pub(crate) mod check;
pub(crate) mod claims;
pub(crate) mod comparison;
mod cpus;
mod csv;
pub(crate) mod fleet;
pub(crate) mod gpu;
mod grid;
pub(crate) mod hcl;
pub(crate) mod layout;
mod picture;
pub(crate) mod plan;
pub(crate) mod prometheus;
pub(crate) mod quota;
pub(crate) mod sheet;
pub(crate) mod status;
mod svg;
pub(crate) mod table;
pub(crate) mod watch;

pub(crate) use crate::model::text::json;
