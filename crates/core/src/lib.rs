//! Core.

pub mod advice;
pub mod bench;
pub mod gpu;
pub mod health;
pub mod host;
pub mod machine;
pub mod rating;
pub mod report;
pub mod sheet;
pub mod stored;
pub mod sys;
pub mod text;
pub mod warning;
pub mod watch;
pub mod words;

/// The version of every JSON document that truehz prints. Keys may be added without a new one.
pub const SCHEMA: u32 = 1;
/// This release, as reports name it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
