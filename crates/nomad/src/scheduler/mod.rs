//! What Nomad's scheduler counts as allocated. `quota`, `fleet` and `status` share these sums.

pub mod allocations;
mod capacity;
pub(crate) mod cost;
mod device_label;
pub mod job;
pub(crate) mod rights;
mod version;

pub use allocations::Allocations;
pub(crate) use allocations::{GroupId, Holding};
pub(crate) use capacity::Capacity;
pub(crate) use cost::Demand;
pub use device_label::DeviceLabel;
pub use version::version;
