//! The content of `zz-truehz.json`, which is the only state that truehz keeps.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::host::Host;
use crate::model::cpuset::CpuSet;
use crate::model::measurement::Load;
use crate::model::text::{self, label};
use crate::model::units::{Mhz, tidy};
use crate::rating::{Confidence, Override, Policy, Rating, Source};

pub(super) const FORMAT: u64 = 1;
const PREFIX: &str = "truehz.";
const GPU_PREFIX: &str = "gpu.";

/// The part that holds still from boot to boot.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HeldFigure {
    pub total: Mhz,
    pub per_cpu: Option<Mhz>,
    pub nominal: Option<Mhz>,
    pub basis: String,
    pub is_trusted: bool,
    pub fingerprint: String,
    pub policy: String,
}

/// The part that follows each run's flags, without moving the figure.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Extras {
    pub per_core: bool,
    /// By the keys below `truehz.gpu.`.
    pub gpus: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DropIn {
    pub figure: HeldFigure,
    pub extras: Extras,
}

/// What stands under the drop-in's name, if truehz may replace it.
#[derive(Debug, PartialEq)]
pub(crate) enum Found {
    Absent,
    Damaged(String),
    Whole(DropIn),
}

#[derive(Debug, PartialEq)]
pub(crate) enum NotOurs {
    Foreign(String),
    Newer(u64),
}

/// A digest of the hardware as a node is given it. It needs no root, and ignores the affinity mask.
/// Stored drop-ins hold it, so a change of what goes in would replace every node's figure.
pub(crate) fn fingerprint(host: &Host) -> String {
    let mut models: BTreeMap<&str, usize> = BTreeMap::new();
    host.core_types.values().for_each(|core_type| *models.entry(&core_type.identity).or_default() += 1);
    let facts = serde_json::json!([
        models,
        host.topology.allowed,
        host.cgroup.quota.map(tidy),
        host.platform.vendor,
        host.platform.product
    ]);
    text::digest(&facts.to_string())
}

