//! One file for each way of showing a result. Nothing here decides anything.

pub(crate) mod apply;
pub(crate) mod bench;
mod chart;
pub(crate) mod compare;
mod csv;
pub(crate) mod fleet;
pub(crate) mod gpu;
pub(crate) mod hcl;
pub(crate) mod layout;
pub(crate) mod plan;
pub(crate) mod prometheus;
pub(crate) mod quota;
pub(crate) mod sheet;
pub(crate) mod status;
mod svg;
pub(crate) mod table;

pub(crate) use crate::model::text::json;
