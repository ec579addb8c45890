//! Finds CPUs that are slower than their peers or their base clock, or that lose too much time to the hypervisor. Pure functions.

use std::collections::BTreeMap;

use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::measurement::{CpuClock, Doubt, Load, Measurement};
use truehz_probe::stats;
use truehz_probe::units::{Mhz, Share, nearest};

use super::Case;
use crate::host::Host;
use crate::rating::core_groups::alike;
use crate::rating::{CoreGroup, Rating, Source};
use crate::sheet::Lag;
use crate::warning::{Code, Warning};
use crate::words::{above_or_below, range};

/// Cores under this part of their base clock are throttled. Wide vector code may run well below it by design.
const FAR_BELOW: f64 = 0.8;
const FAR_BELOW_WHEN_HEAVY: f64 = 0.6;
/// A laptop's base clock moves with its power settings, and falls with a fault too. So a CPU is also held against the
/// clock in its name. Sound laptops run at 43% of that.
const FAR_BELOW_NAME: f64 = 0.4;
/// The part of its peers' clock under which a CPU is slow. Favoured cores differ by up to 12%.
const SLOW_CLOCK: f64 = 0.8;
/// The same in a VM, where a neighbour's vector code can take a quarter off one vCPU.
const SLOW_CLOCK_IN_GUEST: f64 = 0.73;
/// The part of its peers' work under which a CPU is slow. A busy SMT sibling alone takes up to 40%.
const SLOW_WORK: f64 = 0.55;
/// How much more of its time than its peers a CPU may lose to the hypervisor.
const EXCESS_STEAL: f64 = 0.5;
/// No small core is under this part of a large one's clock, so such CPUs are slow however many they are.
const SLOWER_THAN_SMALL_CORES: f64 = 0.5;

/// The limits of the verdict that an operator can move.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// The clock that was promised.
    pub expected: Option<Mhz>,
    /// The steal above which the machine is slow, as a fraction.
    pub max_steal: f64,
}

impl Thresholds {
    pub const DEFAULT: Self = Self { expected: None, max_steal: 0.25 };
}

/// What some CPUs fall short of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standard {
    BaseClock,
    ExpectedClock,
    PeersClock,
    PeersWork,
    PeersSteal,
    MaxSteal,
    /// The readings of identical machines.
    Sheet,
    SheetWork,
    /// The base clock, or a part of the maximum, for one core alone.
    OneCore,
    /// Some boost for one core alone. A machine that lacks only this is not slow.
    Boost,
}

impl Standard {
    pub(super) fn is_steal(self) -> bool {
        matches!(self, Self::PeersSteal | Self::MaxSteal)
    }
}

/// Some CPUs that fall short of one standard.
#[derive(Clone, Debug)]
pub struct Shortfall {
    pub cpus: CpuSet,
    /// Their socket, if they are all of it.
    pub socket: Option<usize>,
    pub standard: Standard,
    /// Their median, and the standard's value: in MHz, or for steal as the share of the time that is left.
    pub found: f64,
    pub wanted: f64,
}

/// The readings of CPUs that the machine says are alike.
struct Peers<'a> {
    host: &'a Host,
    readings: Vec<&'a CpuClock>,
}

/// A CPU that a neighbour slowed for a while still reaches its peers' clock at its peak.
fn best_clock(cpu: &CpuClock) -> Option<f64> {
    cpu.peak.max(cpu.sustained).map(Mhz::get)
}

fn sustained(cpu: &CpuClock) -> Option<f64> {
    cpu.sustained.map(Mhz::get)
}

fn work(cpu: &CpuClock) -> Option<f64> {
    cpu.work.map(Mhz::get)
}

fn left_by_hypervisor(cpu: &CpuClock) -> Option<f64> {
    cpu.shares.map(|shares| 1.0 - shares.steal.get())
}

