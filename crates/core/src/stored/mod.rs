//! The formats that users keep, with their migrations. Older forms end here: the rest of the code knows only today's types.

pub mod capture;
pub(crate) mod former_kind;
pub mod report;
pub mod samples;
pub mod sheet;

pub mod summary;
