//! A sheet as TOML. A rewrite touches only the values that changed, so people's comments and order stay.

use std::collections::BTreeMap;

use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::{Entry, FORMAT, Figures, Sheet};
use crate::model::measurement::WORK_VERSION;
use crate::model::text::{self, label, printable};
use crate::model::units::Mhz;
use crate::rating::Basis;
use crate::sys::files::MIB;

/// About 4,000 kinds.
pub(crate) const SIZE_LIMIT: u64 = MIB;
/// Per CPU. Work in reference MHz can be twice the clock.
const SANE_MHZ: std::ops::RangeInclusive<i64> = 100..=20_000;
const BASES: [Basis; 4] = [Basis::Measured, Basis::Nominal, Basis::Delivered, Basis::Work];
const HEADING: &str = "\
# One agreed figure for each CPU of each kind of machine, for `truehz apply --sheet`.
# Only mhz_per_cpu is acted on. You may edit it, and truehz keeps your comments.
";

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum FormatError {
    #[error("line {line} ({text}): {problem}")]
    Syntax { line: usize, text: String, problem: String },
    #[error("{key} is not a key of a sheet. The keys there are {known}")]
    UnknownKey { key: String, known: &'static str },
    #[error("{0} is missing")]
    Missing(String),
    #[error("{key} is {found}, and must be {wanted}")]
    Wrong { key: String, found: String, wanted: &'static str },
    #[error("format is {0}, and this truehz reads up to {FORMAT}. Upgrade truehz")]
    Newer(i64),
    #[error("work_version is {0}, and this truehz measures version {WORK_VERSION}. Build the sheet anew")]
    OtherWork(i64),
    #[error("basis is {}, and this run's is {}", label(.found), label(.wanted))]
    OtherBasis { found: Basis, wanted: Basis },
}

fn wrong(key: &str, item: &Item, wanted: &'static str) -> FormatError {
    let found = item.as_value().map_or("a table".into(), |value| value.clone().decorated("", "").to_string());
    FormatError::Wrong { key: printable(key), found: text::name(&found).unwrap_or_default(), wanted }
}

fn table<'a>(key: &str, item: &'a Item) -> Result<&'a dyn TableLike, FormatError> {
    item.as_table_like().ok_or_else(|| wrong(key, item, "a table"))
}

fn integer(key: &str, item: Option<&Item>) -> Result<i64, FormatError> {
    let item = item.ok_or_else(|| FormatError::Missing(key.into()))?;
    item.as_integer()
        .filter(|number| *number >= 1)
        .ok_or_else(|| wrong(key, item, "a whole number from 1, without quotes"))
}

fn figure(key: &str, item: &Item) -> Result<Mhz, FormatError> {
    let mhz =
        item.as_integer().filter(|mhz| SANE_MHZ.contains(mhz)).and_then(|mhz| Mhz::from_whole(mhz.unsigned_abs()));
    mhz.ok_or_else(|| wrong(key, item, "the whole MHz of one CPU, from 100 to 20000, without quotes"))
}

/// Nothing is decided by these, so any clock will do.
fn remark(key: &str, item: &Item) -> Result<Option<Mhz>, FormatError> {
    Ok(Mhz::from_whole(integer(key, Some(item))?.unsigned_abs()))
}

fn figures(key: &str, item: &Item) -> Result<Figures, FormatError> {
    let Some(groups) = item.as_table_like() else { return figure(key, item).map(Figures::for_all) };
    let mut figures = BTreeMap::new();
    for (group, item) in groups.iter() {
        figures.insert(group.to_owned(), figure(&format!("{key}.{group}"), item)?);
    }
    Ok(Figures(figures))
}

pub(crate) fn is_kind(key: &str) -> bool {
    (1..=67).contains(&key.len())
        && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

fn entry(kind: &str, item: &Item) -> Result<Entry, FormatError> {
    const KNOWN: &str = "name, mhz_per_cpu, clock_mhz, work_mhz, lowest_mhz, highest_mhz and readings";
    let place = printable(&format!("kinds.{kind}"));
    if !is_kind(kind) {
        return Err(FormatError::UnknownKey { key: place, known: "kinds, as machine.kind has them in a JSON report" });
    }
    let mut entry = Entry::default();
    for (name, item) in table(&place, item)?.iter() {
        let key = &format!("{place}.{}", printable(name));
        match name {
            "name" => entry.name = Some(item.as_str().ok_or_else(|| wrong(key, item, "text in quotes"))?.into()),
            "mhz_per_cpu" => entry.mhz_per_cpu = figures(key, item)?,
            "clock_mhz" => entry.clock_mhz = remark(key, item)?,
            "work_mhz" => entry.work_mhz = remark(key, item)?,
            "lowest_mhz" => entry.lowest_mhz = remark(key, item)?,
            "highest_mhz" => entry.highest_mhz = remark(key, item)?,
            "readings" => entry.readings = Some(integer(key, Some(item))?.unsigned_abs()),
            _ => return Err(FormatError::UnknownKey { key: key.clone(), known: KNOWN }),
        }
    }
    if entry.mhz_per_cpu.0.is_empty() { Err(FormatError::Missing(format!("{place}.mhz_per_cpu"))) } else { Ok(entry) }
}

fn document(source: &str) -> Result<DocumentMut, FormatError> {
    source.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| source.get(..span.start)).unwrap_or_default();
        let index = before.matches('\n').count();
        let text = source.lines().nth(index).and_then(text::name).unwrap_or_default();
        FormatError::Syntax { line: index + 1, text, problem: printable(error.message()) }
    })
}

