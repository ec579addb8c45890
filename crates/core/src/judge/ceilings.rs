//! The highest clock that each setting allows a CPU. Pure functions.

use truehz_probe::cpuset::CpuId;
use truehz_probe::units::Mhz;

use crate::host::controls::Controls;
use crate::host::{CPU_FOLDER, Host};
use crate::limit::Cause;

/// A clock is this near a value that it stands for. Spread spectrum lowers it a little, and boards round their steps.
const NEAR: f64 = 0.03;
/// A processor goes to its highest step below a ceiling, and x86's steps are this far apart.
const STEP_MHZ: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Setting {
    BiosLimit,
    MaxPerfPct,
    ScalingMax,
    Turbo,
    Governor,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Ceiling {
    pub setting: Setting,
    pub mhz: Mhz,
}

impl Ceiling {
    pub(super) fn matches(self, clock: Mhz) -> bool {
        let is_one_step_below =
            self.setting.cause() == Cause::FrequencyCap && (0.0..STEP_MHZ).contains(&(self.mhz.get() - clock.get()));
        clock.is_within(NEAR, self.mhz) || is_one_step_below
    }
}

pub(super) fn is_full(clock: Mhz, maximum: Mhz) -> bool {
    clock.distance_from(maximum) >= -NEAR
}

/// The lowest frequency cap. The first two also show in `scaling_max_freq`, where they cannot be lifted.
fn cap(controls: &Controls, cpu: CpuId, maximum: Mhz, clock: Mhz) -> Option<Ceiling> {
    let own = controls.cpus.get(&cpu)?;
    let by_percent = controls.max_perf_pct.and_then(|percent| maximum.times(f64::from(percent) / 100.0));
    let caps = [
        (Setting::BiosLimit, own.bios_limit),
        (Setting::MaxPerfPct, by_percent),
        (Setting::ScalingMax, own.scaling_max),
    ];
    let mut caps: Vec<Ceiling> =
        caps.into_iter().filter_map(|(setting, mhz)| Some(Ceiling { setting, mhz: mhz? })).collect();
    // With turbo off, the percentage is of a clock that no file shows, and so comes out too low.
    caps.retain(|cap| clock < cap.mhz || cap.matches(clock));
    let lowest = caps.iter().map(|cap| cap.mhz).min()?;
    caps.into_iter().find(|cap| cap.matches(lowest) && !is_full(cap.mhz, maximum))
}

/// The ceilings of one CPU that lie below what it could do. `base` is its base clock, and `clock` the measured one.
pub(super) fn of(host: &Host, controls: &Controls, cpu: CpuId, base: Option<Mhz>, clock: Mhz) -> Vec<Ceiling> {
    let mut ceilings = Vec::new();
    let Some(freq) = host.cpufreq.get(&cpu) else { return ceilings };
    let Ok(maximum) = freq.max else { return ceilings };

    // Under acpi-cpufreq, and with turbo off, the highest step is the base clock. A cap there is the default.
    let stops_at_base = freq.driver.as_deref() == Some("acpi-cpufreq") || controls.is_turbo_off();
    let highest_step = if stops_at_base { base.unwrap_or(maximum) } else { maximum };
    ceilings.extend(cap(controls, cpu, maximum, clock).filter(|cap| !is_full(cap.mhz, highest_step)));

    // The switch also reads "off" on a processor that has no turbo.
    if let Some(base) = base
        && controls.is_turbo_off()
        && (host.cpuinfo.has_turbo || !is_full(base, maximum))
    {
        ceilings.push(Ceiling { setting: Setting::Turbo, mhz: base });
    }
    if let Some(mhz) = controls.cpus.get(&cpu).and_then(|own| own.pinned)
        && !is_full(mhz, maximum)
    {
        ceilings.push(Ceiling { setting: Setting::Governor, mhz });
    }
    ceilings
}

impl Setting {
    pub(super) fn cause(self) -> Cause {
        match self {
            Self::BiosLimit | Self::MaxPerfPct | Self::ScalingMax => Cause::FrequencyCap,
            Self::Turbo => Cause::TurboOff,
            Self::Governor => Cause::Governor,
        }
    }

    /// `mhz` is the ceiling, or the range of several.
    pub(super) fn evidence(self, controls: &Controls, mhz: &str) -> String {
        match self {
            Self::BiosLimit => format!("bios_limit is {mhz} MHz"),
            Self::MaxPerfPct => format!("max_perf_pct is {}, or {mhz} MHz", controls.max_perf_pct.unwrap_or_default()),
            Self::ScalingMax => format!("scaling_max_freq is {mhz} MHz"),
            Self::Turbo => format!("turbo is off at {mhz} MHz"),
            Self::Governor => {
                let pinning = controls.cpus.values().find(|cpu| cpu.pinned.is_some());
                format!("{} stays at {mhz} MHz", pinning.and_then(|cpu| cpu.governor.as_deref()).unwrap_or_default())
            }
        }
    }

    pub(super) fn remedy(self, controls: &Controls, maximum: Option<Mhz>) -> String {
        match (self, &controls.turbo) {
            (Self::BiosLimit, _) => {
                "the firmware sets it. Check the power supply, the cooling and the firmware's settings".into()
            }
            (Self::MaxPerfPct, _) => format!("echo 100 | sudo tee /{CPU_FOLDER}/intel_pstate/max_perf_pct"),
            (Self::ScalingMax, _) => {
                format!("sudo cpupower frequency-set --max {}MHz", maximum.map_or(0.0, |mhz| mhz.get().ceil()))
            }
            (Self::Turbo, Some(switch)) => format!("echo {} | sudo tee /{CPU_FOLDER}/{}", switch.on, switch.file),
            (Self::Turbo, None) => "switch turbo on in the firmware".into(),
            (Self::Governor, _) => "sudo cpupower frequency-set --governor performance".into(),
        }
    }
}