/// The choices that shape a figure. Defaults are left out, so that a new option does not change old keys.
pub(crate) fn policy_key(policy: &Policy, load: Load, cpus: Option<&CpuSet>) -> String {
    let sources = policy.sources.iter().map(Source::to_string).collect::<Vec<_>>().join(",");
    let parts = [
        Some(format!("basis={}", label(&policy.basis))),
        (policy.sources != Source::default_order()).then(|| format!("sources={sources}")),
        (load != Load::default()).then(|| format!("load={}", label(&load))),
        cpus.map(|cpus| format!("cpus={cpus}")),
        policy.fixed.map(|fixed| match fixed {
            Override::PerCpu(mhz) => format!("mhz-per-cpu={mhz}"),
            Override::Total(mhz) => format!("total-mhz={mhz}"),
        }),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

impl HeldFigure {
    /// `None` if the rating has no total.
    pub(crate) fn of(rating: &Rating, fingerprint: String, policy: String) -> Option<Self> {
        Some(Self {
            total: rating.total?,
            per_cpu: rating.mean_per_cpu(),
            nominal: rating.totals.nominal_mhz,
            basis: label(&rating.basis),
            is_trusted: rating.confidence == Confidence::High,
            fingerprint,
            policy,
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    client: Client,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Client {
    cpu_total_compute: u64,
    meta: BTreeMap<String, String>,
}

impl DropIn {
    /// One key to a line: the dmidecode stand-in reads this with `sed`.
    pub(super) fn to_json(&self) -> String {
        let Self { figure, extras } = self;
        let confidence = if figure.is_trusted { Confidence::High } else { Confidence::Low };
        let own = [
            ("format", Some(FORMAT.to_string())),
            ("basis", Some(figure.basis.clone())),
            ("confidence", Some(label(&confidence))),
            ("mhz_per_cpu", figure.per_cpu.map(|mhz| mhz.to_string())),
            ("nominal_mhz", figure.nominal.map(|mhz| mhz.to_string())),
            ("fingerprint", Some(figure.fingerprint.clone())),
            ("policy", Some(figure.policy.clone())),
            ("per_core", extras.per_core.then(|| "true".into())),
        ];
        let own = own.into_iter().filter_map(|(key, value)| Some((format!("{PREFIX}{key}"), value?.into())));
        let gpus = extras.gpus.iter().map(|(key, value)| (format!("{PREFIX}{GPU_PREFIX}{key}"), value.clone().into()));
        let meta: serde_json::Map<_, _> = own.chain(gpus).collect();
        format!("{:#}\n", serde_json::json!({ "client": { "cpu_total_compute": figure.total, "meta": meta } }))
    }

    fn from_file(File { client }: File) -> Option<Self> {
        let get = |key: &str| client.meta.get(&format!("{PREFIX}{key}")).cloned();
        let clock = |key: &str| Mhz::from_whole(get(key)?.parse().ok()?);
        let gpu = |(key, value): (&String, &String)| {
            Some((key.strip_prefix(PREFIX)?.strip_prefix(GPU_PREFIX)?.to_owned(), value.clone()))
        };
        get("format")?.parse::<u64>().ok()?;
        Some(Self {
            figure: HeldFigure {
                total: Mhz::from_whole(client.cpu_total_compute)?,
                per_cpu: clock("mhz_per_cpu"),
                nominal: clock("nominal_mhz"),
                basis: get("basis")?,
                is_trusted: get("confidence")? == "high",
                fingerprint: get("fingerprint")?,
                policy: get("policy")?,
            },
            extras: Extras { per_core: get("per_core").is_some(), gpus: client.meta.iter().filter_map(gpu).collect() },
        })
    }
}

impl Found {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, NotOurs> {
        // A crash on some file systems leaves a start of the file, or zeros. The first key tells any longer start.
        const START: &str = "{\n  \"client\": {\n    \"cpu_total_compute\": ";
        const FIRST_KEY: &str = ",\n    \"meta\": {\n      \"truehz.format\"";
        let content = text::decode(bytes);
        let content = content.trim_end_matches('\0');
        let after_total = content.strip_prefix(START).map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        if START.starts_with(content) || after_total.is_some_and(|rest| FIRST_KEY.starts_with(rest)) {
            return Ok(Self::Damaged("it is empty or cut short".into()));
        }
        let Some((_, after_key)) = content.split_once("\"truehz.format\"") else {
            return Err(NotOurs::Foreign("it has no truehz.format key".into()));
        };
        let digits: String =
            after_key.trim_start_matches([' ', ':', '"']).chars().take_while(char::is_ascii_digit).collect();
        if let Some(format) = digits.parse().ok().filter(|format| *format > FORMAT) {
            return Err(NotOurs::Newer(format));
        }
        let added = || NotOurs::Foreign("someone has added settings to it".into());
        match serde_json::from_slice::<File>(bytes) {
            Ok(file) if file.client.meta.keys().any(|key| !key.starts_with(PREFIX)) => Err(added()),
            Ok(file) => {
                Ok(DropIn::from_file(file).map_or(Self::Damaged("a value is missing or wrong".into()), Self::Whole))
            }
            Err(error) if error.to_string().starts_with("unknown field") => Err(added()),
            Err(error) => Ok(Self::Damaged(text::printable(&error.to_string()))),
        }
    }

    pub(crate) fn whole(&self) -> Option<&DropIn> {
        if let Self::Whole(drop_in) = self { Some(drop_in) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = include_str!("../../tests/fixtures/stored/drop-in-1.json");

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
        let edited = ["\"meta\": {\"rack\": \"a\",", "\"node_class\": \"big\", \"meta\": {"]
            .map(|edit| STORED.replace("\"meta\": {", edit));
        for content in ["{\n  \"client\": {\n    \"cpu_total_compute\": 5\n  }\n}", "client {}", &edited[0], &edited[1]]
        {
            assert!(matches!(Found::parse(content.as_bytes()), Err(NotOurs::Foreign(_))), "{content}");
        }
        let newer = STORED.replace("format\": \"1\"", "format\": \"2\", \"new\": {}");
        assert_eq!(Found::parse(newer.as_bytes()), Err(NotOurs::Newer(2)));
    }
}