fn basis(item: Option<&Item>) -> Result<Basis, FormatError> {
    let item = item.ok_or_else(|| FormatError::Missing("basis".into()))?;
    let found = BASES.into_iter().find(|basis| item.as_str() == Some(&label(basis)));
    found.ok_or_else(|| wrong("basis", item, "measured, nominal, delivered or work"))
}

impl Sheet {
    /// A text of only comments is an empty sheet.
    pub(crate) fn parse(source: &str) -> Result<Self, FormatError> {
        let top = document(source)?;
        if top.is_empty() {
            return Ok(Self::default());
        }
        // A newer format may have other keys, so it is told of first.
        if let Some(format) = top.get("format").and_then(Item::as_integer).filter(|format| *format > FORMAT.into()) {
            return Err(FormatError::Newer(format));
        }
        if let Some((key, _)) = top.iter().find(|(key, _)| !["format", "basis", "work_version", "kinds"].contains(key))
        {
            return Err(FormatError::UnknownKey {
                key: printable(key),
                known: "format, basis, work_version and kinds",
            });
        }
        integer("format", top.get("format"))?;
        let basis = basis(top.get("basis"))?;
        let is_this_work = basis != Basis::Work && !top.contains_key("work_version")
            || integer("work_version", top.get("work_version"))? == i64::from(WORK_VERSION);
        if basis == Basis::Work && !is_this_work {
            return Err(FormatError::OtherWork(integer("work_version", top.get("work_version"))?));
        }
        let mut entries = BTreeMap::new();
        if let Some(kinds) = top.get("kinds") {
            for (kind, item) in table("kinds", kinds)?.iter() {
                let entry = entry(kind, item)?;
                entries.insert(kind.to_owned(), Entry { work_mhz: entry.work_mhz.filter(|_| is_this_work), ..entry });
            }
        }
        Ok(Self { basis: Some(basis), entries })
    }

    pub(crate) fn check_basis(&self, wanted: Basis) -> Result<(), FormatError> {
        match self.basis {
            Some(found) if found != wanted => Err(FormatError::OtherBasis { found, wanted }),
            _ => Ok(()),
        }
    }

    /// `source` with this sheet's content. It fails rather than write what could not be read back.
    pub(crate) fn written_over(&self, source: &str) -> Result<String, FormatError> {
        let (old, mut top) = (Self::parse(source)?, document(source)?);
        let mut lead = String::new();
        if top.is_empty() {
            lead = if source.trim().is_empty() { HEADING.into() } else { format!("{}\n", source.trim_end()) };
            top = DocumentMut::new();
            top["format"] = toml_edit::value(i64::from(FORMAT));
            top["basis"] = toml_edit::value(label(&self.basis.unwrap_or_default()));
        }
        let has_work = self.entries.values().any(|entry| entry.work_mhz.is_some());
        if (has_work || self.basis == Some(Basis::Work)) && !top.contains_key("work_version") {
            top["work_version"] = toml_edit::value(i64::from(WORK_VERSION));
        }
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let kinds = top.entry("kinds").or_insert(Item::Table(implicit));
        for (kind, entry) in self.entries.iter().filter(|(kind, entry)| old.entries.get(*kind) != Some(entry)) {
            if kinds.get(kind).is_none() {
                kinds[kind] = if kinds.is_table() { toml_edit::table() } else { toml_edit::value(InlineTable::new()) };
            }
            write_entry(&mut kinds[kind], entry);
        }
        let written = (lead + &top.to_string()).replace("\r\n", "\n");
        Self::parse(&written)?;
        Ok(if source.contains("\r\n") { written.replace('\n', "\r\n") } else { written })
    }
}

fn number(count: u64) -> Value {
    i64::try_from(count).unwrap_or(i64::MAX).into()
}

fn write_entry(table: &mut Item, entry: &Entry) {
    let clock = |mhz: Option<Mhz>| mhz.map(|mhz| number(mhz.whole()));
    let by_group = || entry.mhz_per_cpu.0.iter().map(|(label, mhz)| (label, number(mhz.whole()))).collect::<Value>();
    let values = [
        ("name", entry.name.as_deref().map(|name| printable(name).into())),
        ("mhz_per_cpu", Some(clock(entry.mhz_per_cpu.single()).unwrap_or_else(by_group))),
        ("clock_mhz", clock(entry.clock_mhz)),
        ("work_mhz", clock(entry.work_mhz)),
        ("lowest_mhz", clock(entry.lowest_mhz)),
        ("highest_mhz", clock(entry.highest_mhz)),
        ("readings", entry.readings.map(number)),
    ];
    for (key, value) in values {
        let Some(mut value) = value else { continue };
        if let Some(old) = table.get(key).and_then(Item::as_value) {
            *value.decor_mut() = old.decor().clone();
        }
        table[key] = Item::Value(value);
    }
}
