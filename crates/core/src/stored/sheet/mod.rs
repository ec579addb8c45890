//! A sheet as TOML. A rewrite touches only the values that changed, so people's comments and order stay.

mod format_1;

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};
use truehz_probe::measurement::WORK_VERSION;
use truehz_probe::units::Mhz;

use crate::rating::{Basis, is_key};
use crate::sheet::{Entry, Ratings, SANE_MHZ, Sheet};
use crate::sys::files::MIB;
use crate::text;
use crate::text::printable;

const FORMAT: i64 = 2;
/// About 4,000 kinds.
pub const SIZE_LIMIT: u64 = MIB;

const HEADING: &str = "\
# One agreed rating, in MHz per CPU, for each kind of machine. `truehz apply --sheet` reads it.
# Change one with `truehz sheet set`, or edit its mhz_per_cpu and add `chosen = true`. truehz keeps your comments.
";

/// The error for a sheet beyond [`SIZE_LIMIT`].
pub(crate) fn too_large() -> anyhow::Error {
    anyhow!("it is larger than the limit of {} MiB", SIZE_LIMIT / MIB)
}

fn unknown_key(key: &str, known: &str) -> anyhow::Error {
    anyhow!("{} is not a key of a sheet. The keys there are {known}", printable(key))
}

fn wrong(key: &str, item: &Item, wanted: &str) -> anyhow::Error {
    let found = item.as_value().map_or("a table".into(), |value| value.clone().decorated("", "").to_string());
    anyhow!("{} is {}, and must be {wanted}", printable(key), text::name(&found).unwrap_or_default())
}

fn table<'a>(key: &str, item: &'a Item) -> Result<&'a dyn TableLike> {
    item.as_table_like().ok_or_else(|| wrong(key, item, "a table"))
}

fn integer(key: &str, item: Option<&Item>) -> Result<i64> {
    let item = item.with_context(|| format!("{key} is missing"))?;
    item.as_integer()
        .filter(|number| *number >= 1)
        .ok_or_else(|| wrong(key, item, "a whole number from 1, without quotes"))
}

fn rating(key: &str, item: &Item) -> Result<Mhz> {
    let mhz = item
        .as_integer()
        .and_then(|mhz| u64::try_from(mhz).ok())
        .filter(|mhz| SANE_MHZ.contains(mhz))
        .and_then(Mhz::from_whole);
    mhz.ok_or_else(|| wrong(key, item, "the whole MHz of one CPU, from 100 to 20000, without quotes"))
}

/// A value that is part of an entry's evidence. Any positive one will do.
fn evidence(key: &str, item: &Item) -> Result<Option<Mhz>> {
    Ok(Mhz::from_whole(integer(key, Some(item))?.unsigned_abs()))
}

fn ratings(key: &str, item: &Item) -> Result<Ratings> {
    let Some(groups) = item.as_table_like() else { return rating(key, item).map(Ratings::for_all) };
    let mut ratings = BTreeMap::new();
    for (group, item) in groups.iter() {
        ratings.insert(group.to_owned(), rating(&format!("{key}.{group}"), item)?);
    }
    Ok(Ratings(ratings))
}

fn readings(key: &str, item: &Item) -> Result<Vec<Mhz>> {
    let wrong = || wrong(key, item, "a list of whole MHz, such as [2900, 2950]");
    let as_mhz = |value: &Value| Mhz::from_whole(value.as_integer()?.try_into().ok()?);
    let mut readings: Vec<Mhz> =
        item.as_array().and_then(|list| list.iter().map(as_mhz).collect()).ok_or_else(wrong)?;
    readings.sort_unstable();
    Ok(readings)
}

