//! A sheet in Nomad: one Variable for each kind, whose items are the keys that a file has for it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;
use toml_edit::{DocumentMut, Item, Value};

use super::Sheet;
use super::file::FormatError;
use crate::nomad::api::types::{OrEmpty, Row};
use crate::nomad::api::{ApiError, Client};

/// The items that a file has once, at its top.
const SHARED_KEYS: [&str; 3] = ["format", "basis", "work_version"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Variable {
    path: String,
    pub modify_index: u64,
    items: OrEmpty<BTreeMap<String, String>>,
}

impl Row for Variable {
    fn id(&self) -> &str {
        &self.path
    }
}

/// Items are all strings. Those that are no text hold a TOML value.
fn value_of(key: &str, item: &str) -> Item {
    let is_text = matches!(key, "name" | "basis");
    toml_edit::value(item.trim().parse::<Value>().ok().filter(|_| !is_text).unwrap_or_else(|| item.trim().into()))
}

fn item_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string().trim().to_owned(), str::to_owned)
}

/// As the text of a sheet with one kind, so that one set of checks serves files and Variables.
pub(crate) fn sheet_of(kind: &str, items: &BTreeMap<String, String>) -> Result<Sheet, FormatError> {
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
}

/// Of a sheet with one kind.
pub(super) fn items_of(sheet: &Sheet, kind: &str) -> Result<BTreeMap<String, String>, FormatError> {
    let top: DocumentMut = sheet.written_over("")?.parse().expect("it was read back when it was written");
    let own = top["kinds"][kind].as_table().into_iter().flatten();
    Ok(top.iter().chain(own).filter_map(|(key, item)| Some((key.to_owned(), item_of(item.as_value()?)))).collect())
}

impl Variable {
    pub(super) fn sheet(&self, kind: &str) -> Result<Sheet, FormatError> {
        sheet_of(kind, &self.items)
    }
}

#[derive(Clone)]
pub(super) struct Variables {
    pub client: Client,
    pub namespace: String,
    pub path: String,
}

impl Variables {
    pub(super) fn get(&self, kind: &str) -> Result<Option<Variable>, ApiError> {
        match self.client.get(&format!("/v1/var/{}/{kind}", self.path), &[("namespace", &self.namespace)]) {
            Err(ApiError::Status { status: 404, .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Writes only if the Variable is still at `index`, where 0 means absent. Returns whether it was.
    pub(super) fn put(&self, kind: &str, items: &BTreeMap<String, String>, index: u64) -> Result<bool, ApiError> {
        let query = [("namespace", self.namespace.as_str()), ("cas", &index.to_string())];
        match self.client.put(&format!("/v1/var/{}/{kind}", self.path), &query, &json!({ "Items": items })) {
            Err(ApiError::Status { status: 409, .. }) => Ok(false),
            written => written.map(|()| true),
        }
    }

    pub(super) fn kinds(&self) -> Result<Vec<String>, ApiError> {
        let (prefix, mut kinds) = (format!("{}/", self.path), Vec::new());
        self.client.each("/v1/vars", &[("namespace", &self.namespace), ("prefix", &prefix)], |row: Variable| {
            kinds.extend(row.path.strip_prefix(&prefix).filter(|kind| super::file::is_kind(kind)).map(str::to_owned));
        })?;
        Ok(kinds)
    }
}
