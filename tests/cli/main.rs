//! The binary, used as its users do. Nothing here asserts on a time or on a live clock.

#![cfg(target_os = "linux")]

mod apply;
mod capture;
mod causes;
mod claims;
mod first_run;
mod fleet;
mod formats;
mod gpu;
mod guard;
mod health;
mod holding;
mod hosts;
mod judging;
mod keeping;
mod kinds;
mod live;
mod nomad_rules;
mod pastes;
mod plan;
mod quota;
mod scale;
mod settings;
mod sheet;
mod sheet_editing;
mod sheet_voting;
mod snapshots;
mod status;
mod support;
mod survey;
mod topology;
mod versus;
mod watch;
mod watch_safety;
