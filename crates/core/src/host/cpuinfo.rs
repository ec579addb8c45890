//! Parses `/proc/cpuinfo`, whose format differs by architecture.

use std::collections::BTreeMap;

use truehz_probe::cpuset::{CpuId, CpuListError, parse_id};
use truehz_probe::units::Mhz;

use super::arch::Arch;
use super::line_prefix;
use super::line_prefix::SeveralSources;
use crate::text;

pub(super) const LANDMARKS: [&str; 8] =
    ["processor:", "hart:", "vendor_id:", "model name:", "cpu mhz:", "bogomips:", "cpu implementer:", "isa:"];

/// Why the CPUs cannot be counted from a file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("{0}")]
    SeveralSources(SeveralSources),
    #[error("it is lscpu's output, which `truehz compare` reads")]
    Lscpu,
    #[error("it has no \"processor\" lines, as after grep, so the CPUs cannot be counted. Save `cat /proc/cpuinfo`")]
    Unnumbered,
    #[error("it lists a processor twice, as two files do that were joined")]
    Repeated,
}

/// Whether the parser reads a key, which is in lower case. It sees no other lines, and a capture keeps no others.
pub(super) fn is_read(key: &str) -> bool {
    const KEYS: [&str; 27] = [
        "processor",
        "cpu number",
        "hart",
        "vendor_id",
        "model name",
        "cpu",
        "cpu model",
        "uarch",
        "cpu implementer",
        "cpu part",
        "clock",
        "cpu mhz",
        "cpu mhz dynamic",
        "cpu mhz static",
        "cpu family",
        "model",
        "physical id",
        "core id",
        "flags",
        "bogomips",
        "platform",
        "timebase",
        "isa",
        "ncpus probed",
        "cpu(s)",
        "on-line cpu(s) list",
        "thread(s) per core",
    ];
    let is_numbered = |start: &str, end: &str| {
        let number = key.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
        number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit()))
    };
    KEYS.contains(&key) || is_numbered("processor ", "") || is_numbered("cpu", "clktck")
}

/// The lines that the parser reads, and the blank ones, without any prefix that an email or a log has put before them.
pub(crate) fn read_lines(content: &str) -> Result<String, SeveralSources> {
    let is_kept = |line: &&str| match line.split_once(':') {
        Some((key, _)) => is_read(&key.trim().to_ascii_lowercase()),
        None => line.is_empty(),
    };
    let content = line_prefix::without_line_prefixes(content, &LANDMARKS)?;
    Ok(content.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect())
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub model: Option<String>,
    pub implementer: Option<String>,
    pub part: Option<String>,
    pub clock: Option<Mhz>,
    /// Every line that holds a clock, in order, with its key as the file spells it.
    pub clock_lines: Vec<(String, Mhz)>,
    /// The x86 family and model numbers, which tell apart processors with the same generic name.
    pub family: Option<u32>,
    pub model_number: Option<u32>,
    pub package: Option<u32>,
    pub core: Option<u32>,
}

#[derive(Debug, Default)]
pub struct CpuInfo {
    pub arch: Option<Arch>,
    pub entries: BTreeMap<CpuId, Entry>,
    /// The first value of each field, for files that state it once.
    pub common: Entry,
    /// The board or the virtual platform.
    pub machine: Option<String>,
    pub is_pseries: bool,
    pub has_hypervisor_flag: bool,
    /// Whether the CPU has the APERF and MPERF registers, with which the kernel can report the current clock.
    pub has_aperfmperf: bool,
    /// Whether the processor has turbo, by Intel's flag or AMD's.
    pub has_turbo: bool,
    pub bogomips: Option<f64>,
    /// The number of `processor : N` lines.
    pub numbered_processors: usize,
    /// The number of `Processor : NAME` lines. Old Arm kernels print one.
    named_processors: usize,
    pub has_flags: bool,
    pub flaw: Option<Flaw>,
}