fn entry(kind: &str, item: &Item, format: i64) -> Result<Entry> {
    const KNOWN: &str = "name, mhz_per_cpu, chosen, clock_mhz, work_mhz, readings and unlisted_readings";
    let place = printable(&format!("kinds.{kind}"));
    if !is_key(kind) {
        return Err(unknown_key(&place, "kinds, as machine.kind has them in a JSON report"));
    }
    let mut entry = Entry::default();
    let mut summary = format_1::Summary::default();
    for (name, item) in table(&place, item)?.iter() {
        let key = &format!("{place}.{}", printable(name));
        match name {
            "name" => entry.name = Some(item.as_str().ok_or_else(|| wrong(key, item, "text in quotes"))?.into()),
            "mhz_per_cpu" => entry.mhz_per_cpu = ratings(key, item)?,
            "clock_mhz" => entry.clock_mhz = evidence(key, item)?,
            "work_mhz" => entry.work_mhz = evidence(key, item)?,
            _ if format == 1 => summary.take(name, key, item)?,
            "chosen" => {
                entry.is_chosen = item.as_bool().ok_or_else(|| wrong(key, item, "true or false, without quotes"))?
            }
            "readings" => entry.readings = readings(key, item)?,
            "unlisted_readings" => entry.unlisted_readings = integer(key, Some(item))?.unsigned_abs(),
            _ => return Err(unknown_key(key, KNOWN)),
        }
    }
    ensure!(!entry.mhz_per_cpu.0.is_empty(), "{place}.mhz_per_cpu is missing");
    if format == 1 {
        summary.migrate(&mut entry);
    }
    // Only a person makes an entry without a reading.
    entry.is_chosen |= entry.reading_count() == 0;
    Ok(entry)
}

fn document(source: &str) -> Result<DocumentMut> {
    source.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| source.get(..span.start)).unwrap_or_default();
        let index = before.matches('\n').count();
        // The line is not quoted: it may hold a token.
        anyhow!("line {}: {}", index + 1, printable(error.message()))
    })
}

fn basis(item: Option<&Item>) -> Result<Basis> {
    let item = item.context("basis is missing")?;
    let found = item.as_str().and_then(|name| name.parse().ok()).filter(|basis| *basis != Basis::Override);
    found.ok_or_else(|| wrong("basis", item, "measured, nominal, delivered or work"))
}

impl Sheet {
    /// A text of only comments is an empty sheet.
    pub fn parse(source: &str) -> Result<Self> {
        let top = document(source)?;
        if top.is_empty() {
            return Ok(Self::default());
        }
        ensure!(["format", "basis", "kinds"].iter().any(|key| top.contains_key(key)), "format is missing");
        // A newer format may have other keys, so it is told of first.
        if let Some(format) = top.get("format").and_then(Item::as_integer).filter(|format| *format > FORMAT) {
            bail!("format is {format}, and this truehz reads up to {FORMAT}. Upgrade truehz");
        }
        if let Some((key, _)) = top.iter().find(|(key, _)| !["format", "basis", "work_version", "kinds"].contains(key))
        {
            return Err(unknown_key(key, "format, basis, work_version and kinds"));
        }
        let format = integer("format", top.get("format"))?;
        let basis = basis(top.get("basis"))?;
        let is_this_work = basis != Basis::Work && !top.contains_key("work_version")
            || integer("work_version", top.get("work_version"))? == i64::from(WORK_VERSION);
        if basis == Basis::Work && !is_this_work {
            let found = integer("work_version", top.get("work_version"))?;
            bail!("work_version is {found}, and this truehz measures version {WORK_VERSION}. Build the sheet anew");
        }
        let mut sheet = Self { basis: Some(basis), ..Self::default() };
        let Some(kinds) = top.get("kinds") else { return Ok(sheet) };
        for (kind, item) in table("kinds", kinds)?.iter() {
            match entry(kind, item, format) {
                Ok(entry) if is_this_work => sheet.put(kind, Some(entry)),
                Ok(entry) => sheet.put(kind, Some(Entry { work_mhz: None, ..entry })),
                Err(error) => drop(sheet.faults.insert(kind.into(), error.to_string())),
            }
        }
        Ok(sheet)
    }

    /// `source` with this sheet's content. It fails rather than write what could not be read back.
    pub fn written_over(&self, source: &str) -> Result<String> {
        let old = Self::parse(source)?;
        let mut top = document(source)?;
        let mut lead = String::new();
        if top.is_empty() {
            lead = if source.trim().is_empty() { HEADING.into() } else { format!("{}\n", source.trim_end()) };
            top = DocumentMut::new();
            top["format"] = toml_edit::value(FORMAT);
            top["basis"] = toml_edit::value(self.basis.unwrap_or_default().to_string());
        }
        let is_migration = top["format"].as_integer() != Some(FORMAT);
        set(top.as_table_mut(), "format", Some(FORMAT.into()));
        let has_work = self.entries.values().any(|entry| entry.work_mhz.is_some());
        if (has_work || self.basis == Some(Basis::Work)) && !top.contains_key("work_version") {
            top["work_version"] = toml_edit::value(i64::from(WORK_VERSION));
        }
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let kinds = top.entry("kinds").or_insert(Item::Table(implicit));
        if let Some(kinds) = kinds.as_table_like_mut() {
            let unwanted = old.faults.keys().filter(|kind| !self.faults.contains_key(*kind));
            for kind in unwanted.chain(old.entries.keys().filter(|kind| !self.entries.contains_key(*kind))) {
                kinds.remove(kind);
            }
        }
        for (kind, entry) in
            self.entries.iter().filter(|(kind, entry)| is_migration || old.entries.get(*kind) != Some(entry))
        {
            if kinds.get(kind).is_none() {
                kinds[kind] = if kinds.is_table() { toml_edit::table() } else { toml_edit::value(InlineTable::new()) };
            }
            write_entry(&mut kinds[kind], entry);
        }
        let written = with_all_comments(lead + &top.to_string(), source).replace("\r\n", "\n");
        if written.len() as u64 > SIZE_LIMIT {
            return Err(too_large());
        }
        if let Some((_, error)) =
            Self::parse(&written)?.faults.into_iter().find(|(kind, _)| !self.faults.contains_key(kind))
        {
            bail!(error);
        }
        Ok(if source.contains("\r\n") { written.replace('\n', "\r\n") } else { written })
    }
}

