//! Which Nomad schedules a region, since its versions count lifecycle tasks differently.

use serde::Deserialize;

use crate::nomad::Version;
use crate::nomad::api::Client;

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

/// That of its oldest live server. Where the token may not see them, it is taken to be current.
pub(super) fn version(client: &Client) -> Version {
    let Ok(servers) = client.get::<Servers>("/v1/agent/members", &[]) else { return Version::CURRENT };
    let region = client.region.as_ref().unwrap_or(&servers.server_region);
    let live = servers.members.iter().filter(|server| server.status == "alive" && server.tags.region == *region);
    live.filter_map(|server| server.tags.build.parse().ok()).min().unwrap_or(Version::CURRENT)
}
