//! What Nomad's scheduler counts as allocated. `quota`, `fleet` and `status` share these sums.

pub(crate) mod allocations;
pub(crate) mod cost;
mod device_label;
mod version;

pub(crate) use allocations::{Allocations, GroupId};
pub(crate) use cost::Demand;
pub(crate) use device_label::DeviceLabel;
pub(crate) use version::version;
