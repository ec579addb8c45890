//! Finds CPUs that are slower than their peers or their base clock. Pure functions.

use std::collections::BTreeMap;

use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::measurement::{CpuClock, Load};
use truehz_probe::stats;
use truehz_probe::units::{Mhz, Share};

use super::caps;
use crate::host::Host;
use crate::rating::Rating;
use crate::rating::core_groups::alike;
use crate::warning::{Code, Warning};
use crate::words::above_or_below;

/// Cores under this part of their base clock are throttled. Wide vector code may run well below it by design.
const FAR_BELOW: f64 = 0.8;
const FAR_BELOW_WHEN_HEAVY: f64 = 0.6;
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
/// What some CPUs fall short of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standard {
    BaseClock,
    ExpectedClock,
    PeersClock,
    PeersWork,
    PeersSteal,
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

    /// Many slower CPUs that are no socket are small cores, of which a VM is not told.
    fn is_fault(&self, shortfall: &Shortfall) -> bool {
        shortfall.cpus.len() <= (self.readings.len() / 4).max(1)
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

/// Which readings to go by.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    OnlyConfident,
    All,
}

impl Trust {
    fn accepts(self, reading: &CpuClock) -> bool {
        self == Self::All || reading.is_confident()
    }
}

/// The CPUs that are far below their base clock, and then those that are far behind their peers.
pub(super) fn shortfalls(host: &Host, rating: &Rating, trust: Trust) -> Vec<Shortfall> {
    let Some(measurement) = &rating.measurement else { return Vec::new() };
    if host.platform.emulator.is_some() {
        return Vec::new();
    }
    let readings_of = |cpus: &CpuSet| -> Vec<&CpuClock> {
        cpus.iter().filter_map(|cpu| measurement.of(cpu)).filter(|cpu| trust.accepts(cpu)).collect()
    };

    let mut all = Vec::new();
    let floor = if measurement.load == Load::Heavy { FAR_BELOW_WHEN_HEAVY } else { FAR_BELOW };
    for group in &rating.groups {
        let Some(base) = caps::base_clock(host, group).map(Mhz::get) else { continue };
        let peers = Peers { host, readings: readings_of(&group.cpus) };
        all.extend(peers.under(base * floor, sustained, Standard::BaseClock, base));
    }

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

impl Shortfall {
    /// What they do, to follow their name: "at 800 MHz, 60% below the base clock of 2000 MHz".
    pub fn in_words(&self) -> String {
        let Self { found, wanted, .. } = self;
        let distance = above_or_below(found / wanted - 1.0);
        match self.standard {
            Standard::BaseClock => format!("at {found:.0} MHz, {distance} the base clock of {wanted:.0} MHz"),
            Standard::ExpectedClock => format!("at {found:.0} MHz, {distance} the expected {wanted:.0} MHz"),
            Standard::PeersClock => format!("at {found:.0} MHz, {distance} the other CPUs' {wanted:.0} MHz"),
            Standard::PeersWork => format!("doing {} of the other CPUs' work", Share::from(found / wanted)),
            Standard::PeersSteal => format!("losing {} of the time to the hypervisor", Share::from(1.0 - found)),
        }
    }

    pub(super) fn warning(&self, host: &Host) -> Warning {
        if self.standard == Standard::BaseClock {
            return caps::below_base(host, self);
        }
        let cpus = self.cpus.named();
        let subject = match self.socket {
            Some(socket) => format!("Socket {socket} ({cpus}) is"),
            None => format!("{cpus} {}", if self.cpus.len() == 1 { "is" } else { "are" }),
        };
        Code::SlowCpu.warning(format!(
            "{subject} {}, so tasks that run there are slower. If a second run says the same, check the cooling and the power limits, or in a VM ask the provider.",
            self.in_words()
        ))
    }
}
