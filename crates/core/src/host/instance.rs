//! The cloud instance type, read from cloud-init's file. No metadata service is ever contacted.

use serde_json::{Value, json};

use super::root::Root;
use crate::text;

pub const CLOUD_INIT: &str = "run/cloud-init/instance-data.json";
/// JSON pointers to the type in the metadata of EC2, Alibaba and Azure. cloud-init does not fetch Google's.
const PLACES: [&str; 3] = ["/instance-type", "/instance/instance-type", "/imds/compute/vmSize"];

pub fn in_cloud_init(content: &str) -> Option<String> {
    let data: Value = crate::json::parse(content).ok()?;
    // Keys have a hyphen or an underscore, depending on cloud-init's version and data source.
    let metadata = ["/ds/meta_data", "/ds/meta-data"].into_iter().filter_map(|place| data.pointer(place));
    let spellings = PLACES.into_iter().flat_map(|place| [place.to_owned(), place.replace('-', "_")]);
    let mut found =
        metadata.flat_map(|metadata| spellings.clone().filter_map(|place| metadata.pointer(&place)?.as_str()));
    found.find_map(text::name)
}

/// Reduces cloud-init's file to only the instance type, for a capture.
pub fn only_type(content: &str) -> String {
    json!({ "ds": { "meta_data": { "instance-type": in_cloud_init(content) } } }).to_string()
}

pub(super) fn read(root: &Root) -> Option<String> {
    in_cloud_init(&root.text(CLOUD_INIT).ok()?)
}

/// Whether the type earns and spends CPU credits.
pub fn is_burstable(instance_type: &str) -> bool {
    // Google's types come as a URL.
    let name = instance_type.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let is_amazons = name
        .split_once('.')
        .is_some_and(|(family, size)| ["t1", "t2", "t3", "t3a", "t4g"].contains(&family) && !size.contains('.'));
    is_amazons
        || ["standard_b", "ecs.t5", "ecs.t6"].iter().any(|family| name.starts_with(family))
        || ["e2-micro", "e2-small", "e2-medium", "f1-micro", "g1-small"].contains(&name.as_str())
}

/// Whether a burstable type goes on at full speed without credits, unless its owner chose otherwise.
pub(crate) fn is_unlimited_by_default(instance_type: &str) -> bool {
    ["t3.", "t3a.", "t4g."].iter().any(|family| instance_type.starts_with(family))
}

/// An instance type without its size: `m5.large` gives `m5`, and Azure's `Standard_E8-2s_v3` gives `Standard_Es_v3`.
/// `None` for a name of any other form, in which the size cannot be told from the family.
pub fn family(instance_type: &str) -> Option<String> {
    if !["Standard_", "Basic_"].iter().any(|tier| instance_type.starts_with(tier)) {
        return instance_type.rsplit_once('.').map(|(family, _)| family.to_owned());
    }
    let (series, size) = instance_type.split_at(instance_type.find(|c: char| c.is_ascii_digit())?);
    Some(format!("{series}{}", size.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-')))
}
