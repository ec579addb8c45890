//! Files: limited reads, atomic writes, locks, interruptions, and files of environment variables.

pub mod atomic;
pub mod env_file;
pub mod files;
pub mod interruption;
pub mod lock;
