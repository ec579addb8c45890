//! Gives HashiCorp Nomad a measured CPU total, on one node or a whole cluster. This crate is a part of `truehz`, and has
//! everything that knows Nomad.
//!
//! Nomad places jobs by MHz. A node's total is the clock that Nomad detects times its CPUs, unless the agent's
//! configuration sets `cpu_total_compute`. The agent reads that only when it starts, and stops no job if the total falls.
//!
//! # On a node
//!
//! [`detect`] predicts what each [`Version`] of Nomad finds by itself, and a [`Report`] sets that beside the measurement.
//!
//! [`provision::apply`] writes the total into a *drop-in*, a file in the agent's configuration folder. The drop-in is the
//! only state. It also holds the node's [`Record`](stored::record::Record) of what the total rests on, which Nomad
//! passes on as the node's meta. A run has four stages, of which only the last changes a file:
//!
//! 1. It reads the drop-in and Nomad's other files, and measures.
//! 2. A pure function decides whether the stored total stays. A total that a measurement would change needs a second one.
//! 3. A plan lists the files to write and to remove.
//! 4. The plan is carried out, with a journal that can undo it.
//!
//! [`provision::status`] runs the first two stages, and asks the agent whether the total is in force.
//!
//! # In a cluster
//!
//! - [`api`] is the client. It can send requests only with the feature `api`.
//! - [`scheduler`] counts as Nomad does: what a job asks, what an allocation holds, and what a node has.
//! - [`fleet`] finds wrong totals, measures nodes with a temporary job, and predicts what a change does to running jobs.
//! - [`quota`] writes quota specifications, and checks namespaces against them.
//! - [`variables`] keeps a sheet in Nomad's Variables.
//!
//! # Order of the modules
//!
//! Each uses only those before it: `version`, `detection`, [`detect`], `diagnosis`, `report`, [`hcl`], [`api`],
//! [`variables`], [`scheduler`], [`stored`], `decide`, [`fleet`], [`quota`], [`provision`].

#[cfg_attr(not(feature = "api"), expect(dead_code, reason = "no request can be sent"))]
pub mod api;
mod decide;
pub mod detect;
mod detection;
mod diagnosis;
pub mod fleet;
pub mod hcl;
pub mod provision;
pub mod quota;
mod report;
pub mod scheduler;
pub mod stored;
pub mod variables;
mod version;

pub use detection::{DetectedFrom, Detection};
pub use report::Report;
pub use version::Version;