impl Peers<'_> {
    /// The upper of the two middle values, so that with two sockets it is the faster one's.
    fn usual(&self, value: fn(&CpuClock) -> Option<f64>) -> Option<f64> {
        let mut values: Vec<f64> = self.readings.iter().filter_map(|cpu| value(cpu)).collect();
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied()
    }

    fn whole_socket(&self, cpus: &CpuSet) -> Option<usize> {
        let socket_of = |cpu: CpuId| self.host.topology.place_of(cpu).socket;
        if !(2..self.readings.len()).contains(&cpus.len()) {
            return None;
        }
        let socket = socket_of(cpus.iter().next()?)?;
        self.readings.iter().all(|cpu| (socket_of(cpu.id) == Some(socket)) == cpus.contains(cpu.id)).then_some(socket)
    }

    /// The CPUs whose value is under `limit`.
    fn under(
        &self,
        limit: f64,
        value: fn(&CpuClock) -> Option<f64>,
        standard: Standard,
        wanted: f64,
    ) -> Option<Shortfall> {
        let slow: Vec<&&CpuClock> =
            self.readings.iter().filter(|cpu| value(cpu).is_some_and(|own| own < limit)).collect();
        let shown = if standard == Standard::PeersClock { sustained } else { value };
        let found = stats::median(slow.iter().filter_map(|cpu| shown(cpu)))?;
        let cpus = slow.iter().map(|cpu| cpu.id).collect();
        Some(Shortfall { socket: self.whole_socket(&cpus), cpus, standard, found, wanted })
    }

    /// Whether the machine would have named small cores: a VM is not told of them, and bare metal shows them in cpufreq.
    fn knows_core_types(&self) -> bool {
        let has_maximum = |cpu: &&CpuClock| self.host.maximum(cpu.id).is_some();
        self.host.platform.hypervisor.is_none() && self.readings.iter().all(has_maximum)
    }

    /// Many slower CPUs that are no socket may be small cores.
    fn is_fault(&self, shortfall: &Shortfall) -> bool {
        self.knows_core_types()
            || shortfall.cpus.len() <= (self.readings.len() / 4).max(1)
            || shortfall.socket.is_some()
            || shortfall.standard == Standard::PeersSteal
            || (shortfall.standard == Standard::PeersClock
                && shortfall.found < shortfall.wanted * SLOWER_THAN_SMALL_CORES)
    }

    fn among_themselves(&self) -> Vec<Shortfall> {
        let slow_clock = if self.host.platform.hypervisor.is_some() { SLOW_CLOCK_IN_GUEST } else { SLOW_CLOCK };
        let by_clock = self
            .usual(sustained)
            .and_then(|usual| self.under(usual * slow_clock, best_clock, Standard::PeersClock, usual));
        let by_work =
            self.usual(work).and_then(|usual| self.under(usual * SLOW_WORK, work, Standard::PeersWork, usual));
        let by_steal = self
            .usual(left_by_hypervisor)
            .and_then(|usual| self.under(usual - EXCESS_STEAL, left_by_hypervisor, Standard::PeersSteal, usual));
        // A slow clock also does less work, which need not be said twice.
        let by_work =
            by_work.filter(|by_work| by_clock.as_ref().is_none_or(|slow| by_work.cpus.outside(&slow.cpus).is_some()));
        [by_clock, by_work, by_steal].into_iter().flatten().filter(|shortfall| self.is_fault(shortfall)).collect()
    }
}

fn named_clock(group: &CoreGroup) -> Option<Mhz> {
    group.claims.iter().find(|claim| claim.source == Source::Brand)?.mhz
}

/// The clock by which a CPU may be called slow. Of a clock that jumps, that is its peak.
pub(super) fn trusted_clock(cpu: &CpuClock) -> Option<Mhz> {
    judged_by(&cpu.doubts, cpu.sustained, cpu.peak)
}

