//! Splits what someone copied from a terminal into its parts, and lays them out as a machine's files for the usual parsers.
//!
//! The parts are /proc/cpuinfo, `lscpu` and dmidecode: whole or through `grep`, in any order, between any other text.

mod lscpu;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use lscpu::Lscpu;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::{CpuSet, MAX_CPUS};

use super::cpuinfo::{self, CpuInfo, Flaw};
use super::smbios::{self, Smbios, SmbiosError};
use super::{Root, cpufreq_file, line_prefix};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Cpuinfo,
    Lscpu,
    Dmidecode,
}

/// What a paste had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pasted {
    pub parts: Vec<Part>,
    /// Whether the number of CPUs is certain. If not, the report's CPUs only stand for the lines, and there is no total.
    pub counts_cpus: bool,
}

/// A paste as the files of a machine.
pub struct Paste {
    pub root: Root,
    pub smbios: Option<Result<Smbios, SmbiosError>>,
}

/// The lines of a paste, by the program that printed them.
#[derive(Default)]
struct Lines<'a> {
    lscpu: Lscpu<'a>,
    cpuinfo: Vec<(&'a str, &'a str)>,
    /// The threads of one package, by /proc/cpuinfo.
    siblings: usize,
    /// All others, with blank lines in place of the above, so that an error has the right line number.
    rest: String,
}

impl<'a> Lines<'a> {
    fn of(content: &'a str) -> Self {
        let mut lines = Self::default();
        for line in content.lines() {
            if !lines.take(line) {
                lines.rest += line;
            }
            lines.rest.push('\n');
        }
        lines
    }

    fn take(&mut self, line: &'a str) -> bool {
        let Some((padded_key, value)) = line.trim_start().split_once(':') else { return false };
        let (key, value) = (padded_key.trim_end(), value.trim());
        if self.lscpu.take(padded_key, value) {
            return true;
        }
        // Prose and lshw use these words too, and never pad them.
        let is_common_word =
            ["clock", "cpu", "model", "platform"].iter().any(|word| word.eq_ignore_ascii_case(padded_key));
        if key == "siblings" {
            self.siblings = value.parse().unwrap_or(0);
        } else if cpuinfo::is_read(&key.to_ascii_lowercase()) && !is_common_word {
            self.cpuinfo.push((key, value));
        } else {
            return false;
        }
        true
    }

    fn cpuinfo_text(&self) -> String {
        self.cpuinfo.iter().flat_map(|(key, value)| [key, " : ", value, "\n"]).collect()
    }

    /// Whether a cpuinfo lists every CPU, and is not only its head or its tail.
    fn is_whole(&self, info: &CpuInfo) -> bool {
        let count = info.entries.len();
        match self.lscpu.online() {
            Some(online) => info.flaw.is_none() && online.len() == count,
            None => info.flaw.is_none() && info.entries.contains_key(&0) && count >= self.siblings,
        }
    }

    fn clocks(&self) -> Vec<&'a str> {
        self.cpuinfo.iter().filter(|(key, _)| key.eq_ignore_ascii_case("cpu mhz")).map(|(_, value)| *value).collect()
    }

    /// A cpuinfo of these CPUs, with each clock that was pasted and the first value of every other key.
    fn made_up_cpuinfo(&self, cpus: &CpuSet, name: Option<&str>) -> String {
        let mut common: BTreeMap<String, String> = BTreeMap::new();
        let pasted = self.cpuinfo.iter().map(|(key, value)| (*key, (*value).to_owned()));
        for (key, value) in pasted.chain(self.lscpu.as_cpuinfo()).chain(name.map(|name| ("model name", name.into()))) {
            common.entry(key.to_ascii_lowercase()).or_insert(value);
        }
        common.retain(|key, _| {
            !key.starts_with("processor") && !["cpu number", "hart", "physical id", "core id"].contains(&&**key)
        });
        let mut clocks = self.clocks();
        let stated_once = common.remove("cpu mhz");
        if clocks.is_empty() {
            clocks.extend(stated_once.as_deref());
        }
        // The flags are long, and only the first CPU's are read.
        let mut text = common.remove("flags").map(|flags| format!("flags : {flags}\n")).unwrap_or_default();
        let block: String = common
            .iter()
            .map(|(key, value)| format!("{key} : {}\n", crate::text::name(value).unwrap_or_default()))
            .collect();
        for (index, cpu) in cpus.iter().enumerate() {
            text += &format!("processor : {cpu}\n{block}");
            text.extend(
                clocks
                    .get(index)
                    .or(clocks.last())
                    .map(|mhz| format!("cpu MHz : {}\n", &mhz[..mhz.floor_char_boundary(20)])),
            );
        }
        text
    }
}

