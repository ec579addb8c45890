//! Finds the Nomad version that schedules a region, since versions count lifecycle tasks differently.

use serde::Deserialize;

use crate::Version;
use crate::api::Client;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Servers {
    server_region: String,
    members: Vec<Server>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Server {
    status: String,
    tags: Tags,
}

#[derive(Deserialize)]
struct Tags {
    build: String,
    region: String,
}

/// The oldest version among the region's live servers. If the token may not list them, the current one is assumed.
pub fn version(client: &Client) -> Version {
    let Ok(servers) = client.get::<Servers>("/v1/agent/members", &[]) else { return Version::CURRENT };
    let region = client.region.as_ref().unwrap_or(&servers.server_region);
    let live = servers.members.iter().filter(|server| server.status == "alive" && server.tags.region == *region);
    live.filter_map(|server| server.tags.build.parse().ok()).min().unwrap_or(Version::CURRENT)
}
