//! Core.

pub mod assessment;
pub mod bench;
pub mod check;
pub mod gpu;
pub mod host;
pub mod input;
pub mod judge;
pub mod machine;
pub mod rating;
pub mod series;
pub mod sheet;
pub mod stored;
pub mod sys;
pub mod text;
pub mod warning;
pub mod watch;
pub mod words;

/// An error that comes from what was asked for, and not from the machine or a file. The command exits 2 for it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadUsage(pub String);

/// The version of every JSON document that truehz prints. Keys may be added without a new one.
pub const SCHEMA: u32 = 1;
/// This release, as reports name it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
