//! The JSON documents of the commands that need no Nomad.

pub mod bench;
pub mod check;
pub mod comparison;
pub mod sheet;
