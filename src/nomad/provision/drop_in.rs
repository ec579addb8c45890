//! The content of `zz-truehz.json`, which is the only state that truehz keeps.

use std::collections::BTreeMap;

use crate::model::text::{self, label, printable};
use crate::model::units::Mhz;
use crate::nomad::hcl::Value;
use crate::nomad::meta::{self, Key, Meta};
use crate::rating::{Basis, Confidence};
use crate::report::Report;
use crate::sheet::Figures;

const FORMAT: u64 = 1;
const TOTAL: &str = "cpu_total_compute";

/// What a figure rests on, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trust {
    Low,
    Assumed,
    High,
}

/// The part that holds still from boot to boot.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HeldFigure {
    pub total: Mhz,
    pub per_cpu: Option<Mhz>,
    pub nominal: Option<Mhz>,
    pub basis: String,
    pub trust: Trust,
    pub fingerprint: String,
    pub policy: String,
    /// The entry's figures, if they are where this came from.
    pub sheet: Option<String>,
    /// Only on the work basis.
    pub work_version: Option<String>,
}

/// The part that follows each run's options, without moving the figure.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Extras {
    pub per_core: bool,
    /// By the keys below `truehz.gpu.`.
    pub gpus: BTreeMap<String, String>,
}

/// What describes the machine. Nothing waits for Nomad to learn of a change here.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Labels {
    pub kind: Option<String>,
    pub hardware: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DropIn {
    pub figure: HeldFigure,
    pub extras: Extras,
    pub labels: Labels,
}

/// What stands under the drop-in's name.
#[derive(Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub(crate) enum Found {
    Absent,
    Damaged(String),
    Whole(DropIn),
}

#[derive(Debug, PartialEq)]
pub(crate) enum NotOurs {
    Foreign,
    /// Someone has added this setting. The rest may be whole.
    Added(String, Option<Box<DropIn>>),
    Newer(u64),
}

impl Trust {
    fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Assumed => "assumed",
            Self::High => "high",
        }
    }

    fn of(report: &Report) -> Self {
        if report.confidence == Confidence::Low {
            Self::Low
        } else if report.is_assumed() && report.basis != Basis::Override && !report.is_on_sheet() {
            Self::Assumed
        } else {
            Self::High
        }
    }
}

impl HeldFigure {
    pub(super) fn of(report: &Report, total: Mhz, fingerprint: String, policy: String) -> Self {
        let figures = report.kinds.iter().filter_map(|group| group.label.clone().zip(group.rated_mhz));
        Self {
            total,
            per_cpu: report.mean_per_cpu(|group| group.rated_mhz),
            nominal: report.totals.nominal_mhz,
            basis: label(&report.basis),
            trust: Trust::of(report),
            fingerprint,
            policy,
            sheet: report.is_on_sheet().then(|| Figures(figures.collect()).to_string()),
            work_version: (report.basis == Basis::Work).then(|| crate::model::measurement::WORK_VERSION.to_string()),
        }
    }
}

impl DropIn {
    /// One key to a line: the dmidecode stand-in reads this with `sed`.
    pub(super) fn to_json(&self) -> String {
        let Self { figure, extras, labels } = self;
        let own = [
            (Key::Format, Some(FORMAT.to_string())),
            (Key::Basis, Some(figure.basis.clone())),
            (Key::Confidence, Some(figure.trust.name().into())),
            (Key::MhzPerCpu, figure.per_cpu.map(|mhz| mhz.to_string())),
            (Key::NominalMhz, figure.nominal.map(|mhz| mhz.to_string())),
            (Key::Fingerprint, Some(figure.fingerprint.clone())),
            (Key::Policy, Some(figure.policy.clone())),
            (Key::Sheet, figure.sheet.clone()),
            (Key::WorkVersion, figure.work_version.clone()),
            (Key::Kind, labels.kind.clone()),
            (Key::Hardware, labels.hardware.clone()),
            (Key::PerCore, extras.per_core.then(|| "true".into())),
        ];
        let own = own.into_iter().filter_map(|(key, value)| Some((key.in_full(), value?.into())));
        let gpus = extras.gpus.iter().map(|(key, value)| (meta::gpu_key_in_full(key), value.clone().into()));
        let meta: serde_json::Map<_, _> = own.chain(gpus).collect();
        format!("{:#}\n", serde_json::json!({ "client": { TOTAL: figure.total, "meta": meta } }))
    }

    fn from_config(config: &Value) -> Option<Self> {
        let clients = || config.all("client");
        let entries = clients().flat_map(|client| client.all("meta")).flat_map(Value::entries);
        let meta = Meta::among(entries.filter_map(|(key, value)| Some((key, value.text()?))));
        let text = |key| meta.get(key).map(str::to_owned);
        let confidence = meta.get(Key::Confidence)?;
        meta.get(Key::Format)?.parse::<u64>().ok()?;
        Some(Self {
            figure: HeldFigure {
                total: Mhz::from_whole(clients().flat_map(|client| client.all(TOTAL)).last()?.text()?.parse().ok()?)?,
                per_cpu: meta.mhz(Key::MhzPerCpu),
                nominal: meta.mhz(Key::NominalMhz),
                basis: text(Key::Basis)?,
                trust: [Trust::High, Trust::Assumed]
                    .into_iter()
                    .find(|trust| trust.name() == confidence)
                    .unwrap_or(Trust::Low),
                fingerprint: text(Key::Fingerprint)?,
                policy: text(Key::Policy)?,
                sheet: text(Key::Sheet),
                work_version: text(Key::WorkVersion),
            },
            extras: Extras { per_core: meta.get(Key::PerCore).is_some(), gpus: meta.gpus() },
            labels: Labels { kind: text(Key::Kind), hardware: text(Key::Hardware) },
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
pub(super) fn is_cut_short(bytes: &[u8]) -> bool {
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
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, NotOurs> {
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

    pub(crate) fn whole(&self) -> Option<&DropIn> {
        if let Self::Whole(drop_in) = self { Some(drop_in) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = include_str!("../../../tests/fixtures/stored/drop-in-1.json");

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
