//! Processor facts from macOS's sysctl, and the rated clock from Windows.

use truehz_probe::units::Mhz;

use super::live::Live;
use crate::text;

const MAX_LEVELS: usize = 4;

#[derive(Debug, Default)]
pub struct Sysctl {
    pub brand: Option<String>,
    pub model: Option<String>,
    pub physical_cores: Option<usize>,
    pub sockets: Option<usize>,
    /// The stated clock. Among Macs, only Intel models have one.
    pub clock: Option<Mhz>,
    pub is_guest: bool,
    pub is_translated: bool,
    /// Each core type's name and count, fastest first.
    pub levels: Vec<(String, usize)>,
}

impl Sysctl {
    pub(super) fn read(live: &Live) -> Self {
        let name = |key: &str| text::name(live.sysctl.get(key)?);
        let count = |key: &str| name(key)?.parse::<u16>().ok().map(usize::from);
        let level = |level| {
            let name = name(&format!("hw.perflevel{level}.name")).unwrap_or_else(|| format!("level {level}"));
            Some((name.to_lowercase(), count(&format!("hw.perflevel{level}.logicalcpu"))?))
        };
        Self {
            brand: name("machdep.cpu.brand_string"),
            model: name("hw.model"),
            physical_cores: count("hw.physicalcpu"),
            sockets: count("hw.packages"),
            clock: name("hw.cpufrequency")
                .and_then(|hz| Mhz::from_khz(hz.parse::<u64>().ok()? / 1000))
                .or_else(|| Mhz::from_whole(count("windows.max_mhz")? as u64)),
            is_guest: count("kern.hv_vmm_present") == Some(1),
            is_translated: count("sysctl.proc_translated") == Some(1),
            levels: (0..MAX_LEVELS).map_while(level).collect(),
        }
    }

    /// The name of a CPU's core type. macOS has no stable CPU ids, so CPUs are numbered from the fastest type down.
    pub(super) fn level_of(&self, cpu: usize) -> Option<&str> {
        let mut names = self.levels.iter().flat_map(|(name, count)| std::iter::repeat_n(name.as_str(), *count));
        if self.levels.len() > 1 { names.nth(cpu) } else { None }
    }
}
