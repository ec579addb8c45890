//! A quota specification, as `nomad quota apply` takes it.

use std::fmt::Write;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use truehz_core::text::printable;

use crate::hcl::{Value, quote};
use crate::scheduler::DeviceLabel;

impl FromStr for DeviceLabel {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let label = Self::of(text.trim().to_owned());
        ensure!(
            !label.parts().contains(&Some("")),
            "\"{}\" is not a device such as gpu, nvidia/gpu or nvidia/gpu/MODEL",
            printable(text)
        );
        Ok(label)
    }
}

/// One region's limits. For CPU, cores and memory, absent or 0 means unlimited, and a negative value forbids any use.
/// For a device, 0 forbids any use, and no entry means unlimited.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limit {
    pub region: String,
    pub cpu: Option<i64>,
    pub cores: Option<i64>,
    pub memory: Option<i64>,
    pub memory_max: Option<i64>,
    pub devices: Vec<(DeviceLabel, u64)>,
    /// Further limits on what runs in one node pool, by its name.
    pub pools: Vec<(String, Limit)>,
    /// Limits that Nomad knows and truehz does not count.
    pub unchecked: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Spec {
    pub name: String,
    pub description: Option<String>,
    pub limits: Vec<Limit>,
}

/// Normalises a key, whose HCL and JSON names differ in case, underscores and a unit suffix.
fn plain(key: &str) -> String {
    let key = key.to_ascii_lowercase().replace('_', "");
    if key == "cores" {
        return key;
    }
    key.strip_suffix("mb").or(key.strip_suffix('s')).unwrap_or(&key).to_owned()
}

fn number<T: FromStr>(key: &str, value: &Value) -> Result<T> {
    let text = value.text().unwrap_or("a block");
    text.parse().map_err(|_| anyhow!("{key} is {}, which is not a whole number that it can take", printable(text)))
}

fn unknown(key: &str, place: &str) -> anyhow::Error {
    anyhow!("\"{}\" is not a key of {place}", printable(key))
}

/// Whether a value holds only zeros and nulls, which Nomad's JSON writes for every unset key.
fn is_unset(value: &Value) -> bool {
    match value.text() {
        Some(text) => text == "0" || text.is_empty(),
        None => value.entries().all(|(_, inner)| is_unset(inner)),
    }
}

fn device(value: &Value) -> Result<(DeviceLabel, u64)> {
    // HCL has the name as a label on the block, and JSON as a key within it.
    let (label, body) = match value.entries().find(|(_, body)| matches!(body, Value::Object(_))) {
        Some(labelled) => labelled,
        None => (value.all("name").next().and_then(Value::text).context("a device has no name")?, value),
    };
    let count = body.all("count").next().with_context(|| format!("device \"{}\" has no count", printable(label)))?;
    Ok((label.parse()?, number("a device's count", count)?))
}

impl Limit {
    fn parse(value: &Value) -> Result<Self> {
        let mut limit = Self::default();
        for (key, value) in value.entries() {
            match plain(key).as_str() {
                "region" => limit.region = value.text().unwrap_or_default().to_owned(),
                "regionlimit" => value.entries().try_for_each(|(key, value)| limit.note(key, value))?,
                "variableslimit" if value.text() != Some("0") => limit.unchecked.push("variables_limit".into()),
                "variableslimit" | "hash" => {}
                _ => return Err(unknown(key, "a limit")),
            }
        }
        ensure!(!limit.region.is_empty(), "a limit has no region");
        Ok(limit)
    }

    fn note(&mut self, key: &str, value: &Value) -> Result<()> {
        match plain(key).as_str() {
            "cpu" => self.cpu = Some(number(key, value)?),
            "cores" => self.cores = Some(number(key, value)?),
            "memory" => self.memory = Some(number(key, value)?),
            "memorymax" => self.memory_max = Some(number(key, value)?),
            "device" => self.devices.push(device(value)?),
            "nodepool" => self.note_pools(key, value)?,
            "storage" | "network" | "numa" | "disk" | "secret" | "iop" if is_unset(value) => {}
            "storage" | "network" | "numa" | "disk" | "secret" | "iop" => self.unchecked.push(printable(key)),
            _ => return Err(unknown(key, "a region_limit")),
        }
        Ok(())
    }

    fn note_pools(&mut self, key: &str, value: &Value) -> Result<()> {
        // HCL has the name as a label on the block, and Nomad's JSON as a key within it.
        let pools: Vec<(&str, &Value)> = match value.all("nodepool").next().and_then(Value::text) {
            Some(name) => vec![(name, value)],
            None => value.entries().collect(),
        };
        for (name, body) in pools {
            if body.text().is_some() {
                self.unchecked.extend((!is_unset(body)).then(|| format!("{} without a name", printable(key))));
                continue;
            }
            let mut pool = Self::default();
            for (key, value) in body.entries().filter(|(key, _)| plain(key) != "nodepool") {
                pool.note(key, value)?;
            }
            self.unchecked.append(&mut pool.unchecked);
            self.pools.push((printable(name), pool));
        }
        self.unchecked.dedup();
        Ok(())
    }

    /// Whether a job could exceed a limit that truehz does not check. Storage limits do not apply to jobs.
    pub(super) fn has_unchecked_job_limit(&self) -> bool {
        self.unchecked.iter().any(|key| !["storage", "variableslimit"].contains(&plain(key).as_str()))
    }

