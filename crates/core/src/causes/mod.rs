//! What holds CPUs down. Each cause has one module, which reads its evidence, confirms it, rules it out and advises.
//!
//! A setting that is merely present is no cause. A limit is confirmed only if its value matches the measured clock, its
//! alarm was on, or its counter moved during the run.

mod alarms;
mod driver;
mod frequency_cap;
mod governor;
mod heat;
mod idle_injection;
mod inquiry;
mod limit;
mod monitor;
mod power_limit;
mod power_profile;
mod prochot;
mod quota;
mod steal;
mod turbo;
mod under_voltage;
mod unexplained;

pub use alarms::Events;
pub(crate) use inquiry::{Inquiry, JudgedCpu};
pub use limit::Limit;
use limit::Remedy;
pub use monitor::Monitor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::CpuSet;

use crate::host::{Host, Root};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    FrequencyCap,
    TurboOff,
    Governor,
    Thermal,
    Prochot,
    UnderVoltage,
    PowerLimit,
    PowerProfile,
    IdleInjection,
    /// Never confirmed: a board without cpufreq.
    NoDriver,
    Steal,
    CpuQuota,
    /// Never confirmed: a slow machine on which nothing else is.
    Firmware,
    /// The same for a VM.
    Host,
}

impl Cause {
    /// Its name as the subject of a sentence.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::FrequencyCap => "a frequency cap",
            Self::TurboOff => "the turbo switch",
            Self::Governor => "the governor",
            Self::Thermal => "heat",
            Self::Prochot => "the PROCHOT signal",
            Self::UnderVoltage => "low voltage",
            Self::PowerLimit => "a power limit",
            Self::PowerProfile => "the power profile",
            Self::IdleInjection => "idle injection",
            Self::NoDriver => "a missing cpufreq driver",
            Self::Steal => "the hypervisor",
            Self::CpuQuota => "a CPU quota",
            Self::Firmware => "the firmware",
            Self::Host => "the host",
        }
    }

    /// Whether it is a clock that someone chose, and no fault.
    pub(crate) fn is_setting(self) -> bool {
        matches!(self, Self::FrequencyCap | Self::TurboOff | Self::Governor)
    }

    /// Whether it takes CPU time. The others lower the clock.
    pub fn takes_time(self) -> bool {
        matches!(self, Self::IdleInjection | Self::Steal | Self::CpuQuota)
    }
}

/// One cause, with the settings that it has read. Its methods are pure functions.
trait Suspect {
    /// The limits that are confirmed, or whose ceiling is in the way of a slow CPU.
    fn limits(&self, _: &Inquiry) -> Vec<Limit> {
        Vec::new()
    }

    /// The limits that may explain these slow CPUs, and name no clock by which they could be confirmed.
    fn hints(&self, _: &Inquiry, _: &CpuSet) -> Vec<Limit> {
        Vec::new()
    }

    /// Its cause, if the evidence would have shown that.
    fn would_show(&self, _: &Inquiry) -> Option<Cause> {
        None
    }
}

/// The settings that can hold a clock down.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Controls {
    caps: frequency_cap::Caps,
    turbo: turbo::Turbo,
    governors: governor::Governors,
    power_limits: power_limit::PowerLimits,
    profile: power_profile::Profile,
    driver: driver::Driver,
}

impl Controls {
    pub(crate) fn read(root: &Root, host: &Host) -> Self {
        Self {
            caps: frequency_cap::Caps::read(root, host),
            turbo: turbo::Turbo::read(root, host),
            governors: governor::Governors::read(root, host),
            power_limits: power_limit::PowerLimits::read(root),
            driver: driver::Driver::read(root, host),
            profile: power_profile::Profile::read(root, host),
        }
    }

    /// In the order in which a report lists them.
    fn suspects(&self) -> Vec<&dyn Suspect> {
        vec![
            &self.caps,
            &self.turbo,
            &self.governors,
            &heat::Heat,
            &idle_injection::IdleInjection,
            &under_voltage::UnderVoltage,
            &prochot::Prochot,
            &steal::Steal,
            &quota::Quota,
            &self.power_limits,
            &self.profile,
            &self.driver,
        ]
    }

    pub(crate) fn is_turbo_off(&self) -> bool {
        self.turbo.is_off()
    }
}

fn limits_under(inquiry: &Inquiry) -> Vec<Limit> {
    inquiry.controls.suspects().iter().flat_map(|suspect| suspect.limits(inquiry)).collect()
}

/// The confirmed limits, and after them those that may explain the other slow CPUs. `at_start` has the first settings.
pub(crate) fn find(at_start: Inquiry) -> Vec<Limit> {
    let changed = at_start.events.new_controls.as_ref();
    let inquiry = Inquiry { controls: changed.map_or(at_start.controls, |changed| &changed.latest), ..at_start };
    let mut limits = limits_under(&inquiry);
    if let Some(changed) = changed {
        let earlier = limits_under(&at_start);
        for limit in limits.iter_mut().filter(|limit| !earlier.contains(limit)) {
            limit.began_seconds = Some(changed.began_seconds);
        }
    }
    if let Some(cpus) = inquiry.unexplained_by(&limits) {
        limits.extend(inquiry.controls.suspects().iter().flat_map(|suspect| suspect.hints(&inquiry, &cpus)));
        limits.push(unexplained::limit(&inquiry, cpus, &limits));
    }
    limits.sort_by_key(|limit| !limit.is_confirmed);
    limits
}
