//! `sheet set` and `sheet remove`: a person changes one entry.

use anyhow::{Result, anyhow, ensure};
use truehz_probe::units::Mhz;

use super::entry::MISTYPED_FACTOR;
use super::rebuild::{Action, Edited, EntryChange};
use super::{Entry, Ratings, Sheet, Store, agreed};
use crate::advice::Advice;
use crate::rating::is_key;
use crate::rating::{Basis, Tolerance};
use crate::words::above_or_below;

/// The key that is `prefix`, or the only one that begins with it. An entry that cannot be read counts too.
fn resolve(sheet: &Sheet, prefix: &str) -> Result<Option<String>> {
    let keys = sheet.entries.keys().chain(sheet.faults.keys());
    let mut kinds: Vec<String> = keys.filter(|key| !prefix.is_empty() && key.starts_with(prefix)).cloned().collect();
    if kinds.iter().any(|key| key == prefix) {
        return Ok(Some(prefix.into()));
    }
    ensure!(kinds.len() <= 1, "several kinds begin with {prefix}: {}. Give more of the key", kinds.join(", "));
    Ok(kinds.pop())
}

fn no_such_kind(prefix: &str) -> anyhow::Error {
    anyhow!(
        "the sheet has no kind that begins with {prefix}. `truehz sheet show` lists the kinds, and `truehz` prints a \
         machine's own"
    )
}

/// Whether this is a whole key as truehz makes them, with its digest of 8 hexadecimal digits.
fn is_whole_key(key: &str) -> bool {
    let digest = key.rsplit_once('-').map_or("", |(_, digest)| digest);
    is_key(key) && digest.len() == 8 && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// What the readings say that these CPUs should get. `None` if the entry has no readings.
fn by_readings(old: &Entry, label: &str, tolerance: f64) -> Option<Mhz> {
    let value = old.mhz_per_cpu.of(label);
    if old.reading_count() == 0 {
        return None;
    }
    // A hybrid's readings are means over its types of core, so its value has to stand for them.
    if old.mhz_per_cpu.single().is_none() {
        return value;
    }
    old.usual_reading(value, tolerance).or_else(|| agreed(old.readings.iter().copied(), tolerance))
}

fn check_value(old: &Entry, new: &Ratings, tolerance: f64) -> Result<()> {
    let has_same_labels = old.mhz_per_cpu.0.keys().eq(new.0.keys()) || old.mhz_per_cpu.single().is_some();
    ensure!(
        has_same_labels,
        "the entry has {}. Give a value for each of those labels, in the same form",
        old.mhz_per_cpu
    );
    for (label, mhz) in &new.0 {
        let Some(before) = old.mhz_per_cpu.of(label).filter(|before| before != mhz) else { continue };
        match by_readings(old, label, tolerance) {
            Some(measured) => ensure!(
                mhz.is_within(tolerance, measured),
                "{mhz} MHz is {} the {measured} MHz that nodes of this kind measured",
                above_or_below(mhz.distance_from(measured))
            ),
            None => ensure!(
                mhz.is_within_factor(MISTYPED_FACTOR, before),
                "{mhz} MHz looks mistyped, since the entry has {before} MHz"
            ),
        }
    }
    Ok(())
}

fn write(store: &dyn Store, basis: Basis, key: String, new: Option<Ratings>) -> Result<Edited> {
    let mut previous = None;
    store.update(basis, &[std::slice::from_ref(&key)], &mut |_, sheet| {
        let old = sheet.entries.get(&key).cloned();
        previous = old.as_ref().map(|old| old.mhz_per_cpu.clone());
        sheet.put(
            &key,
            new.clone().map(|mhz_per_cpu| Entry { mhz_per_cpu, is_chosen: true, ..old.unwrap_or_default() }),
        );
    })?;
    let action = match (&previous, &new) {
        (_, None) => Action::Removed,
        (None, Some(_)) => Action::Added,
        (Some(_), Some(_)) => Action::Replaced,
    };
    let changes = [(key, EntryChange { action, previous, proposed: new, safeguard: None })].into();
    Ok(Edited { changes, ..store.read(None, true)?.into() })
}

/// Gives a kind this value. A whole key that the sheet lacks is added.
pub fn set(
    store: &dyn Store,
    basis: Option<Basis>,
    kind: &str,
    new: Ratings,
    tolerance: Tolerance,
    force: bool,
) -> Result<Edited> {
    let basis = store.prepare_to_write(basis)?;
    let sheet = store.read(None, true)?;
    let key = match resolve(&sheet, kind)? {
        Some(key) => key,
        None if is_whole_key(kind) || (force && is_key(kind)) => kind.to_owned(),
        None => return Err(no_such_kind(kind)),
    };
    if !force && let Some(old) = sheet.entries.get(&key) {
        check_value(old, &new, tolerance.on(basis)).map_err(|error| Advice::Force.for_cause(error.to_string()))?;
    }
    write(store, basis, key, Some(new))
}

/// Removes a kind. With `force`, one that is not there is no error.
pub fn remove(store: &dyn Store, kind: &str, force: bool) -> Result<Edited> {
    let sheet = store.read(None, false)?;
    match resolve(&sheet, kind)? {
        Some(key) => write(store, sheet.basis.unwrap_or_default(), key, None),
        None if force => Ok(sheet.into()),
        None => Err(no_such_kind(kind)),
    }
}