fn number(count: u64) -> Value {
    i64::try_from(count).unwrap_or(i64::MAX).into()
}

pub fn comments(source: &str) -> impl Iterator<Item = &str> {
    let tokens = toml_parser::Source::new(source).lex();
    let comments = tokens.filter(|token| token.kind() == toml_parser::lexer::TokenKind::Comment);
    comments.map(|token| source[token.span().start()..token.span().end()].trim_end())
}

/// Appends the comments of `source` that `written` has lost, because the key that they stood on is gone.
fn with_all_comments(written: String, source: &str) -> String {
    let mut kept: BTreeMap<&str, usize> = BTreeMap::new();
    for comment in comments(&written) {
        *kept.entry(comment).or_default() += 1;
    }
    let mut lost = String::new();
    for comment in comments(source) {
        match kept.get_mut(comment) {
            Some(count @ 1..) => *count -= 1,
            _ => lost += &format!("{comment}\n"),
        }
    }
    if lost.is_empty() { written } else { format!("{written}\n{lost}") }
}

/// Sets or, with `None`, removes one key. The spacing and the comments around its value stay.
fn set(table: &mut dyn TableLike, key: &str, value: Option<Value>) {
    match (value, table.get_mut(key).and_then(Item::as_value_mut)) {
        (None, _) => drop(table.remove(key)),
        (Some(new), Some(old)) if new.is_integer() && new.as_integer() == old.as_integer() => {}
        (Some(new), Some(old)) if new.is_str() && new.as_str() == old.as_str() => {}
        (Some(mut new), Some(old)) if !old.is_inline_table() => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (Some(new), _) => {
            table.remove(key);
            table.insert(key, Item::Value(new));
        }
    }
}

fn write_ratings(entry: &mut dyn TableLike, ratings: &Ratings) {
    let by_label = ratings.0.iter().map(|(label, mhz)| (label, number(mhz.whole())));
    let Some(table) = entry.get_mut("mhz_per_cpu").and_then(Item::as_table_like_mut) else {
        let value = ratings.single().map_or_else(|| by_label.collect(), |mhz| number(mhz.whole()));
        return set(entry, "mhz_per_cpu", Some(value));
    };
    let stale: Vec<String> =
        table.iter().map(|(label, _)| label.to_owned()).filter(|label| !ratings.0.contains_key(label)).collect();
    stale.iter().for_each(|label| set(table, label, None));
    by_label.for_each(|(label, value)| set(table, label, Some(value)));
}

fn write_entry(item: &mut Item, entry: &Entry) {
    let table = item.as_table_like_mut().expect("an entry that is no table was removed as a fault");
    let clock = |mhz: Option<Mhz>| mhz.map(|mhz| number(mhz.whole()));
    set(table, "name", entry.name.as_deref().map(|name| printable(name).into()));
    write_ratings(table, &entry.mhz_per_cpu);
    set(table, "chosen", entry.is_chosen.then(|| true.into()));
    set(table, "clock_mhz", clock(entry.clock_mhz));
    set(table, "work_mhz", clock(entry.work_mhz));
    set(
        table,
        "readings",
        (!entry.readings.is_empty()).then(|| entry.readings.iter().map(|mhz| number(mhz.whole())).collect()),
    );
    set(table, "unlisted_readings", (entry.unlisted_readings > 0).then(|| number(entry.unlisted_readings)));
    for key in format_1::RANGE_KEYS {
        set(table, key, None);
    }
}
