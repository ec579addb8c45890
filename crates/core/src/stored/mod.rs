//! Encodes and decodes the formats that users keep, with their migrations. Older forms end here: the rest of the code knows only today's types.

pub mod capture;
pub mod report;
pub mod samples;
pub mod sheet;

pub mod summary;
