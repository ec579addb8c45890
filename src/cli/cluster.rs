//! How to reach Nomad: the variables of the `nomad` command, and a few flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::{Stop, values};
use crate::nomad::api::{Client, Settings};

pub(super) const VARIABLES: &str = "Nomad is reached as the nomad command reaches it, through NOMAD_ADDR, NOMAD_TOKEN, NOMAD_REGION, \
    NOMAD_NAMESPACE, NOMAD_HTTP_AUTH, NOMAD_CACERT, NOMAD_CAPATH, NOMAD_CLIENT_CERT, NOMAD_CLIENT_KEY, NOMAD_TLS_SERVER_NAME and NOMAD_SKIP_VERIFY.";

/// An empty variable is an unset one. Secrets are read only here, so that no help text or process list shows them.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[derive(Args)]
#[command(next_help_heading = "Reaching Nomad")]
pub(super) struct Cluster {
    /// Nomad's address [default: NOMAD_ADDR, or http://127.0.0.1:4646]
    #[arg(long, value_name = "URL")]
    address: Option<String>,
    /// The region [default: NOMAD_REGION, or the server's own]
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// How long each request may take
    #[arg(long, env = "TRUEHZ_TIMEOUT", value_name = "TIME", default_value = "10s", value_parser = values::duration)]
    timeout: Duration,
}

impl Cluster {
    pub(super) fn region(&self) -> Option<String> {
        self.region.clone().or_else(|| variable("NOMAD_REGION"))
    }

    pub(super) fn client(&self) -> Result<Client, Stop> {
        let path = |name| variable(name).map(PathBuf::from);
        let settings = Settings {
            address: self
                .address
                .clone()
                .or_else(|| variable("NOMAD_ADDR"))
                .unwrap_or_else(|| "http://127.0.0.1:4646".into()),
            region: self.region(),
            token: variable("NOMAD_TOKEN"),
            http_auth: variable("NOMAD_HTTP_AUTH"),
            ca_cert: path("NOMAD_CACERT"),
            ca_path: path("NOMAD_CAPATH"),
            client_cert: path("NOMAD_CLIENT_CERT"),
            client_key: path("NOMAD_CLIENT_KEY"),
            tls_server_name: variable("NOMAD_TLS_SERVER_NAME"),
            skip_verify: variable("NOMAD_SKIP_VERIFY")
                .is_some_and(|value| ["1", "t", "true"].contains(&&*value.to_ascii_lowercase())),
            timeout: self.timeout,
        };
        Ok(settings.client()?)
    }
}