    /// The amounts that are set, as (HCL key, JSON key, value).
    fn amounts(&self) -> impl Iterator<Item = (&'static str, &'static str, i64)> {
        let all = [
            ("cpu", "CPU", self.cpu),
            ("cores", "Cores", self.cores),
            ("memory", "MemoryMB", self.memory),
            ("memory_max", "MemoryMaxMB", self.memory_max),
        ];
        all.into_iter().filter_map(|(hcl, json, amount)| Some((hcl, json, amount?)))
    }
}

impl Spec {
    /// Parses HCL or JSON. An unknown key is an error, since a misspelt limit would otherwise mean unlimited.
    pub fn parse(source: &str) -> Result<Self> {
        let mut spec = Self { name: String::new(), description: None, limits: Vec::new() };
        let document = Value::parse(source)?;
        // No error may quote a key of a file that is something else.
        ensure!(
            document.entries().any(|(key, _)| matches!(plain(key).as_str(), "name" | "limit")),
            "it has no limit block"
        );
        for (key, value) in document.entries() {
            match plain(key).as_str() {
                "name" => spec.name = value.text().unwrap_or_default().to_owned(),
                "description" => spec.description = value.text().map(str::to_owned),
                "limit" => spec.limits.push(Limit::parse(value)?),
                "hash" | "createindex" | "modifyindex" => {}
                _ => return Err(unknown(key, "a quota specification")),
            }
        }
        ensure!(!spec.limits.is_empty(), "it has no limit block");
        Ok(spec)
    }

    pub fn to_hcl(&self) -> String {
        let mut out = format!("name = {}\n", quote(&self.name));
        out.extend(self.description.iter().map(|description| format!("description = {}\n", quote(description))));
        for limit in &self.limits {
            write!(out, "\nlimit {{\n  region = {}\n\n  region_limit {{\n", quote(&limit.region)).ok();
            for (key, _, amount) in limit.amounts() {
                let meaning = match amount {
                    ..0 => " # forbidden",
                    0 => " # unlimited",
                    1.. => "",
                };
                writeln!(out, "    {key} = {amount}{meaning}").ok();
            }
            for (label, count) in &limit.devices {
                let meaning = if *count == 0 { " # forbidden" } else { "" };
                write!(out, "    device {} {{\n      count = {count}{meaning}\n    }}\n", quote(&label.to_string()))
                    .ok();
            }
            out += "  }\n}\n";
        }
        out
    }

    pub fn to_json(&self) -> serde_json::Value {
        let limit = |limit: &Limit| {
            let mut amounts: serde_json::Map<_, _> =
                limit.amounts().map(|(_, key, amount)| (key.to_owned(), amount.into())).collect();
            if !limit.devices.is_empty() {
                amounts.insert(
                    "Devices".into(),
                    limit
                        .devices
                        .iter()
                        .map(|(label, count)| json!({ "Name": label.to_string(), "Count": count }))
                        .collect(),
                );
            }
            json!({ "Region": limit.region, "RegionLimit": amounts })
        };
        let mut spec = json!({ "Name": self.name });
        if let Some(description) = &self.description {
            spec["Description"] = description.as_str().into();
        }
        spec["Limits"] = self.limits.iter().map(limit).collect();
        spec
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_reads_back_in_both_forms() {
        let devices = vec![("nvidia/gpu/A \"B\" ${x}/2".parse().unwrap(), 2), ("fpga".parse().unwrap(), 0)];
        let limit = Limit {
            pools: Vec::new(),
            region: "eu".into(),
            cpu: Some(-1),
            cores: Some(0),
            memory: Some(512),
            memory_max: Some(900),
            devices,
            unchecked: Vec::new(),
        };
        let spec = Spec { name: "team".into(), description: Some("a\nb".into()), limits: vec![limit] };
        assert_eq!(Spec::parse(&spec.to_hcl()).unwrap(), spec);
        assert_eq!(Spec::parse(&spec.to_json().to_string()).unwrap(), spec);
    }

    #[test]
    fn a_slip_is_never_taken_for_no_limit() {
        for (body, fault) in [
            ("memroy = 5", "memroy"),
            ("cpu = 2.5", "2.5"),
            ("device \"gpu\" {}", "no count"),
            ("device \"gpu\" { count = -1 }", "-1"),
            ("nvidia { count = 1 }", "nvidia"),
        ] {
            let error = Spec::parse(&format!("limit {{ region = \"a\" region_limit {{ {body} }} }}")).unwrap_err();
            assert!(error.to_string().contains(fault), "{error}");
        }
    }

    #[test]
    fn labels_overlap_by_their_named_parts() {
        let overlaps = |a: &str, b: &str| a.parse::<DeviceLabel>().unwrap().overlaps(&b.parse().unwrap());
        assert!(overlaps("gpu", "nvidia/gpu/T4") && overlaps("nvidia/gpu/T4", "nvidia/gpu"));
        assert!(
            !overlaps("amd/gpu", "nvidia/gpu/T4")
                && !overlaps("nvidia/gpu/T4", "nvidia/gpu/A10")
                && !overlaps("fpga", "gpu")
        );
    }
}
