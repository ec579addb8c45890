//! The switch that keeps a processor at its base clock.

use super::inquiry::is_full;
use super::{Cause, Inquiry, JudgedCpu, Limit, Remedy, Suspect};
use crate::host::{CPU_FOLDER, Root};

/// The switch that is off, or else any.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Turbo(Option<Switch>);

#[derive(Clone, Debug, PartialEq)]
struct Switch {
    /// Its path in the folder of the CPUs.
    file: &'static str,
    /// The value that allows turbo.
    on: u8,
    is_off: bool,
}

impl Turbo {
    /// Each CPU may have its own switch, and the first CPU's stands for those.
    pub(super) fn read(root: &Root) -> Self {
        let read = |(file, on): (&'static str, u8)| {
            let value: u8 = root.parsed(&format!("{CPU_FOLDER}/{}", file.replace('*', "0")))?;
            Some(Switch { file, on, is_off: value != on })
        };
        let switches = [("intel_pstate/no_turbo", 0), ("cpufreq/boost", 1), ("cpu*/cpufreq/boost", 1)];
        Self(switches.into_iter().filter_map(read).min_by_key(|switch| !switch.is_off))
    }

    pub(super) fn is_off(&self) -> bool {
        self.0.as_ref().is_some_and(|switch| switch.is_off)
    }
}

impl Suspect for Turbo {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        let Some(Switch { file, on, is_off: true }) = self.0 else { return Vec::new() };
        let ceiling_of = |cpu: &JudgedCpu| {
            // The switch also reads "off" on a processor that has no turbo.
            let has_turbo = !is_full(cpu.base?, cpu.maximum?) || inquiry.host.cpuinfo.has_turbo;
            if has_turbo { cpu.base } else { None }
        };
        let remedy = |_: &_| Remedy::Command(format!("echo {on} | sudo tee /{CPU_FOLDER}/{file}"));
        inquiry.by_ceiling(Cause::TurboOff, ceiling_of, |mhz| format!("turbo is off at {mhz} MHz"), remedy)
    }

    fn would_show(&self, _: &Inquiry) -> Option<Cause> {
        self.0.is_some().then_some(Cause::TurboOff)
    }
}