fn smbios_in(text: &str) -> Option<Result<Smbios, SmbiosError>> {
    match Smbios::parse(text.as_bytes()) {
        Err(SmbiosError::NotDmidecode | SmbiosError::NotSmbios | SmbiosError::Empty) => None,
        table => Some(table),
    }
}

impl Paste {
    /// Fails if the text has none of the parts, or is of several machines.
    pub fn split(content: &str) -> Result<Self> {
        const SEVERAL: &str = "as two machines' output does. Keep the lines of one";
        let landmarks = [&cpuinfo::LANDMARKS[..], &smbios::LANDMARKS, &lscpu::LANDMARKS].concat();
        // A terminal's log has the colours of grep and of the prompt.
        let content = anstream::adapter::strip_str(content).to_string();
        let content = line_prefix::without_line_prefixes(&content, &landmarks)?;
        let lines = Lines::of(&content);
        let mut cpuinfo = lines.cpuinfo_text();
        let too_many = || super::too_many_cpus("it");
        let info = CpuInfo::parse(&cpuinfo).map_err(|_| too_many())?;
        ensure!(info.flaw != Some(Flaw::Repeated), "it lists a processor twice, {SEVERAL}");
        ensure!(!lines.lscpu.is_mixed("CPU(s)"), "it has two numbers of CPUs, {SEVERAL}");
        let smbios = smbios_in(&lines.rest);
        let record = smbios.iter().flatten().flat_map(Smbios::running).next();
        let found = [
            (Part::Cpuinfo, !info.entries.is_empty() || info.flaw.is_some()),
            (Part::Lscpu, lines.lscpu.is_present()),
            (Part::Dmidecode, record.is_some()),
        ];
        let parts: Vec<Part> = found.into_iter().filter_map(|(part, is_found)| is_found.then_some(part)).collect();
        match &smbios {
            Some(Err(error)) if parts.is_empty() => return Err(anyhow!(error.clone())),
            _ if parts.is_empty() => bail!(
                "it is not a report in JSON or a capture, and has no lines of /proc/cpuinfo, plain lscpu or dmidecode. On that \
                 machine, run `truehz capture FILE`"
            ),
            _ => {}
        }

        let is_whole = lines.is_whole(&info);
        let cpus = match lines.lscpu.online() {
            _ if is_whole => info.entries.keys().copied().collect(),
            Some(online) => online,
            None if lines.clocks().len() > MAX_CPUS.into() => return Err(too_many()),
            None => (0..).take(lines.clocks().len().max(1)).collect(),
        };
        if !is_whole || (info.common.model.is_none() && info.common.part.is_none()) {
            cpuinfo = lines.made_up_cpuinfo(&cpus, record.and_then(|record| record.version.as_deref()));
        }
        let has_one_maximum = !lines.lscpu.is_mixed("CPU max MHz");
        let mut files = vec![("proc/cpuinfo".to_owned(), cpuinfo)];
        if let Some(maximum) = lines.lscpu.maximum().filter(|_| has_one_maximum) {
            let khz = truehz_probe::units::nearest(maximum.get() * 1000.0).to_string();
            files.extend(cpus.iter().map(|cpu| (cpufreq_file(cpu, "cpuinfo_max_freq"), khz.clone())));
            files.push((format!("{}/online", super::CPU_FOLDER), cpus.to_string()));
        }
        let mut root = Root::of(&files.iter().map(|(path, content)| (&**path, content)).collect::<Vec<_>>());
        root.live.pasted = Some(Pasted { parts, counts_cpus: is_whole || lines.lscpu.online().is_some() });
        Ok(Self { root, smbios })
    }
}
