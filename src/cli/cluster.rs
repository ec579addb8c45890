//! How to reach Nomad: the variables of the `nomad` command, and a few flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use truehz_nomad::api;
use truehz_nomad::api::{Client, Connection};

use super::{Settings, Stop, values};

/// The variables of the `nomad` command that truehz reads too.
pub(super) const NOMAD_VARIABLES: [&str; 11] = [
    "NOMAD_ADDR",
    "NOMAD_TOKEN",
    "NOMAD_REGION",
    "NOMAD_NAMESPACE",
    "NOMAD_HTTP_AUTH",
    "NOMAD_CACERT",
    "NOMAD_CAPATH",
    "NOMAD_CLIENT_CERT",
    "NOMAD_CLIENT_KEY",
    "NOMAD_TLS_SERVER_NAME",
    "NOMAD_SKIP_VERIFY",
];

/// The time for all that a node asks of Nomad while it rates itself, so that a boot is never held up for long.
const NODE_TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(next_help_heading = "Reaching Nomad")]
pub(super) struct Cluster {
    /// Nomad's address [default: NOMAD_ADDR, or http://127.0.0.1:4646]
    #[arg(long, value_name = "URL")]
    address: Option<String>,
    /// The region [default: NOMAD_REGION, or the server's own]
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// A file that holds the token, instead of NOMAD_TOKEN
    #[arg(long, env = "TRUEHZ_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// How long each request may take
    #[arg(long, env = "TRUEHZ_TIMEOUT", value_name = "TIME", default_value = "10s", value_parser = values::duration)]
    timeout: Duration,
}

impl Cluster {
    pub(super) fn settings(&self, settings: &Settings) -> api::Settings {
        let path = |name| settings.get(name).map(PathBuf::from);
        api::Settings {
            address: self
                .address
                .clone()
                .or_else(|| settings.get("NOMAD_ADDR"))
                .unwrap_or_else(|| "http://127.0.0.1:4646".into()),
            region: self.region.clone().or_else(|| settings.get("NOMAD_REGION")),
            namespace: settings.get("NOMAD_NAMESPACE"),
            token: settings.get("NOMAD_TOKEN"),
            token_file: self
                .token_file
                .clone()
                .filter(|file| !settings.is_beaten("TRUEHZ_TOKEN_FILE", file, "NOMAD_TOKEN")),
            http_auth: settings.get("NOMAD_HTTP_AUTH"),
            ca_cert: path("NOMAD_CACERT"),
            ca_path: path("NOMAD_CAPATH"),
            client_cert: path("NOMAD_CLIENT_CERT"),
            client_key: path("NOMAD_CLIENT_KEY"),
            tls_server_name: settings.get("NOMAD_TLS_SERVER_NAME"),
            skip_verify: settings
                .get("NOMAD_SKIP_VERIFY")
                .is_some_and(|value| ["1", "t", "true"].contains(&&*value.to_ascii_lowercase())),
            timeout: self.timeout,
        }
    }

    pub(super) fn client(&self, settings: &Settings) -> Result<Client, Stop> {
        Ok(Client::new(&self.settings(settings))?)
    }

    /// For a node that rates itself.
    pub(super) fn for_node(&self, settings: &Settings) -> Connection {
        Connection::new(self.settings(settings), Some(NODE_TIME_LIMIT))
    }
}
