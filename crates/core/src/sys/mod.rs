//! Files: limited reads, atomic writes, locks, and files of environment variables.

pub mod atomic;
pub mod env_file;
pub mod files;
pub mod lock;
