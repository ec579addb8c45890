//! A sheet in Nomad: one Variable for each kind, whose items are the keys that a file has for it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::ensure;
use serde::Deserialize;
use serde_json::json;
use toml_edit::{DocumentMut, Item, Value};
use truehz_core::rating::Basis;
use truehz_core::rating::{LONGEST_KEY, is_key};
use truehz_core::sheet::{Sheet, SheetError, Store};

use super::api::types::{NullAsEmpty, Row};
use super::api::{ApiError, Client, Written};
use crate::api::Connection;

/// The items that a file has once, at its top.
const SHARED_KEYS: [&str; 3] = ["format", "basis", "work_version"];
/// How often a write is tried again because another writer came first. At most four nodes change a new entry.
const RETRIES: usize = 8;
/// A Variable's path has at most 128 characters, and a slash and the kind's key follow this.
const LONGEST_PATH: usize = 128 - 1 - LONGEST_KEY;
/// A name below the sheet's path that is no kind's key. Asking for it shows the token's rights.
const NO_KIND: &str = "_";

/// The path below which a sheet's Variables are.
#[derive(Clone, Debug, PartialEq)]
pub struct SheetPath(String);

impl FromStr for SheetPath {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let path = text.trim_matches('/');
        let is_valid = (1..=LONGEST_PATH).contains(&path.len())
            && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_~/".contains(&byte))
            && path.split('/').next() != Some("nomad")
            && !path.contains("//");
        ensure!(
            is_valid,
            "after nomad: comes a path of up to {LONGEST_PATH} letters, digits, hyphens and slashes, outside nomad/, \
             such as nomad:truehz/sheet"
        );
        Ok(Self(path.into()))
    }
}

impl fmt::Display for SheetPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "nomad:{}", self.0)
    }
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Variable {
    path: String,
    modify_index: u64,
    items: BTreeMap<String, String>,
}

impl Row for Variable {
    fn key(&self) -> String {
        self.path.clone()
    }
}

/// An item as a TOML value. Items are all strings, so one that is not meant as text is parsed.
fn value_of(key: &str, item: &str) -> Item {
    let is_text = matches!(key, "name" | "basis");
    match item.trim().parse::<Value>() {
        Ok(value) if !is_text => toml_edit::value(value),
        _ => toml_edit::value(item.trim()),
    }
}

fn item_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string().trim().to_owned(), str::to_owned)
}

/// Reads a Variable as the text of a sheet with one kind, so that one set of checks serves files and Variables.
pub fn sheet_of(kind: &str, items: &BTreeMap<String, String>) -> Sheet {
    let mut top = DocumentMut::new();
    top["kinds"][kind] = toml_edit::value(toml_edit::InlineTable::new());
    for (key, item) in items {
        if SHARED_KEYS.contains(&key.as_str()) {
            top[key] = value_of(key, item);
        } else {
            top["kinds"][kind][key] = value_of(key, item);
        }
    }
    Sheet::parse(&top.to_string())
        .unwrap_or_else(|error| Sheet { faults: [(kind.into(), error.to_string())].into(), ..Sheet::default() })
}

/// The items of the Variable for one entry of a sheet; `None` if it has no such entry.
fn items_of(sheet: &Sheet, kind: &str, basis: Basis) -> anyhow::Result<Option<BTreeMap<String, String>>> {
    let Some(entry) = sheet.entries.get(kind) else { return Ok(None) };
    let alone = Sheet { basis: Some(basis), entries: [(kind.into(), entry.clone())].into(), ..Sheet::default() };
    let top: DocumentMut = alone.written_over("")?.parse().expect("it was read back when it was written");
    let own = top["kinds"][kind].as_table().into_iter().flatten();
    Ok(Some(
        top.iter().chain(own).filter_map(|(key, item)| Some((key.to_owned(), item_of(item.as_value()?)))).collect(),
    ))
}

/// Joins sheets of one kind each. Each Variable names its own basis, so those that are not on `basis` become faults.
fn joined(parts: Vec<Sheet>, basis: Option<Basis>) -> Sheet {
    let mut whole = Sheet { basis, ..Sheet::default() };
    for part in parts {
        match basis.map_or(Ok(()), |basis| part.check_basis(basis)) {
            Ok(()) => whole.entries.extend(part.entries),
            Err(error) => whole.faults.extend(part.entries.into_keys().map(|kind| (kind, error.to_string()))),
        }
        whole.faults.extend(part.faults);
    }
    whole
}

fn commonest_basis(parts: &[Sheet]) -> Option<Basis> {
    let bases: Vec<Basis> = parts.iter().filter_map(|part| part.basis).collect();
    bases.iter().copied().rev().max_by_key(|basis| bases.iter().filter(|other| *other == basis).count())
}

impl From<ApiError> for SheetError {
    fn from(error: ApiError) -> Self {
        Self::Store(error.to_string())
    }
}

pub struct Variables {
    path: SheetPath,
    nomad: Connection,
}

impl fmt::Display for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

impl Variables {
    pub fn new(path: SheetPath, nomad: Connection) -> Self {
        Self { path, nomad }
    }

    fn with_client<T>(&self, requests: impl FnOnce(&Client) -> Result<T, SheetError>) -> Result<T, SheetError> {
        self.nomad.with_client(requests).map_err(|error| SheetError::Store(format!("{error:#}")))?
    }

    fn url(&self, kind: &str) -> String {
        format!("/v1/var/{}/{kind}", self.path.0)
    }