pub(super) fn judged_by(doubts: &[Doubt], sustained: Option<Mhz>, peak: Option<Mhz>) -> Option<Mhz> {
    if doubts.is_empty() {
        sustained
    } else if doubts.iter().all(|doubt| *doubt == Doubt::Unsteady) {
        peak
    } else {
        None
    }
}

/// Which readings to go by.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    OnlyConfident,
    All,
}

impl Trust {
    fn clock_of(self) -> fn(&CpuClock) -> Option<f64> {
        match self {
            Self::OnlyConfident => |cpu| trusted_clock(cpu).map(Mhz::get),
            Self::All => sustained,
        }
    }
}

/// The part of its stated clocks that a machine should reach. An expected clock below them means that it is held low on purpose.
fn intended_part(rating: &Rating, expected: Option<Mhz>) -> f64 {
    let highest = rating.groups.iter().flat_map(|group| [group.base, named_clock(group)]).flatten().max();
    expected.zip(highest).map_or(1.0, |(expected, highest)| (expected.get() / highest.get()).min(1.0))
}

/// The CPUs that are far below their base clock, or the clock in their name.
pub(super) fn below_base(
    host: &Host,
    rating: &Rating,
    measurement: &Measurement,
    trust: Trust,
    expected: Option<Mhz>,
) -> Vec<Shortfall> {
    let intended = intended_part(rating, expected);
    let floor = if measurement.load == Load::Heavy { FAR_BELOW_WHEN_HEAVY } else { FAR_BELOW };
    let of_group = |group: &CoreGroup| {
        let peers = Peers { host, readings: group.cpus.iter().filter_map(|cpu| measurement.of(cpu)).collect() };
        let under = |clock: Option<Mhz>, part: f64| {
            peers.under(clock?.get() * part * intended, trust.clock_of(), Standard::BaseClock, clock?.get())
        };
        let found = [under(named_clock(group), FAR_BELOW_NAME), under(group.base, floor)];
        found.into_iter().flatten().max_by_key(|shortfall| shortfall.cpus.len())
    };
    rating.groups.iter().filter_map(of_group).collect()
}

/// The CPUs that lose over `--max-steal`, if the whole machine does. That needs no clock, so it holds at any confidence.
fn over_max_steal(host: &Host, max_steal: f64, measurement: &Measurement) -> Option<Shortfall> {
    let least_left = 1.0 - max_steal;
    if measurement.mean_share(|shares| shares.steal)?.get() <= max_steal {
        return None;
    }
    Peers { host, readings: measurement.cpus.iter().collect() }.under(
        least_left,
        left_by_hypervisor,
        Standard::MaxSteal,
        least_left,
    )
}

/// The CPUs that are far behind those that the machine says are alike.
fn behind_peers(host: &Host, rating: &Rating, measurement: &Measurement, trust: Trust) -> Vec<Shortfall> {
    let readings_of = |cpus: &CpuSet| -> Vec<&CpuClock> {
        cpus.iter()
            .filter_map(|cpu| measurement.of(cpu))
            .filter(|cpu| trusted_clock(cpu).is_some() || trust == Trust::All)
            .collect()
    };
    let mut all = Vec::new();

    let counted = rating.groups.iter().flat_map(|group| group.cpus.iter()).collect();
    for members in alike(host, &rating.kind, &counted) {
        // A thread whose sibling is offline has its core to itself, and does more work.
        let mut by_threads: BTreeMap<Option<&usize>, Vec<&CpuClock>> = BTreeMap::new();
        for reading in readings_of(&members.cpus) {
            by_threads.entry(host.topology.threads.get(&reading.id)).or_default().push(reading);
        }
        for readings in by_threads.into_values() {
            all.extend(Peers { host, readings }.among_themselves());
        }
    }
    all
}

