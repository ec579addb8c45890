//! Parses dmidecode's text. It does not rely on indentation, `Handle` lines or headings, which get lost in pasting.

use std::collections::BTreeSet;

use truehz_probe::units::Mhz;

use super::{Processor, Smbios, SmbiosError, Status, meaningful};
use crate::host::line_prefix;

pub(in crate::host) const LANDMARKS: [&str; 5] =
    ["handle 0x", "processor information", "socket designation:", "max speed:", "current speed:"];

#[derive(Clone, Copy, PartialEq)]
enum Section {
    /// No heading has been seen yet: the input may be only the relevant lines.
    Unknown,
    System,
    Processor,
    Other,
}

/// The section that a line begins, if it begins one.
fn heading(line: &str) -> Option<Section> {
    if let Some((_, rest)) = line.split_once("dmi type ") {
        return Some(match rest.split(',').next() {
            Some("1") => Section::System,
            Some("4") => Section::Processor,
            _ => Section::Other,
        });
    }
    match line {
        "system information" => Some(Section::System),
        "processor information" => Some(Section::Processor),
        "memory device" => Some(Section::Other),
        _ => (line.ends_with(" information") && !line.contains(':')).then_some(Section::Other),
    }
}

/// Parses a speed in MHz. Returns `Ok(None)` for "Unknown".
fn speed(value: &str, line: usize) -> Result<Option<Mhz>, SmbiosError> {
    let value = value.to_ascii_lowercase();
    let number = value.split_once("mhz").and_then(|(number, _)| number.trim().parse::<u16>().ok());
    match number {
        Some(mhz) => Ok(Mhz::from_whole(mhz.into())),
        None if value.starts_with("unknown") => Ok(None),
        None => Err(SmbiosError::OddSpeed(line)),
    }
}

fn status(value: &str) -> Status {
    match value.to_ascii_lowercase() {
        value if value.contains("unpopulated") => Status::Unpopulated,
        value if value.contains("disabled") => Status::Disabled,
        _ => Status::Populated,
    }
}

/// A processor record that is still being parsed.
#[derive(Default)]
struct Draft {
    processor: Processor,
    keys: BTreeSet<String>,
}

impl Draft {
    fn finish(&mut self, table: &mut Smbios) {
        let Self { processor, keys } = std::mem::take(self);
        if keys.contains("max speed") || keys.contains("current speed") {
            table.processors.push(processor);
        }
    }

    fn note(&mut self, key: &str, value: &str, line: usize, table: &mut Smbios) -> Result<(), SmbiosError> {
        const KEYS: [&str; 9] = [
            "socket designation",
            "manufacturer",
            "version",
            "max speed",
            "current speed",
            "status",
            "core count",
            "core enabled",
            "thread count",
        ];
        // Memory modules have a "Current Speed" too, in nanoseconds.
        if !KEYS.contains(&key) || (key == "current speed" && value.ends_with(" ns")) {
            return Ok(());
        }
        // Without headings, a repeated key starts the next record.
        if self.keys.contains(key) {
            self.finish(table);
        }
        self.keys.insert(key.to_owned());
        let processor = &mut self.processor;
        let count = value.parse().ok().filter(|count| *count > 0);
        match key {
            "manufacturer" => processor.manufacturer = meaningful(value),
            "version" => processor.version = meaningful(value),
            "max speed" => processor.max = speed(value, line)?,
            "current speed" => processor.current = speed(value, line)?,
            "status" => processor.status = status(value),
            "core count" => processor.cores = count,
            "core enabled" => processor.cores_enabled = count,
            "thread count" => processor.threads = count,
            _ => {}
        }
        Ok(())
    }
}

pub(super) fn parse(content: &str) -> Result<Smbios, SmbiosError> {
    let mut table = Smbios::default();
    let mut draft = Draft::default();
    let mut section = Section::Unknown;
    let mut has_other_records = false;
    let mut bare_speeds = Vec::new();

    let content = line_prefix::without_line_prefixes(content, &LANDMARKS)
        .map_err(|sources| SmbiosError::SeveralSources(sources.to_string()))?;
    for (number, line) in (1..).zip(content.lines()) {
        let line = &*crate::text::printable(line);
        let lower = line.to_ascii_lowercase();
        if let Some(next) = heading(&lower) {
            draft.finish(&mut table);
            has_other_records |= lower.contains("dmi type ");
            // Prose can end like a heading, so an unknown heading counts only after a "DMI type" line.
            section = if next == Section::Other && !has_other_records { Section::Unknown } else { next };
        } else if let Some((key, value)) = line.split_once(':') {
            let key = key.trim().to_ascii_lowercase();
            let value = value.trim();
            match (section, key.as_str()) {
                (Section::System, "manufacturer") if table.vendor.is_none() => table.vendor = meaningful(value),
                (Section::System, "product name") if table.product.is_none() => table.product = meaningful(value),
                (Section::Processor | Section::Unknown, _) => draft.note(&key, value, number, &mut table)?,
                // Only processors have these keys in MHz, so accept them under any heading.
                (_, "max speed" | "current speed") if lower.ends_with("mhz") => {
                    draft.note(&key, value, number, &mut table)?
                }
                _ => {}
            }
        } else if let Ok(Some(current)) = speed(line, number) {
            // What `dmidecode -s processor-frequency` prints.
            bare_speeds.push(Processor { current: Some(current), ..Processor::default() });
        }
    }
    draft.finish(&mut table);

    if table.processors.is_empty() {
        table.processors = bare_speeds;
    }
    let says = |words: &str| content.contains(words);
    let names_speed =
        |line: &str| line.contains("mhz") && (line.contains("current speed") || line.contains("max speed"));
    if table.processors.is_empty()
        && let Some(index) = content.lines().position(|line| names_speed(&line.to_ascii_lowercase()))
    {
        Err(SmbiosError::Garbled(index + 1))
    } else if !table.processors.is_empty() || has_other_records && section != Section::Processor {
        Ok(table)
    } else if says("Permission denied") || says("Operation not permitted") {
        Err(SmbiosError::RunWithoutRoot)
    } else if says("No SMBIOS nor DMI entry point") {
        Err(SmbiosError::Absent)
    } else if says("# dmidecode") && says(" present.") && section != Section::Processor {
        Ok(table)
    } else {
        Err(SmbiosError::NotDmidecode)
    }
}
