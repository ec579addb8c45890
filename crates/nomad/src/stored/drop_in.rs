//! The content of `zz-truehz.json`, which is the only state that truehz keeps.

use std::collections::BTreeMap;

use truehz_core::rating::{Basis, Confidence, Policy, Scale};
use truehz_core::text;
use truehz_core::text::printable;
use truehz_probe::units::Mhz;

use crate::detect::Shimmed;
use crate::hcl::Value;
use crate::stored::meta::{Key, Meta};
use crate::stored::{meta, policy};

const FORMAT: u64 = 1;
const TOTAL: &str = "cpu_total_compute";

/// A CPU total and what it rests on: the part of the drop-in that stays the same from boot to boot.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredTotal {
    pub total: Mhz,
    pub per_cpu: Option<Mhz>,
    pub nominal: Option<Mhz>,
    pub basis: Basis,
    pub confidence: Confidence,
    pub fingerprint: String,
    pub policy: Policy,
    /// The sheet's entry as text, if the total was taken from one.
    pub sheet: Option<String>,
    /// Only on the work basis.
    pub work_version: Option<u32>,
}

/// The part of the drop-in that follows each run's options, without changing the total.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extras {
    pub per_core: bool,
    /// By the keys below `truehz.gpu.`.
    pub gpus: BTreeMap<String, String>,
}

/// The part of the drop-in that only describes the machine. A change here needs no restart of Nomad.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    pub kind: Option<String>,
    pub former_kind: Option<String>,
    pub hardware: Option<String>,
    /// The reading that this node added to its sheet's entry.
    pub vote: Option<Mhz>,
    /// The total that Nomad would detect by itself. It is stored only with the dmidecode shim, which hides it.
    pub detected_mhz: Option<u64>,
    /// The total that an earlier file of Nomad's sets, and that would hold again without the drop-in.
    pub overrides_mhz: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DropIn {
    pub stored: StoredTotal,
    pub extras: Extras,
    pub labels: Labels,
}

/// What is found at the drop-in's path.
#[derive(Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub enum Found {
    Absent,
    Damaged(String),
    Whole(DropIn),
}

#[derive(Debug, PartialEq)]
pub enum NotOurs {
    Foreign,
    /// Someone has added this setting. The rest may be whole.
    Added(String, Option<Box<DropIn>>),
    Newer(u64),
}

impl DropIn {
    /// What the dmidecode shim makes of this drop-in, if it asks for the shim.
    pub(crate) fn shimmed(&self) -> Option<Shimmed> {
        Some(Shimmed { total: self.stored.total, mhz_per_core: self.stored.per_cpu.filter(|_| self.extras.per_core)? })
    }

    /// One key to a line: the dmidecode shim reads this with `sed`.
    pub(crate) fn to_json(&self) -> String {
        let Self { stored, extras, labels } = self;
        let own = [
            (Key::Format, Some(FORMAT.to_string())),
            (Key::Basis, Some(stored.basis.to_string())),
            (Key::Confidence, Some(stored.confidence.to_string())),
            (Key::MhzPerCpu, stored.per_cpu.map(|mhz| mhz.to_string())),
            (Key::NominalMhz, stored.nominal.map(|mhz| mhz.to_string())),
            (Key::Fingerprint, Some(stored.fingerprint.clone())),
            (Key::Policy, Some(policy::to_text(&stored.policy))),
            (Key::Scale, (stored.policy.scale != Scale::ONE).then(|| stored.policy.scale.to_string())),
            (Key::Sheet, stored.sheet.clone()),
            (Key::WorkVersion, stored.work_version.map(|version| version.to_string())),
            (Key::Kind, labels.kind.clone()),
            (Key::FormerKind, labels.former_kind.clone()),
            (Key::Vote, labels.vote.map(|mhz| mhz.to_string()).or(stored.sheet.as_ref().map(|_| "none".into()))),
            (Key::Hardware, labels.hardware.clone()),
            (Key::DetectedMhz, labels.detected_mhz.map(|mhz| mhz.to_string())),
            (Key::OverridesMhz, labels.overrides_mhz.map(|mhz| mhz.to_string())),
            (Key::PerCore, extras.per_core.then(|| "true".into())),
        ];
        let own = own.into_iter().filter_map(|(key, value)| Some((key.in_full(), value?.into())));
        let gpus = extras.gpus.iter().map(|(key, value)| (meta::gpu_key_in_full(key), value.clone().into()));
        let meta: serde_json::Map<_, _> = own.chain(gpus).collect();
        format!("{:#}\n", serde_json::json!({ "client": { TOTAL: stored.total, "meta": meta } }))
    }

    fn from_config(config: &Value) -> Option<Self> {
        let clients = || config.all("client");
        let entries = clients().flat_map(|client| client.all("meta")).flat_map(Value::entries);
        let meta = Meta::among(entries.filter_map(|(key, value)| Some((key, value.text()?))));
        let text = |key| meta.get(key).map(str::to_owned);
        meta.parsed::<u64>(Key::Format)?;
        // Release 0.2 recorded no vote, so a node that holds an entry from then may be the one that published it.
        let is_from_before_votes = meta.get(Key::Sheet).is_some() && meta.get(Key::Vote).is_none();
        let vote = meta.mhz(if is_from_before_votes { Key::MhzPerCpu } else { Key::Vote });
        Some(Self {
            stored: StoredTotal {
                total: Mhz::from_whole(clients().flat_map(|client| client.all(TOTAL)).last()?.text()?.parse().ok()?)?,
                per_cpu: meta.mhz(Key::MhzPerCpu),
                nominal: meta.mhz(Key::NominalMhz),
                basis: meta.parsed(Key::Basis)?,
                confidence: meta.get(Key::Confidence)?.parse().unwrap_or(Confidence::Low),
                fingerprint: text(Key::Fingerprint)?,
                policy: policy::parse(meta.get(Key::Policy)?)?,
                sheet: text(Key::Sheet),
                work_version: meta.parsed(Key::WorkVersion),
            },
            extras: Extras { per_core: meta.get(Key::PerCore).is_some(), gpus: meta.gpus() },
            labels: Labels {
                kind: text(Key::Kind),
                former_kind: text(Key::FormerKind),
                hardware: text(Key::Hardware),
                vote,
                detected_mhz: meta.parsed(Key::DetectedMhz),
                overrides_mhz: meta.parsed(Key::OverridesMhz),
            },
        })
    }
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
        let drop_in = DropIn::from_config(&config);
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

    pub fn whole(&self) -> Option<&DropIn> {
        if let Self::Whole(drop_in) = self { Some(drop_in) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = include_str!("../../../../tests/fixtures/stored/drop-in-1.json");

    #[test]
    fn format_1_is_read_whole_and_written_back_the_same() {
        assert_eq!(Found::parse(STORED.as_bytes()).unwrap().whole().unwrap().to_json(), STORED);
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
