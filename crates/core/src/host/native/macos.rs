//! What macOS tells of the machine.

use std::collections::BTreeMap;

pub fn sysctl() -> BTreeMap<String, String> {
    use sysctl::Sysctl;
    let plain = [
        "hw.physicalcpu",
        "hw.packages",
        "hw.model",
        "hw.cpufrequency",
        "machdep.cpu.brand_string",
        "kern.hv_vmm_present",
        "sysctl.proc_translated",
    ];
    let levels = (0..4).flat_map(|level| ["logicalcpu", "name"].map(|key| format!("hw.perflevel{level}.{key}")));
    let ask = |key: String| {
        let value = sysctl::Ctl::new(&key).ok()?.value_string().ok()?;
        Some((key, value))
    };
    plain.into_iter().map(String::from).chain(levels).filter_map(ask).collect()
}
