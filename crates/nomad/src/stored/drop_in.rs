//! The content of `zz-truehz.json`, which is the only state that truehz keeps.

use truehz_core::text;
use truehz_core::text::printable;
use truehz_probe::units::Mhz;

use super::record::{FORMAT, Record};
use crate::hcl::Value;
use crate::stored::meta;
use crate::stored::meta::{Key, Meta};

const TOTAL: &str = "cpu_total_compute";

/// What is found at the drop-in's path.
#[derive(Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub enum Found {
    Absent,
    Damaged(String),
    Whole(Record),
}

#[derive(Debug, PartialEq)]
pub enum NotOurs {
    Foreign,
    /// Someone has added this setting. The rest may be whole.
    Added(String, Option<Box<Record>>),
    Newer(u64),
}

/// The drop-in that holds a record. It has one key to a line, since the dmidecode shim reads it with `sed`.
pub(crate) fn to_json(record: &Record) -> String {
    format!("{:#}\n", serde_json::json!({ "client": { TOTAL: record.stored.total, "meta": record.to_meta() } }))
}

fn record_in(config: &Value) -> Option<Record> {
    let entries = config.all("client").flat_map(|client| client.all("meta")).flat_map(Value::entries);
    let meta = Meta::among(entries.filter_map(|(key, value)| Some((key, value.text()?))));
    Record::of_drop_in(&meta, total_in(config)?)
}

fn total_in(config: &Value) -> Option<Mhz> {
    Mhz::from_whole(config.all("client").flat_map(|client| client.all(TOTAL)).last()?.text()?.parse().ok()?)
}

/// The total that Nomad takes from a drop-in, also from one that truehz counts as damaged.
pub(crate) fn loadable_total(bytes: &[u8]) -> Option<Mhz> {
    total_in(&Value::parse_config(std::str::from_utf8(bytes).ok()?).ok()?)
}

/// The first setting that truehz does not write.
fn addition(config: &Value) -> Option<String> {
    for (block, body) in config.entries() {
        if block != "client" {
            return Some(block.into());
        }
        for (key, value) in body.entries().filter(|(key, _)| *key != TOTAL) {
            if key != "meta" {
                return Some(format!("client.{key}"));
            }
            if let Some((key, _)) = value.entries().find(|(key, _)| !meta::is_ours(key)) {
                return Some(format!("client.meta.{key}"));
            }
        }
    }
    None
}

/// A crash on some file systems leaves a start of the file, or zeros. Such a file holds nobody's edit.
pub(crate) fn is_cut_short(bytes: &[u8]) -> bool {
    let content = text::decode(bytes);
    serde_json::from_str::<serde::de::IgnoredAny>(content.trim_end_matches('\0')).is_err_and(|error| error.is_eof())
}

/// Whether this is a start of truehz's file that ends before its first key does.
fn is_early_part(content: &str) -> bool {
    let start = format!("{{\n  \"client\": {{\n    \"{TOTAL}\": ");
    let first_key = format!(",\n    \"meta\": {{\n      \"{}\"", Key::Format.in_full());
    let after_total = content.strip_prefix(&start).map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    start.starts_with(content) || after_total.is_some_and(|rest| first_key.starts_with(rest))
}

impl Found {
    pub fn parse(bytes: &[u8]) -> Result<Self, NotOurs> {
        let cut_short = || Ok(Self::Damaged("it is empty or cut short".into()));
        let content = text::decode(bytes);
        let content = content.trim_end_matches('\0');
        if is_early_part(content) {
            return cut_short();
        }
        let (_, after_key) = content.split_once(&format!("\"{}\"", Key::Format.in_full())).ok_or(NotOurs::Foreign)?;
        let digits: String =
            after_key.trim_start_matches([' ', ':', '"']).chars().take_while(char::is_ascii_digit).collect();
        if let Some(format) = digits.parse().ok().filter(|format| *format > FORMAT) {
            return Err(NotOurs::Newer(format));
        }
        let config = match Value::parse_config(content) {
            Ok(config) => config,
            Err(error) => return Ok(Self::Damaged(printable(&error.to_string()))),
        };
        let drop_in = record_in(&config);
        if let Some(key) = addition(&config) {
            return Err(NotOurs::Added(printable(&key), drop_in.map(Box::new)));
        }
        if is_cut_short(bytes) {
            return cut_short();
        }
        if bytes != content.as_bytes() {
            return Ok(Self::Damaged("Nomad reads only plain UTF-8, with no byte order mark".into()));
        }
        Ok(drop_in.map_or(Self::Damaged("a value is missing or wrong".into()), Self::Whole))
    }

    pub fn whole(&self) -> Option<&Record> {
        if let Self::Whole(drop_in) = self { Some(drop_in) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = include_str!("../../../../tests/fixtures/stored/drop-in-1.json");

    #[test]
    fn format_1_is_read_whole_and_written_back_the_same() {
        assert_eq!(to_json(Found::parse(STORED.as_bytes()).unwrap().whole().unwrap()), STORED);
    }

    #[test]
    fn every_start_of_our_file_is_damaged_not_foreign() {
        for length in 0..STORED.trim_end().len() {
            assert!(matches!(Found::parse(&STORED.as_bytes()[..length]), Ok(Found::Damaged(_))), "{length}");
        }
        assert!(matches!(Found::parse(&[0; 300]), Ok(Found::Damaged(_))));
    }

    #[test]
    fn other_peoples_work_is_not_ours() {
        for content in ["{\n  \"client\": {\n    \"cpu_total_compute\": 5\n  }\n}", "client {}"] {
            assert_eq!(Found::parse(content.as_bytes()), Err(NotOurs::Foreign), "{content}");
        }
        for (edit, key) in [
            (r#""meta": {"rack": "a","#, "client.meta.rack"),
            (r#""meta": {"rack": 12,"#, "client.meta.rack"),
            (r#""node_class": "big", "meta": {"#, "client.node_class"),
            (r#""meta": {"rack": true,}}, "client": {"meta": {"#, "client.meta.rack"),
        ] {
            let found = Found::parse(STORED.replace("\"meta\": {", edit).as_bytes());
            assert!(matches!(&found, Err(NotOurs::Added(added, Some(_))) if added == key), "{found:?}");
        }
        for harmless in
            [STORED.replace("\"\n    }", "\",\n    },"), STORED.replace('\n', "\r\n"), STORED.replace('\n', "")]
        {
            assert_eq!(Found::parse(harmless.as_bytes()), Found::parse(STORED.as_bytes()));
        }
        let newer = STORED.replace("format\": \"1\"", "format\": \"2\", \"new\": {}");
        assert_eq!(Found::parse(newer.as_bytes()), Err(NotOurs::Newer(2)));
    }
}