fn clock(value: &str) -> Option<Mhz> {
    Mhz::new(value.trim_end_matches("MHz").trim().parse().ok()?)
}

fn arch_of(key: &str, value: &str) -> Option<Arch> {
    Some(match key {
        "vendor_id" if value.starts_with("IBM") => Arch::S390,
        "vendor_id" | "flags" => Arch::X86,
        "cpu implementer" => Arch::Arm,
        "timebase" => Arch::Power,
        "isa" if value.starts_with("rv") => Arch::RiscV,
        "isa" if value.starts_with("loongarch") => Arch::Loong,
        "ncpus probed" => Arch::Sparc,
        _ => return None,
    })
}

impl Entry {
    fn note(&mut self, key: &str, written_key: &str, value: &str) {
        match key {
            "model name" | "cpu" | "cpu model" | "uarch" | "processor" if self.model.is_none() => {
                self.model = text::name(value)
            }
            "cpu implementer" if self.implementer.is_none() => self.implementer = text::name(value),
            "cpu part" if self.part.is_none() => self.part = text::name(value),
            "cpu mhz" | "clock" | "cpu mhz dynamic" => self.clock = self.clock.or_else(|| clock(value)),
            "cpu mhz static" => self.clock = clock(value).or(self.clock),
            "cpu family" => self.family = value.parse().ok(),
            "model" => self.model_number = value.parse().ok(),
            "physical id" => self.package = value.parse().ok(),
            "core id" => self.core = value.parse().ok(),
            _ => {}
        }
        if key.starts_with("cpu mhz") || key == "clock" {
            self.clock_lines.extend(clock(value).map(|mhz| (written_key.to_owned(), mhz)));
        }
    }
}

impl CpuInfo {
    /// Parses the file. Fails only if a CPU id is beyond `MAX_CPUS`.
    pub fn parse(content: &str) -> Result<Self, CpuListError> {
        let content = match read_lines(content) {
            Ok(content) => content,
            Err(sources) => return Ok(Self { flaw: Some(Flaw::SeveralSources(sources)), ..Self::default() }),
        };
        let mut info = Self::default();
        let mut current = None;
        let id_in = |text: &str| match parse_id(text) {
            Err(CpuListError::Malformed) => Ok(None),
            id => id.map(Some),
        };
        for (written_key, value) in content.lines().filter_map(|line| line.split_once(':')) {
            let written_key = written_key.trim();
            let value = value.trim();
            let key = &*written_key.to_ascii_lowercase();
            info.arch = info.arch.or_else(|| arch_of(key, value));

            if matches!(key, "processor" | "cpu number")
                && let Some(id) = id_in(value)?
            {
                info.numbered_processors += usize::from(key == "processor");
                info.entries.entry(id).or_default();
                current = Some(id);
            } else if key == "hart" && info.numbered_processors == 0 {
                // Early RISC-V kernels print only hart ids, which need not start at 0, so number CPUs in order.
                let id = parse_id(&info.entries.len().to_string())?;
                info.entries.entry(id).or_default();
                current = Some(id);
            } else if let Some(id) = key.strip_prefix("processor ").map(id_in).transpose()?.flatten() {
                // s390x: "processor 0: version = FF, identification = 0A1B2C, machine = 2964".
                let model = value.rsplit_once("machine =").and_then(|(_, model)| text::name(&format!("IBM Z {model}")));
                info.entries.entry(id).or_default().model = model;
            } else if let Some(id) =
                key.strip_prefix("cpu").and_then(|key| key.strip_suffix("clktck")).map(id_in).transpose()?.flatten()
            {
                // SPARC: "Cpu6ClkTck : 000000000ec82e00", in hexadecimal hertz.
                info.entries.entry(id).or_default().clock =
                    u64::from_str_radix(value, 16).ok().and_then(|hz| Mhz::from_khz(hz / 1000));
            } else {
                info.note_machine(key, value);
                info.common.note(key, written_key, value);
                if let Some(entry) = current.and_then(|id| info.entries.get_mut(&id)) {
                    entry.note(key, written_key, value);
                }
            }
        }
        let has_content = info.common.model.is_some() || info.common.part.is_some() || info.common.clock.is_some();
        if info.entries.is_empty() && info.named_processors == 1 {
            // Old uniprocessor kernels print no CPU number.
            info.entries.insert(0, info.common.clone());
        } else if info.entries.is_empty() && has_content {
            info.flaw.get_or_insert(Flaw::Unnumbered);
        } else if info.numbered_processors > info.entries.len() {
            info.flaw.get_or_insert(Flaw::Repeated);
        }
        Ok(info)
    }

