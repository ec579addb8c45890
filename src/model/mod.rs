//! Plain data, which every other module may use.

#[cfg(feature = "cli")]
pub(crate) mod advice;
pub(crate) mod cpuset;
pub(crate) mod measurement;
pub(crate) mod stats;
pub(crate) mod text;
pub(crate) mod units;
pub(crate) mod warning;

/// The version of every JSON document that truehz prints. Keys may be added without a new one.
pub(crate) const SCHEMA: u32 = 1;

/// This release, as reports name it.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