impl Case<'_> {
    /// All the ways in which some CPUs fall short while all are busy.
    pub(super) fn shortfalls(&self, trust: Trust) -> Vec<Shortfall> {
        let host = self.evidence.host;
        let Some(measurement) = self.real_measurement() else { return Vec::new() };
        let mut all = Vec::from_iter(self.promise.and_then(|promise| promise.shortfall.clone()));
        let mut low_cpus = below_base(host, self.rating, measurement, trust, self.thresholds.expected);
        low_cpus.retain(|low| all.iter().all(|missed| low.cpus.outside(&missed.cpus).is_some()));
        all.extend(low_cpus);
        all.extend(behind_peers(host, self.rating, measurement, trust));
        let behind_sheet = |lag: Lag, standard| Shortfall {
            cpus: self.evidence.cpus.clone(),
            socket: None,
            standard,
            found: lag.reading.get(),
            wanted: lag.usual.get(),
        };
        if let Some(standing) = self.standing {
            all.extend(standing.lag.map(|lag| behind_sheet(lag, Standard::Sheet)));
            all.extend(standing.work_lag.map(|lag| behind_sheet(lag, Standard::SheetWork)));
        }
        all.extend(over_max_steal(host, self.thresholds.max_steal, measurement));
        all
    }
}

/// How some shortfalls of one standard fall short, such as "at 800 of 2000 MHz".
pub(super) fn in_words(standard: Standard, shortfalls: &[&Shortfall]) -> String {
    let found = range(shortfalls.iter().map(|shortfall| nearest(shortfall.found)));
    let wanted = range(shortfalls.iter().map(|shortfall| nearest(shortfall.wanted)));
    let Shortfall { found: first, wanted: first_wanted, .. } = shortfalls[0];
    match standard {
        Standard::BaseClock | Standard::PeersClock => format!("at {found} of {wanted} MHz"),
        Standard::ExpectedClock => format!("at {found} of the expected {wanted} MHz"),
        Standard::Sheet => format!("at {found} of the sheet's {wanted} MHz"),
        Standard::SheetWork => format!("doing {} of the sheet's work", Share::from(first / first_wanted)),
        Standard::OneCore => format!("at {found} of {wanted} MHz with only one busy"),
        Standard::Boost => format!("one core at {found} of {wanted} MHz"),
        Standard::PeersWork => format!("doing {} of the other CPUs' work", Share::from(first / first_wanted)),
        Standard::PeersSteal | Standard::MaxSteal => {
            format!("losing {} of the time to steal", Share::from(1.0 - first))
        }
    }
}

impl Shortfall {
    /// The sheet, an expected clock, one core and steal have warnings of their own.
    pub(super) fn warning(&self) -> Option<Warning> {
        let Self { found, wanted, .. } = self;
        let distance = above_or_below(found / wanted - 1.0);
        let fault = match self.standard {
            Standard::ExpectedClock
            | Standard::MaxSteal
            | Standard::Sheet
            | Standard::SheetWork
            | Standard::OneCore
            | Standard::Boost => return None,
            Standard::BaseClock => {
                return Some(Code::BelowBase.warning(format!(
                    "The clock of {} is {found:.0} MHz, {distance} the base clock of {wanted:.0} MHz. A CPU total \
                     that is measured now will be too low once the cause is gone.",
                    self.cpus.named()
                )));
            }
            Standard::PeersClock => format!("at {found:.0} MHz, {distance} the other CPUs' {wanted:.0} MHz"),
            Standard::PeersWork => format!("doing {} of the other CPUs' work", Share::from(found / wanted)),
            Standard::PeersSteal => format!("losing {} of the time to the hypervisor", Share::from(1.0 - found)),
        };
        let cpus = self.cpus.named();
        let subject = match self.socket {
            Some(socket) => format!("Socket {socket} ({cpus}) is"),
            None => format!("{cpus} {}", if self.cpus.len() == 1 { "is" } else { "are" }),
        };
        Some(Code::SlowCpu.warning(format!("{subject} {fault}, so tasks that run there are slower.")))
    }
}
