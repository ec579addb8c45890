//! What NVIDIA's library reports about a card.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One card's details. The clocks and the power are the rated ones, not the present ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Details {
    pub name: Option<String>,
    pub uuid: Option<String>,
    pub cuda_cores: Option<u64>,
    /// MiB. Null on parts that share the system's memory.
    pub memory: Option<u64>,
    /// The maximum, in MHz.
    pub cores_clock: Option<u64>,
    /// The maximum, in MHz.
    pub memory_clock: Option<u64>,
    /// The limit, in W.
    pub power: Option<u64>,
    /// MiB.
    pub bar1: Option<u64>,
    /// MB/s, by the plugin's formula.
    pub pci_bandwidth: Option<u64>,
    pub driver_version: Option<String>,
    /// CUDA cores times the maximum clock. It compares cards of one generation only.
    pub compute_mhz: Option<u64>,
    /// Null unless MIG is on.
    pub mig_instances: Option<Vec<MigInstance>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MigInstance {
    pub name: Option<String>,
    pub uuid: Option<String>,
    /// MiB.
    pub memory: Option<u64>,
    pub multiprocessors: Option<u32>,
}

/// A message from the child process that queries NVML. It prints one per line, as results arrive.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Card {
        address: Option<String>,
        details: Box<Details>,
    },
    Lost {
        index: u32,
        cause: String,
    },
    /// This process may not open the card.
    Denied {
        index: u32,
    },
    NoLibrary,
    TimedOut(std::time::Duration),
    Failed(String),
    End,
}
