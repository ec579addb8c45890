//! The formats that users keep, with their migrations. Older forms end here.

pub mod known;
pub mod report;
pub mod samples;
