//! The CPU that a node offers to jobs.

/// A node's CPU as the scheduler sees it, now or after a planned change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capacity {
    pub total_mhz: u64,
    /// What the agent's `reserved` block keeps from jobs.
    pub reserved_mhz: u64,
    pub cpus: Option<u64>,
    /// How many of them jobs may reserve.
    pub reservable_cpus: u64,
    /// What Docker and Podman divide a task's MHz by for its hard limit. It leaves out the agent's reservation only while
    /// no file sets the total.
    pub limit_divisor_mhz: u64,
    /// What Nomad charges for each reserved core, fastest first. Empty before 1.7, which divides the total.
    pub core_speeds: Vec<u32>,
}

impl Capacity {
    pub(crate) fn usable_mhz(&self) -> u64 {
        self.total_mhz.saturating_sub(self.reserved_mhz)
    }

    /// Whether allocations that hold this much fit. If they do not, the node is over-allocated.
    pub(crate) fn fits(&self, allocated_mhz: u64) -> bool {
        allocated_mhz <= self.usable_mhz()
    }

    /// With a `cpu_total_compute` of this much.
    pub(crate) fn with_total(&self, total_mhz: u64) -> Self {
        Self { total_mhz, limit_divisor_mhz: total_mhz, ..self.clone() }
    }

    pub(crate) fn set_core_speed(&mut self, mhz: u64) {
        self.core_speeds.fill(mhz.try_into().unwrap_or(u32::MAX));
    }

    /// With no `cpu_total_compute`, where Nomad detects this much.
    pub(crate) fn with_detected(&self, total_mhz: u64) -> Self {
        if self.core_speeds.is_empty() {
            return self.with_total(total_mhz);
        }
        let of_reservable = total_mhz.saturating_mul(self.reservable_cpus) / self.core_speeds.len() as u64;
        Self { total_mhz, limit_divisor_mhz: of_reservable.saturating_sub(self.reserved_mhz), ..self.clone() }
    }

    /// Whether some job could have less room here than in an earlier state of the node.
    pub(crate) fn is_tighter_than(&self, earlier: &Self) -> bool {
        self.usable_mhz() < earlier.usable_mhz() || self.cost_of_cores(1) > earlier.cost_of_cores(1)
    }

    /// The MHz that a task is charged for reserving cores, or `None` if the node has too few. From Nomad 1.7 that is
    /// their detected speeds, whatever the CPU total. Which cores a task gets is not known in advance.
    pub(crate) fn cost_of_cores(&self, cores: u64) -> Option<u64> {
        let cpus = self.cpus.filter(|cpus| *cpus >= cores)?;
        if self.core_speeds.is_empty() {
            return Some((self.total_mhz / cpus).saturating_mul(cores));
        }
        Some(self.core_speeds.iter().take(usize::try_from(cores).ok()?).copied().map(u64::from).sum())
    }

    /// As [`Self::cost_of_cores`], for a task that gets the slowest ones.
    pub(crate) fn least_cost_of_cores(&self, cores: u64) -> Option<u64> {
        let most = self.cost_of_cores(cores)?;
        if self.core_speeds.is_empty() {
            return Some(most);
        }
        Some(self.core_speeds.iter().rev().take(usize::try_from(cores).ok()?).copied().map(u64::from).sum())
    }
}