    fn note_machine(&mut self, key: &str, value: &str) {
        match key {
            // Parse only the first CPU's flags: every CPU repeats them, and they are most of the file.
            "flags" if self.numbered_processors <= 1 => {
                self.has_flags = true;
                self.has_hypervisor_flag = value.split_whitespace().any(|flag| flag == "hypervisor");
                self.has_aperfmperf = value.split_whitespace().any(|flag| flag == "aperfmperf");
                self.has_turbo = value.split_whitespace().any(|flag| flag == "ida" || flag == "cpb");
            }
            "bogomips" => self.bogomips = self.bogomips.or_else(|| value.parse().ok()),
            "model" if value.parse::<u32>().is_err() => self.machine = text::name(value),
            "processor" => self.named_processors += 1,
            "cpu(s)" | "on-line cpu(s) list" | "thread(s) per core" => self.flaw = Some(Flaw::Lscpu),
            "platform" => self.is_pseries = value == "pSeries",
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean() -> String {
        (0..4)
            .map(|id| {
                format!(
                    "processor\t: {id}\nmodel\t: 85\nmodel name\t: Example Processor\ncpu MHz\t\t: 2000.000\nflags\t: \
                     fpu hypervisor\n\n"
                )
            })
            .collect()
    }

    #[test]
    fn a_prefix_makes_no_difference() {
        let read = |text: &str| format!("{:?}", CpuInfo::parse(text).unwrap());
        for prefix in line_prefix::PREFIXES {
            assert_eq!(read(&line_prefix::behind(prefix, &clean())), read(&clean()), "{}", prefix(1));
        }
    }

    #[test]
    fn what_cannot_be_counted_is_named() {
        let flaw = |text: &str| CpuInfo::parse(text).unwrap().flaw;
        assert_eq!(flaw(&"model name : Example\ncpu MHz : 2000\n".repeat(8)), Some(Flaw::Unnumbered));
        assert_eq!(flaw("model name : Example\n"), Some(Flaw::Unnumbered));
        assert_eq!(flaw("Architecture: x86_64\nCPU(s): 8\nModel name: Example\nCPU MHz: 2000\n"), Some(Flaw::Lscpu));
        assert_eq!(flaw(&clean().repeat(2)), Some(Flaw::Repeated));
        let both = line_prefix::behind(|_| "a: ".into(), &clean()) + &line_prefix::behind(|_| "b: ".into(), &clean());
        assert!(matches!(flaw(&both), Some(Flaw::SeveralSources(_))));
        assert_eq!(flaw("Processor : ARMv6-compatible processor rev 7 (v6l)\nBogoMIPS : 697.95\n"), None);
    }

    #[test]
    fn harts_are_counted_where_nothing_else_is() {
        let ids = |text: &str| CpuInfo::parse(text).unwrap().entries.into_keys().collect::<Vec<_>>();
        assert_eq!(ids("hart : 1\nisa : rv64imafdc\n\nhart : 2\nisa : rv64imafdc\n"), [0, 1]);
        assert_eq!(ids("processor : 0\nhart : 4\nisa : rv64imafdc\n"), [0]);
    }
}