    /// Any other 404, such as a proxy's, is an error.
    fn get(&self, client: &Client, kind: &str) -> Result<Option<Variable>, ApiError> {
        match client.get(&self.url(kind), &[("namespace", self.nomad.settings.own_namespace())]) {
            Err(ApiError::Status { status: 404, body, .. }) if body.contains("variable not found") => Ok(None),
            found => found.map(Some),
        }
    }

    /// Writes a Variable, or with no items deletes it, if it is still at `index`. Index 0 means that it is absent.
    fn put(
        &self,
        client: &Client,
        kind: &str,
        items: Option<BTreeMap<String, String>>,
        index: u64,
    ) -> Result<Written, ApiError> {
        let query = [("namespace", self.nomad.settings.own_namespace()), ("cas", &index.to_string())];
        client.check_and_set(&self.url(kind), &query, items.map(|items| json!({ "Items": items })).as_ref())
    }

    fn list(&self, client: &Client) -> Result<Vec<String>, ApiError> {
        let prefix = format!("{}/", self.path.0);
        let mut kinds = Vec::new();
        client.each(
            "/v1/vars",
            &[("namespace", self.nomad.settings.own_namespace()), ("prefix", &prefix)],
            |row: Variable| {
                kinds.extend(row.path.strip_prefix(&prefix).filter(|kind| is_key(kind)).map(str::to_owned));
            },
        )?;
        // Nomad gives a token without rights an empty list, and refuses only when it asks for one Variable.
        if kinds.is_empty() {
            self.get(client, NO_KIND)?;
        }
        Ok(kinds)
    }

    /// Nomad reads and writes Variables in a namespace that does not exist, where no node would look for them.
    fn check_namespace(&self, client: &Client) -> Result<(), SheetError> {
        let name = self.nomad.settings.own_namespace();
        if name == "default" || client.may_have_namespace(name)? {
            return Ok(());
        }
        Err(SheetError::Store(format!("Nomad has no namespace {name} for the sheet {self}. Check NOMAD_NAMESPACE")))
    }

    /// One try at changing one kind's entry. Returns `false` if another writer came first.
    fn try_update(
        &self,
        client: &Client,
        basis: Basis,
        keys: &[String],
        change: &mut dyn FnMut(&[String], &mut Sheet),
    ) -> Result<bool, SheetError> {
        let mut parts = Vec::new();
        let mut index = 0;
        for key in keys {
            let Some(variable) = self.get(client, key)? else { continue };
            index = if *key == keys[0] { variable.modify_index } else { index };
            parts.push(sheet_of(key, &variable.items));
        }
        let old = joined(parts, Some(basis));
        let mut new = old.clone();
        change(keys, &mut new);
        if new == old {
            return Ok(true);
        }
        let items = items_of(&new, &keys[0], basis).map_err(|error| SheetError::in_content(self, error))?;
        let key = &keys[0];
        let cause = match self.put(client, key, items, index)? {
            Written::Stored => return Ok(true),
            Written::Conflict => return Ok(false),
            Written::Unknown(cause) => cause,
        };
        let unanswered = || SheetError::Unanswered(cause.to_string());
        let latest = self.get(client, key).map_err(|_| unanswered())?;
        if latest.as_ref().map_or(0, |variable| variable.modify_index) == index {
            return Err(unanswered());
        }
        let latest = latest.map(|variable| sheet_of(key, &variable.items)).unwrap_or_default();
        Ok(latest.has_change(key, &old, &new))
    }
}

impl Store for Variables {
    /// With `keys`, this needs no right to list.
    fn read(&self, keys: Option<&[String]>, _: bool) -> Result<Sheet, SheetError> {
        self.with_client(|client| {
            let mut parts = Vec::new();
            for kind in keys.map_or_else(|| self.list(client), |keys| Ok(keys.to_vec()))? {
                parts.extend(self.get(client, &kind)?.map(|variable| sheet_of(&kind, &variable.items)));
            }
            if parts.is_empty() {
                self.check_namespace(client)?;
            }
            let basis = commonest_basis(&parts);
            Ok(joined(parts, basis))
        })
    }

    fn update(
        &self,
        basis: Basis,
        kinds: &[&[String]],
        change: &mut dyn FnMut(&[String], &mut Sheet),
    ) -> Result<(), SheetError> {
        self.with_client(|client| {
            for keys in kinds {
                let mut tries = 0;
                while !self.try_update(client, basis, keys, change)? {
                    tries += 1;
                    if tries > RETRIES {
                        return Err(SheetError::Store(format!(
                            "{self} kept changing while it was being written. Try again"
                        )));
                    }
                }
            }
            Ok(())
        })
    }

    /// Nomad checks the token's rights first, and then refuses this write for its index, which no Variable has.
    fn check_writable(&self) -> Result<(), SheetError> {
        self.with_client(|client| {
            self.check_namespace(client)?;
            let query = [("namespace", self.nomad.settings.own_namespace()), ("cas", &(1u64 << 40).to_string())];
            match client.put(&self.url(NO_KIND), &query, &json!({ "Items": { "format": "1" } })) {
                Ok(()) | Err(ApiError::Status { status: 409, .. }) => Ok(()),
                Err(error) => Err(error.into()),
            }
        })
    }

    fn namespace(&self) -> Option<&str> {
        Some(self.nomad.settings.own_namespace())
    }
}
