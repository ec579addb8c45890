//! The rules by which release 0.2 made a kind. Sheets hold the keys and labels that they gave, so they never change.

use super::{Design, Traits, product_family, slug_with_clock, stated_clocks};
use crate::host::Host;

pub(crate) fn traits(host: &Host) -> Traits {
    let topology = &host.topology;
    let stated = stated_clocks(host);
    let allowed = host.core_types.iter().filter(|(cpu, _)| topology.allowed.contains(**cpu));
    let cores = allowed.map(|(cpu, core)| {
        let clock = stated(*cpu);
        let design = Design {
            identity: core.identity.clone(),
            class: core.class.clone(),
            clock,
            name: core.name(),
            label: slug_with_clock(core.class.as_ref().unwrap_or(&core.identity), clock),
            key_start: slug_with_clock(&core.identity, clock),
        };
        (*cpu, design)
    });
    Traits {
        cores: cores.collect(),
        threads_per_core: topology.physical_cores.map(|cores| topology.online.len().div_ceil(cores.max(1))),
        family: product_family(host),
    }
}
